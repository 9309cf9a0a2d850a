"""The paper's learned affinity: the basis functions, and the fit of their weights."""
