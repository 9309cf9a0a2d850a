"""Ways to compute p(i, j), the probability that two neighbours share a segment."""
