"""The low eigenvectors of a graph, and k-means on them."""
