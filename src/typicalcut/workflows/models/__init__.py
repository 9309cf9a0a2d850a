"""The kinds of model that `segment` can run, and their files."""
