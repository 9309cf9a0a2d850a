"""The experiments of the GBP typical cut paper, redone with the public API."""
