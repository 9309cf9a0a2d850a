"""Watershed superpixels, their region adjacency graph, and its learned agglomeration."""
