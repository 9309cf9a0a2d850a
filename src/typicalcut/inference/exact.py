"""Exact p(i, j) on small graphs, by summing over subsets of the nodes.

The nodes in one state form a subset, so the partition function of q states is a q-fold
convolution over subsets. That takes about 3^n log q steps instead of q^n. All sums are in logs.
"""

import math

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.graph import Graph, nodes_kept
from typicalcut.inference.result import Inference, inference_on
from typicalcut.inference.rules import precise_couplings

MAX_NODES = 18
_NEGLIGIBLE = -37.0  # exp of this is below float64's resolution


def exact(graph: Graph, temperature: float, q: int) -> Inference:
    size = nodes_kept(graph)
    if size > MAX_NODES:
        raise ValueError(
            f"method='exact' takes up to {MAX_NODES} nodes, not {size:,}; use method='mcmc'"
        )
    first, second, weights = graph.edges()
    nodes, ends = np.unique([first, second], return_inverse=True)
    pairs = (1 << ends.reshape(2, -1)).sum(axis=0)
    subsets = np.arange(1 << len(nodes))
    one_state = np.zeros(len(subsets))
    for pair, coupling in zip(pairs, precise_couplings(weights, temperature), strict=True):
        one_state[subsets & pair == pair] += coupling
    # The chance that the first state holds just this subset. Reversing takes complements.
    logs = one_state + _with_states(one_state, q - 1)[::-1]
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    p = np.array([q * chances[subsets & pair == pair].sum() for pair in pairs])
    return inference_on(graph, p, converged=True, iterations=0)


def _with_states(one_state: np.ndarray, states: int) -> np.ndarray:
    """Each subset's log partition function with this many states."""
    if states == 1:
        return one_state
    half = _with_states(one_state, states // 2)
    even = _convolve(half, half)
    return _convolve(even, one_state) if states % 2 else even


@kernel
def _convolve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each set, the log of the sum over its parts of exp(a[part] + b[the rest])."""
    out = np.empty_like(a)
    for whole in range(len(a)):
        part, largest, total = whole, a[0] + b[whole], 1.0
        while part:
            excess = a[np.uint32(part)] + b[np.uint32(whole ^ part)] - largest
            if excess > 0:
                largest, total = largest + excess, total * math.exp(-excess) + 1
            elif excess > _NEGLIGIBLE:
                total += math.exp(excess)
            part = (part - 1) & whole
        out[whole] = largest + math.log(total)
    return out
