"""Reading pictures and label images, and writing results."""
