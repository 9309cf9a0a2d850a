"""Scoring segmentations against the truth. `typicalcut.metrics` is the public face."""
