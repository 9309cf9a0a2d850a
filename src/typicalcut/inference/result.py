"""What every kind of inference returns."""

from typing import NamedTuple

import numpy as np

from typicalcut.core.graph import Graph


class Inference(NamedTuple):
    correlations: Graph  # the same edges, weighted by p(i, j) in float32
    converged: bool
    iterations: int


def inference_on(graph: Graph, p: np.ndarray, *, converged: bool, iterations: int) -> Inference:
    """The result that gives `p` to the edges of `graph`, in the order of `edges()`."""
    return Inference(graph.with_weights(p.astype(np.float32).clip(0, 1)), converged, iterations)
