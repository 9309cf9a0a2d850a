"""Segmenting an image that is larger than memory, tile by tile."""
