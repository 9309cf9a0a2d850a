"""Measuring the objects of a label image."""
