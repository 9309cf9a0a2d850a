"""p(i, j) given regions, from messages that tie each node to its region's state.

A region acts as one more node, joined to each member by an edge whose g is that member's
`looseness`: near 0 if it surely has the region's state, and 1 if it has forgotten it.
Different regions have different states however many meet, where q states would run out.
"""

import math
from typing import Any

import numpy as np

from typicalcut.algorithms.inference.regions import find_regions
from typicalcut.algorithms.inference.result import Inference, inference_on
from typicalcut.algorithms.inference.rules import edge_ratios, parallel, same_segment, series
from typicalcut.foundations.compiling import Kernel, helper, kernel
from typicalcut.foundations.edges import edges_present
from typicalcut.foundations.graph import Graph, GridGraph, nodes_kept
from typicalcut.foundations.lanes import LANES, larger, load, smaller, store
from typicalcut.foundations.partition import Batch, edge_batches, plane_batches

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
            to_first, to_second = self._apply(_messages, batch)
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
        return self._apply(_beliefs, batch)[0]

    def _apply(self, rule: Kernel, batch: Batch) -> np.ndarray:
        """Run a kernel on rows of: the looseness of each end, g, and 1 if inside a region."""
        first, second, weights, _ = batch
        table = np.empty((4, math.ceil(len(weights) / LANES) * LANES), np.float32)
        table[:, len(weights) :] = 1
        rows = table[:, : len(weights)]
        rows[0], rows[1] = self.looseness[first], self.looseness[second]
        edge_ratios(weights, self.temperature, self.q, out=rows[2])
        rows[3] = self.regions[first] == self.regions[second]
        rule(table, float(self.q))
        return rows[:2]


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
def _read(table: np.ndarray, at: int, q: float) -> tuple[Any, Any, Any, Any, Any]:
    """The edges' g and whether each is inside a region; the g that carries messages; and the
    looseness of each end without what the other sent it, which is worked out afresh."""
    width = table.shape[1]
    a, b = load(table, at), load(table, width + at)
    g, inside = load(table, 2 * width + at), load(table, 3 * width + at)
    tie = _where(inside, g, 1)
    without_a, without_b = a, b
    for _ in range(_INVERSIONS):
        from_a, from_b = series(without_a, tie, q), series(without_b, tie, q)
        without_a, without_b = smaller(a / from_b, 1), smaller(b / from_a, 1)
    return g, inside, tie, without_a, without_b


@helper
def _where(flags: Any, if_one: Any, if_zero: Any) -> Any:
    return flags * if_one + (1 - flags) * if_zero


@kernel
def _messages(table: np.ndarray, q: float) -> None:
    """Replace the looseness of each end by the message that it receives."""
    for at in range(0, table.shape[1], LANES):
        _, _, tie, a, b = _read(table, at, q)
        store(table, at, series(b, tie, q))
        store(table, table.shape[1] + at, series(a, tie, q))


@kernel
def _beliefs(table: np.ndarray, q: float) -> None:
    """Replace the first row by p(i, j), which stays under 1/2 between regions."""
    for at in range(0, table.shape[1], LANES):
        g, inside, _, a, b = _read(table, at, q)
        around = series(a, b, q)
        # Between two regions, the way round has one more edge, whose ends surely differ.
        around = _where(inside, around, series(around, 1e7, q))
        store(table, at, smaller(same_segment(parallel(g, around), q), larger(inside, 0.49)))
