"""Learning a model from labelled images."""
