"""p(i, j) given regions, from messages that tie each node to its region's state.

A region acts as one more node, joined to each member by an edge whose g is that member's
`looseness`: near 0 if it surely has the region's state, and 1 if it has forgotten it.
Different regions have different states however many meet, where q states would run out.
"""

from typing import Any

import numpy as np

from ...foundations.compiling import helper, kernel
from ...foundations.graph import Graph, GridGraph, edges_present
from ...foundations.partition import Batch, edge_batches, plane_batches
from .listed import inference_on, nodes_kept
from .regions import find_regions
from .result import Inference
from .rules import edge_ratios, parallel, same_segment, series

DEFAULT_SWEEPS = 200
_TOLERANCE = 5e-4  # of the mean change in looseness
_INVERSIONS = 3  # Two leave too much order near the transition, and one too little.
_TIGHTEST = np.float32(1e-30)


def anchored(
    graph: Graph, temperature: float, q: int, max_iterations: int | None, workers: int
) -> Inference:
    state = _Anchors(find_regions(graph, temperature, q, workers), temperature, q)
    size = nodes_kept(graph)
    done, converged = 0, False
    while not converged and done < (max_iterations or DEFAULT_SWEEPS):
        converged, done = bool(state.sweep(graph) <= _TOLERANCE * size), done + 1
    if isinstance(graph, GridGraph):
        return Inference(_GridCorrelations(graph, state), converged, done)
    p = state.correlations(Batch(*graph.edges(), plane=0))
    return inference_on(graph, p, converged=converged, iterations=done)


class _Anchors:
    def __init__(self, regions: np.ndarray, temperature: float, q: int) -> None:
        self.regions, self.temperature, self.q = regions, temperature, q
        self.looseness = np.full(len(regions), _TIGHTEST)

    def sweep(self, graph: Graph) -> float:
        """Update every node from the sweep before, and return the total change."""
        fresh = np.ones_like(self.looseness)
        for batch in edge_batches(graph):
            to_first, to_second = _messages(*self._at_ends(batch))
            with np.errstate(over="ignore", under="ignore"):
                for nodes, messages in ((batch.first, to_first), (batch.second, to_second)):
                    if isinstance(nodes, slice):
                        fresh[nodes] *= messages
                    else:
                        np.multiply.at(fresh, nodes, messages)
        # Nodes only ever loosen. With no memory of the messages sent, they would oscillate.
        old, self.looseness = self.looseness, fresh.clip(self.looseness, 1, out=fresh)
        return float(np.subtract(fresh, old, out=old).sum())

    def correlations(self, batch: Batch) -> np.ndarray:
        return _beliefs(*self._at_ends(batch))

    def _at_ends(self, batch: Batch) -> tuple[Any, ...]:
        first, second, weights, _ = batch
        g = np.empty(len(weights), np.float32)
        edge_ratios(weights, self.temperature, self.q, out=g)
        inside = self.regions[first] == self.regions[second]
        return g, inside, self.looseness[first], self.looseness[second], np.float32(self.q)


class _GridCorrelations(GridGraph):
    """Works out p(i, j) on demand, since nodes take less memory than edges."""

    def __init__(self, graph: GridGraph, anchors: _Anchors) -> None:
        self.shape, self.offsets, self.mask = graph.shape, graph.offsets, graph.mask
        self.graph, self.anchors, self.repulsion = graph, anchors, 0.0

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        p = np.zeros((len(self.offsets), max(0, stop - start), *self.shape[1:]), np.float32)
        origin = start * (self.n_nodes // self.shape[0])
        for batch in plane_batches(self.graph, start, stop):
            assert isinstance(batch.first, slice)
            at = slice(batch.first.start - origin, batch.first.stop - origin)
            p[batch.plane].ravel()[at] = self.anchors.correlations(batch)
        reach = [offset[0] for offset in self.offsets]
        top, bottom = max(0, start + min(0, *reach)), min(self.shape[0], stop + max(0, *reach))
        mask = None if self.mask is None else self.mask[top:bottom]
        present = edges_present((bottom - top, *self.shape[1:]), self.offsets, mask)
        p *= present[:, start - top : stop - top]
        return p


@helper
def _without_edge(a: Any, b: Any, g: Any, q: Any) -> tuple[Any, Any]:
    """The looseness of each end without what the other sent it, which is worked out afresh."""
    one = np.float32(1)
    without_a, without_b = a, b
    for _ in range(_INVERSIONS):
        from_a, from_b = _series(without_a, g, q), _series(without_b, g, q)
        without_a, without_b = min(a / from_b, one), min(b / from_a, one)
    return without_a, without_b


@helper
def _series(a: Any, b: Any, q: Any) -> Any:
    return np.float32(series(a, b, q))


@kernel
def _messages(
    g: np.ndarray, inside: np.ndarray, first: np.ndarray, second: np.ndarray, q: Any
) -> tuple[np.ndarray, np.ndarray]:
    to_first, to_second = np.empty_like(g), np.empty_like(g)
    for edge in range(len(g)):
        tie = g[edge] if inside[edge] else np.float32(1)
        a, b = _without_edge(first[edge], second[edge], tie, q)
        to_first[edge], to_second[edge] = _series(b, tie, q), _series(a, tie, q)
    return to_first, to_second


@kernel
def _beliefs(
    g: np.ndarray, inside: np.ndarray, first: np.ndarray, second: np.ndarray, q: Any
) -> np.ndarray:
    p = np.empty_like(g)
    for edge in range(len(g)):
        tie = g[edge] if inside[edge] else np.float32(1)
        a, b = _without_edge(first[edge], second[edge], tie, q)
        # Between two regions, the way round has one more edge, whose ends surely differ.
        around = _series(a, b, q)
        around = around if inside[edge] else _series(around, np.float32(1e7), q)
        belief = np.float32(same_segment(parallel(g[edge], around), q))
        p[edge] = belief if inside[edge] else min(belief, np.float32(0.49))
    return p
