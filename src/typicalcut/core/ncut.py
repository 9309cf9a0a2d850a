"""The value of a normalized cut."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.edges import Edges, summing_scale


def ncut_of_edges(edges: Edges, labels: np.ndarray) -> float:
    """The normalized cut of flat int32 labels, which are small and not negative."""
    scale = summing_scale(edges.weights)
    leaving, volumes = _sum_by_segment(*edges, scale, labels, int(labels.max()) + 1)
    return float((leaving[volumes > 0] / volumes[volumes > 0]).sum())


@kernel
def _sum_by_segment(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    scale: float,
    labels: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    leaving, inside = np.zeros(count), np.zeros(count)
    for edge in range(len(weights)):
        a, b = np.uint32(labels[np.uint32(first[edge])]), np.uint32(labels[np.uint32(second[edge])])
        if a == b:
            inside[a] += scale * weights[edge]
        else:
            leaving[a] += scale * weights[edge]
            leaving[b] += scale * weights[edge]
    return leaving, leaving + 2 * inside
