"""What the methods for any graph share."""

import numpy as np

from typicalcut.algorithms.inference.result import Inference
from typicalcut.foundations.graph import Graph

_FROZEN = 1e6
_STRONGEST = 1e11


def nodes_kept(graph: Graph) -> int:
    return graph.n_nodes if graph.mask is None else int(np.count_nonzero(graph.mask))


def couplings_of(weights: np.ndarray, temperature: float) -> np.ndarray:
    """W / T in float64. Strong edges keep their ratios, which decide between rival edges."""
    weakest = float(np.abs(weights).min(initial=np.inf, where=weights != 0))
    if weakest < np.inf:
        temperature = max(temperature, weakest / _FROZEN)  # Any colder is the same.
    with np.errstate(over="ignore"):
        couplings = np.divide(weights, temperature, dtype=np.float64)
    return couplings.clip(-_STRONGEST, _STRONGEST, out=couplings)


def inference_on(graph: Graph, p: np.ndarray, *, converged: bool, iterations: int) -> Inference:
    """The result that gives `p` to the edges of `graph`, in the order of `edges()`."""
    return Inference(graph.with_weights(p.astype(np.float32).clip(0, 1)), converged, iterations)
