"""Whole jobs, from pixels to results."""
