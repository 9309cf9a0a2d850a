"""Learning affinities: the basis functions, and the fit of their weights."""
