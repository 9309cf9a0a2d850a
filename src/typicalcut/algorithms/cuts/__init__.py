"""Ways to split a graph into segments."""
