"""Features from a pretrained network. Only `backbone` needs the `torch` extra."""
