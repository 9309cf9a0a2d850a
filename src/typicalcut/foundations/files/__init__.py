"""Reading pictures and label images, and writing results."""

from typicalcut.foundations.files.images import read_image, read_spacing
from typicalcut.foundations.files.labels import read_labellings, read_labels, write_labels

__all__ = ["read_image", "read_labellings", "read_labels", "read_spacing", "write_labels"]
