"""Normalizing and resizing images."""
