"""Inference in the Potts model: p(i, j), the probability that two nodes share a segment."""
