"""Images larger than memory: each tile on its own with a margin, then one graph of them all."""
