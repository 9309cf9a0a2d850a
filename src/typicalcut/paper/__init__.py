"""The paper's single-level learner: basis functions, and their weights by maximum likelihood."""
