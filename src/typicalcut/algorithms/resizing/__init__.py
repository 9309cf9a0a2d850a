"""Shrinking a photo to the size that a model works at, and enlarging its labels."""
