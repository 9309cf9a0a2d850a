"""The minimum cut: the lightest set of edges that parts a graph in two."""

from __future__ import annotations

import numpy as np

from typicalcut.algorithms.cuts.pieces import laid_out, ranked_pieces, whole_part
from typicalcut.foundations.edges import Edges
from typicalcut.foundations.graph import Graph, require_attraction, require_graph
from typicalcut.foundations.partition import join_pairs
from typicalcut.foundations.segmentation import Segmentation

MAX_WORK = 200_000_000  # nodes × edges, which Stoer-Wagner's time grows with
_LEAST_SHRINKING = 0.05


def minimum_cut(graph: Graph) -> Segmentation:
    """Split a graph in two so that the edges between the sides weigh as little as possible.

    The cut is exact, and `graph.cut_value(result.labels)` is its weight. One side is often a
    single node, which is why the other cuts exist. A graph in several pieces is cut between its
    heaviest piece and the rest.

    Parameters
    ----------
    graph : Graph
        With weights of 0 or more. Edges too heavy to be cut are contracted first; the graph is
        refused if its nodes times its edges then still exceed 200 million.
    """
    require_graph(graph)
    require_attraction(graph, "minimum_cut")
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
    """Contract by Padberg and Rinaldi's first two rules, and give the rest to Stoer-Wagner."""
    scale = 2.0**-64 if float(edges.weights.max()) > 1e280 else 1.0
    edges = edges._replace(weights=edges.weights.astype(np.float64) * scale)
    groups, lightest, sides = np.arange(size, dtype=np.int32), np.inf, np.empty(0, bool)
    while size > 1:
        first, second, weights = edges
        degrees = np.bincount(first, weights, size) + np.bincount(second, weights, size)
        if degrees.min() < lightest:
            lightest, sides = degrees.min(), groups == degrees.argmin()
        # No lighter cut holds an edge this heavy, or parts a node from most of its weight.
        safe = (weights >= lightest) | (2 * weights > np.minimum(degrees[first], degrees[second]))
        merged = join_pairs(size, first[safe], second[safe])
        if merged.max() + 1 > (1 - _LEAST_SHRINKING) * size:
            weight, side = _stoer_wagner(edges, size)
            return np.isin(groups, side) if weight < lightest else sides
        groups, size = merged[groups], int(merged.max()) + 1
        edges = _contracted(edges, merged, size)
    return sides


def _contracted(edges: Edges, groups: np.ndarray, count: int) -> Edges:
    from scipy.sparse import coo_array

    a, b = groups[edges.first], groups[edges.second]
    kept = a != b
    ends = np.minimum(a, b)[kept], np.maximum(a, b)[kept]
    summed = coo_array((edges.weights[kept], ends), shape=(count, count)).tocsr().tocoo()
    return Edges(summed.row, summed.col, summed.data)


def _stoer_wagner(edges: Edges, size: int) -> tuple[float, list[int]]:
    if size * len(edges.weights) > MAX_WORK:
        raise ValueError(
            f"the graph is too large for minimum_cut: {size:,} nodes and {len(edges.weights):,} "
            f"edges remain after contracting, and their product may be at most {MAX_WORK:,}; "
            "use a smaller graph, or normalized_cut"
        )
    import rustworkx

    network = rustworkx.PyGraph()
    network.add_nodes_from(range(size))
    network.add_edges_from(list(zip(*(array.tolist() for array in edges), strict=True)))
    found = rustworkx.stoer_wagner_min_cut(network, weight_fn=float)
    assert found is not None  # only graphs of one node have no cut
    return found[0], list(found[1])
