"""Generalized belief propagation on any graph: over triangles, and squares where those lack.

References
----------
Yedidia, Freeman and Weiss, "Generalized belief propagation", NIPS 2000.
"""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.graph import Graph
from typicalcut.core.labels import group_positions
from typicalcut.inference.cycles import blank_messages, list_triangles, send_messages
from typicalcut.inference.result import Inference, inference_on
from typicalcut.inference.rules import edge_ratios, same_segment

DEFAULT_SWEEPS = 500
_UNDAMPED_SWEEPS = 32
_MOST_CYCLES = 2**26
_MESSAGES_PER_EDGE = 2.0


def general_gbp(graph: Graph, temperature: float, q: int, max_iterations: int | None) -> Inference:
    first, second, weights = graph.edges()
    g = np.empty(len(weights))
    edge_ratios(weights, temperature, q, out=g)
    lists = _short_cycles(graph.n_nodes, first, second)
    messages = [blank_messages(cycles) for cycles in lists]
    strength = _strength(lists, len(g))
    totals, done, moved = g, 0, True
    while moved and done < (max_iterations or DEFAULT_SWEEPS):
        fresh, moved = g.copy(), False
        damped = graph.repulsion > 0 and done >= _UNDAMPED_SWEEPS
        for cycles, sent in zip(lists, messages, strict=True):
            moved |= send_messages(cycles, sent, totals, fresh, float(q), strength, damped)
        totals, done = fresh, done + 1
    return inference_on(graph, _beliefs(totals, q), converged=not moved, iterations=done)


@kernel
def _beliefs(totals: np.ndarray, q: int) -> np.ndarray:
    p = np.empty(len(totals), np.float32)
    for edge in range(len(totals)):
        p[edge] = same_segment(totals[edge], q)
    return p


def _strength(lists: list[np.ndarray], n_edges: int) -> float:
    """A power that tempers messages. An edge in over two cycles would count evidence twice."""
    heard = np.bincount(np.concatenate([cycles.ravel() for cycles in lists]), minlength=n_edges)
    if not heard.any():
        return 1.0
    return min(1.0, _MESSAGES_PER_EDGE * float(heard.sum() / np.square(heard).sum()))


def _short_cycles(n_nodes: int, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    degrees = np.bincount(first, minlength=n_nodes) + np.bincount(second, minlength=n_nodes)
    # Two edges lead out of each triangle's least connected corner.
    _require_few(int(np.minimum(degrees[first], degrees[second]).sum()) // 16)
    triangles = list_triangles(n_nodes, first, second)
    bare = np.ones(len(first), bool)
    bare[triangles] = False
    kept = np.flatnonzero(bare).astype(np.int32)
    # Hubs come first, so that each square is found from its busiest corner.
    ranks = np.argsort(np.argsort(-degrees, kind="stable")).astype(np.int32)
    ends = ranks[first[kept]], ranks[second[kept]]
    starts, order = group_positions(n_nodes, np.concatenate(ends))
    incident = starts, np.tile(kept, 2)[order], np.concatenate(ends[::-1])[order]
    count = _list_squares(*incident, np.empty((0, 4), np.int32))
    _require_few(count)
    squares = np.empty((count, 4), np.int32)
    _list_squares(*incident, squares)
    return [triangles, squares]


def _require_few(cycles: int) -> None:
    if cycles > _MOST_CYCLES:
        raise ValueError("this graph has too many cycles for method='gbp'; leave method unset")


@kernel
def _list_squares(
    starts: np.ndarray, edges: np.ndarray, neighbours: np.ndarray, found: np.ndarray
) -> int:
    """Count the squares, and write them if `found` has room. Each is two paths between corners."""
    n_nodes, count = len(starts) - 1, 0
    seen_from, n_paths = np.full(n_nodes, -1, np.int32), np.zeros(n_nodes, np.int32)
    # A path is the slot of its last step. These chain the paths that end at the same node.
    latest, earlier = np.empty(n_nodes, np.int64), np.empty(len(edges), np.int64)
    first_step = np.empty(len(edges), np.int32)
    for corner in range(n_nodes):
        for slot in range(starts[corner], starts[corner + 1]):
            middle = neighbours[slot]
            if middle < corner:
                continue
            for path in range(starts[middle], starts[middle + 1]):
                far = neighbours[path]
                if far <= corner:
                    continue
                if seen_from[far] != corner:
                    seen_from[far], n_paths[far] = corner, 0
                other = earlier[path] = latest[far]
                for row in range(count, min(count + n_paths[far], len(found))):
                    found[row, 0], found[row, 1] = edges[slot], edges[path]
                    found[row, 2], found[row, 3] = edges[other], first_step[other]
                    other = earlier[other]
                count += n_paths[far]
                latest[far], first_step[path] = path, edges[slot]
                n_paths[far] += 1
    return count
