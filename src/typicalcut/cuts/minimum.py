"""The global minimum cut: the lightest set of edges that parts a graph in two.

References
----------
Padberg and Rinaldi, "An efficient algorithm for the minimum capacity cut problem", Mathematical
Programming, 1990.
Nagamochi and Ibaraki, "Computing edge-connectivity in multigraphs and capacitated graphs", SIAM J.
Discrete Mathematics, 1992.
"""

from __future__ import annotations

import numpy as np

from typicalcut.core.capacity import require_memory
from typicalcut.core.edges import Edges, summing_scale
from typicalcut.core.graph import Graph, nodes_kept, require_attraction, require_graph
from typicalcut.core.result import Segmentation
from typicalcut.core.union_find import join_pairs
from typicalcut.cuts.connectivity import arcs_of, grown_core, scanned_groups
from typicalcut.cuts.pieces import laid_out, ranked_pieces, whole_part

_STALLED = 0.8  # of the nodes; if more remain, the next way to contract takes over

_BYTES_PER_NODE = 80


def minimum_cut(graph: Graph) -> Segmentation:
    """Split a graph in two so that the edges between the sides weigh as little as possible.

    The cut is exact, and `graph.cut_value(result.labels)` is its weight. One side is often a
    single node, which is why the other cuts exist. A graph in several pieces is cut between its
    heaviest piece and the rest.

    Parameters
    ----------
    graph : Graph
        With weights of 0 or more.

    Returns
    -------
    Segmentation
    """
    require_graph(graph)
    require_attraction(graph, "minimum_cut")
    require_memory(_BYTES_PER_NODE * nodes_kept(graph), "this cut", "use a smaller graph")
    whole = whole_part(graph)
    if len(whole.nodes) < 2:
        raise ValueError(f"a cut needs at least 2 unmasked nodes, not {len(whole.nodes)}")
    sides = ranked_pieces(whole) > 0
    if not sides.any():
        sides = _lightest_cut(whole.edges, len(whole.nodes))
    return Segmentation(
        labels=laid_out(graph, whole.nodes, sides.astype(np.int32)), method="minimum"
    )


def _lightest_cut(edges: Edges, size: int) -> np.ndarray:
    """Contract what no cut lighter than the best so far can part, until one node is left."""
    scale = summing_scale(edges.weights)
    edges = edges._replace(weights=edges.weights.astype(np.float64) * scale)
    groups, lightest, sides = np.arange(size, dtype=np.int32), np.inf, np.empty(0, bool)
    while size > 1:
        first, second, weights = edges
        degrees = np.bincount(first, weights, size) + np.bincount(second, weights, size)
        if degrees.min() < lightest:
            lightest, sides = degrees.min(), groups == degrees.argmin()
        # Padberg and Rinaldi: no lighter cut holds an edge this heavy, or parts a node from
        # most of its weight.
        safe = (weights >= lightest) | (2 * weights > np.minimum(degrees[first], degrees[second]))
        merged = join_pairs(size, first[safe], second[safe])
        if merged.max() + 1 > _STALLED * size:
            arcs = arcs_of(edges, size)
            merged = scanned_groups(arcs, lightest)
            if merged.max() + 1 > _STALLED * size:  # as where all nodes have much the same degree
                core, side = grown_core(arcs, degrees, lightest)
                merged = np.cumsum(~core, dtype=np.int32) * ~core
                weight = weights[side[first] != side[second]].sum()
                if 0 < weight < lightest:
                    lightest, sides = weight, side[groups]
        groups, size = merged[groups], int(merged.max()) + 1
        edges = _contracted(edges, merged, size)
    return sides


def _contracted(edges: Edges, groups: np.ndarray, count: int) -> Edges:
    from scipy.sparse import coo_array

    a, b = groups[edges.first], groups[edges.second]
    kept = a != b
    ends = np.minimum(a, b)[kept], np.maximum(a, b)[kept]
    summed = coo_array((edges.weights[kept], ends), shape=(count, count)).tocsr().tocoo()
    return Edges(summed.row.astype(np.int32), summed.col.astype(np.int32), summed.data)
