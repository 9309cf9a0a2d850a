"""Images, graphs, hierarchies and results, and the checks on arguments."""
