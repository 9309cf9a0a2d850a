"""p(i, j) given regions, from messages that tie each node to its region's state.

A region acts as one more node, joined to each member by an edge whose g is that member's
`looseness`: near 0 if it surely has the region's state, and 1 if it has forgotten it.
Different regions have different states however many meet, where q states would run out.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, larger, load, smaller, store
from typicalcut._numba.threads import run_all
from typicalcut.core.edges import edges_present
from typicalcut.core.graph import Graph, GridGraph, nodes_kept
from typicalcut.core.partition import Batch, slab_batches, slabs
from typicalcut.inference.ground_state import find_regions
from typicalcut.inference.result import Inference, inference_on
from typicalcut.inference.rules import edge_ratios, parallel, same_segment, series

DEFAULT_SWEEPS = 200
_TOLERANCE = 5e-4  # of the mean change in looseness
# Fixed-point steps that take a message back out of a belief. Fewer bias p near the transition.
_INVERSIONS = 3
_TIGHTEST = np.float32(1e-30)


def anchored(
    graph: Graph, temperature: float, q: int, max_iterations: int | None, workers: int
) -> Inference:
    state = _Anchors(find_regions(graph, temperature, q, workers), temperature, q)
    size = nodes_kept(graph)
    ties: Callable[[range], list[Batch]] = partial(state.ties, graph)
    if isinstance(graph, GridGraph) and len(graph.offsets) > len(graph.shape):
        workers = 1  # With many offsets, memory is scarcer than time.
    else:
        ties = cache(ties)
    done, converged = 0, False
    while not converged and done < (max_iterations or DEFAULT_SWEEPS):
        change = state.sweep(slabs(graph), ties, workers)
        converged, done = bool(change <= _TOLERANCE * size), done + 1
    if isinstance(graph, GridGraph):
        return Inference(_GridCorrelations(graph, state), converged, done)
    p = state.correlations(Batch(*graph.edges(), plane=0))
    return inference_on(graph, p, converged=converged, iterations=done)


class _Anchors:
    def __init__(self, regions: np.ndarray, temperature: float, q: int) -> None:
        self.regions, self.temperature, self.q = regions, temperature, q
        self.looseness = np.full(len(regions), _TIGHTEST)

    def ties(self, graph: Graph, rows: range) -> list[Batch]:
        """A slab's edges with the g that carries messages, which is 1 between regions."""
        found = []
        for batch in slab_batches(graph, rows):
            g = np.empty(len(batch.weights), np.float32)
            edge_ratios(batch.weights, self.temperature, self.q, out=g)
            np.copyto(g, 1, where=self.regions[batch.first] != self.regions[batch.second])
            found.append(batch._replace(weights=g))
        return found

    def sweep(
        self, parts: list[range], ties: Callable[[range], list[Batch]], workers: int
    ) -> float:
        """Update every node from the sweep before, and return the total change."""
        fresh = np.ones_like(self.looseness)

        def send(rows: range) -> list[tuple[np.ndarray | slice, np.ndarray]]:
            sent: list[tuple[np.ndarray | slice, np.ndarray]] = []
            for batch in ties(rows):
                table = self._table(batch, 3)
                table[2, : len(batch.weights)] = batch.weights
                _messages(table, float(self.q))
                sent += zip(batch[:2], table[:2, : len(batch.weights)], strict=True)
            return sent

        for at in range(0, len(parts), workers):
            sent = run_all(send, parts[at : at + workers], workers)
            with np.errstate(over="ignore", under="ignore"):
                for nodes, messages in chain.from_iterable(sent):
                    if isinstance(nodes, slice):
                        fresh[nodes] *= messages
                    else:
                        np.multiply.at(fresh, nodes, messages)
        # Nodes only ever loosen. With no memory of the messages sent, they would oscillate.
        old, self.looseness = self.looseness, fresh.clip(self.looseness, 1, out=fresh)
        return float(np.subtract(fresh, old, out=old).sum())

    def correlations(self, batch: Batch) -> np.ndarray:
        table, count = self._table(batch, 4), len(batch.weights)
        edge_ratios(batch.weights, self.temperature, self.q, out=table[2, :count])
        table[3, :count] = self.regions[batch.first] == self.regions[batch.second]
        _beliefs(table, float(self.q))
        return table[0, :count]

    def _table(self, batch: Batch, rows: int) -> np.ndarray:
        """Rows with an entry for each edge, of which the first two hold each end's looseness."""
        count = len(batch.weights)
        table = np.empty((rows, math.ceil(count / LANES) * LANES), np.float32)
        table[:, count:] = 1
        table[0, :count], table[1, :count] = (
            self.looseness[batch.first],
            self.looseness[batch.second],
        )
        return table


class _GridCorrelations(GridGraph):
    """Works out p(i, j) on demand, since nodes take less memory than edges."""

    def __init__(self, graph: GridGraph, anchors: _Anchors) -> None:
        self.shape, self.offsets, self.mask = graph.shape, graph.offsets, graph.mask
        self.graph, self.anchors, self.repulsion = graph, anchors, 0.0

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        p = np.zeros((len(self.offsets), max(0, stop - start), *self.shape[1:]), np.float32)
        origin = start * (self.n_nodes // self.shape[0])
        for batch in slab_batches(self.graph, range(start, stop)):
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
def _ends(table: np.ndarray, at: int, tie: Any, q: float) -> tuple[Any, Any]:
    """The cavity beliefs: each end's looseness without the other's message, which is not stored."""
    a, b = load(table, at), load(table, table.shape[1] + at)
    without_a, without_b = a, b
    for _ in range(_INVERSIONS):
        from_a, from_b = series(without_a, tie, q), series(without_b, tie, q)
        without_a, without_b = smaller(a / from_b, 1), smaller(b / from_a, 1)
    return without_a, without_b


@helper
def _where(flags: Any, if_one: Any, if_zero: Any) -> Any:
    return flags * if_one + (1 - flags) * if_zero


@kernel
def _messages(table: np.ndarray, q: float) -> None:
    """Replace the looseness of each end by its message, along the third row's tie."""
    for at in range(0, table.shape[1], LANES):
        tie = load(table, 2 * table.shape[1] + at)
        a, b = _ends(table, at, tie, q)
        store(table, at, series(b, tie, q))
        store(table, table.shape[1] + at, series(a, tie, q))


@kernel
def _beliefs(table: np.ndarray, q: float) -> None:
    """Replace the first row by p(i, j), which stays under 1/2 between regions."""
    for at in range(0, table.shape[1], LANES):
        g, inside = load(table, 2 * table.shape[1] + at), load(table, 3 * table.shape[1] + at)
        a, b = _ends(table, at, _where(inside, g, 1), q)
        around = series(a, b, q)
        # Between two regions, the way round has one more edge, whose ends surely differ.
        around = _where(inside, around, series(around, 1e7, q))
        store(table, at, smaller(same_segment(parallel(g, around), q), larger(inside, 0.49)))
