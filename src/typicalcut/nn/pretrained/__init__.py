"""Features from a pretrained vision transformer. They need the `torch` extra."""
