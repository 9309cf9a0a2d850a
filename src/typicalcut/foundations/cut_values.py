"""What a labelling costs: its cut and its normalized cut."""

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.foundations.checks import real_array, require_whole
from typicalcut.foundations.compiling import kernel
from typicalcut.foundations.graph import Edges, Graph


def cut_value(graph: Graph, labels: ArrayLike) -> float:
    flat = _flat_labels(graph, labels)
    first, second, weights = graph.edges()
    return float(weights[flat[first] != flat[second]].sum(dtype=np.float64))


def ncut_value(graph: Graph, labels: ArrayLike) -> float:
    require_attraction(graph, "the normalized cut")
    flat = _flat_labels(graph, labels)
    if flat.dtype.kind == "f" or flat.min() < 0 or flat.max() > len(flat):
        flat = np.unique(flat, return_inverse=True)[1]
    return ncut_of_edges(graph.edges(), flat.astype(np.int32))


def ncut_of_edges(edges: Edges, labels: np.ndarray) -> float:
    """The normalized cut of flat int32 labels, which are small and not negative."""
    # Only weights whose sum could overflow are scaled, since scaling loses the tiniest ones.
    scale = 2.0**-64 if float(edges.weights.max(initial=0)) > 1e280 else 1.0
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


def require_attraction(graph: Graph, purpose: str) -> None:
    if graph.repulsion > 0:
        raise ValueError(
            f"{purpose} needs weights of 0 or more, but some are negative (down to "
            f"{-graph.repulsion:g}); use typical_cut, or replace them through with_weights"
        )


def _flat_labels(graph: Graph, labels: ArrayLike) -> np.ndarray:
    array = real_array("labels", labels)
    if array.shape not in (graph.shape, (graph.n_nodes,)):
        raise ValueError(f"labels have shape {array.shape}, but the graph has shape {graph.shape}")
    require_whole("labels", array)
    return array.ravel()
