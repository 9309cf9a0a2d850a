"""What every kind of inference returns."""

from typing import NamedTuple

from typicalcut.foundations.graph import Graph


class Inference(NamedTuple):
    correlations: Graph  # the same edges, weighted by p(i, j) in float32
    converged: bool
    iterations: int
