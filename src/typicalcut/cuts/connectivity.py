"""Find nodes that no cut lighter than a bound can part, so that they may be contracted.

One way is the maximum adjacency ordering, as in the Stoer-Wagner algorithm; the other is max-flow.

References
----------
Nagamochi and Ibaraki, "Computing edge-connectivity in multigraphs and capacitated graphs", SIAM J.
Discrete Mathematics, 1992.
Stoer and Wagner, "A simple min-cut algorithm", Journal of the ACM, 1997.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.core.edges import Edges
from typicalcut.core.labels import group_positions
from typicalcut.core.union_find import number_sets, reset, unite

_ROUNDING = 1e-12  # a flow this near the bound, relatively, has reached it
_JOINED = _NEVER = np.iinfo(np.int64).max
_LEAST_WORK, _WORK_PER_ARC = 100_000_000, 50  # steps between chances for Ctrl-C


class Arcs(NamedTuple):
    """Edge e is the arcs 2e and 2e + 1. Node i sends out `leaving[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    leaving: np.ndarray
    heads: np.ndarray
    weights: np.ndarray  # by edge


def arcs_of(edges: Edges, size: int) -> Arcs:
    starts, leaving = group_positions(size, np.column_stack(edges[:2]).ravel())
    return Arcs(starts, leaving, np.column_stack(edges[1::-1]).ravel(), edges.weights)


@kernel
def scanned_groups(arcs: Arcs, bound: float) -> np.ndarray:
    """Nagamochi and Ibaraki's scan, in maximum adjacency order.

    When an edge brings a node's attachment up to `bound`, no lighter cut holds that edge.
    """
    size = len(arcs.starts) - 1
    attached, scanned = np.zeros(size), np.zeros(size, np.bool_)
    groups = np.empty(size, np.int32)
    reset(groups)
    # Attachments beyond the bound need no order, so those nodes skip the heap.
    heap, ready = [(0.0, 0)], [0]
    while ready or heap:
        node = ready.pop() if ready else heapq.heappop(heap)[1]
        if scanned[node]:
            continue
        scanned[node] = True
        for arc in arcs.leaving[arcs.starts[node] : arcs.starts[node + 1]]:
            other = arcs.heads[arc] + 0  # 64 bits, like the rest of the heap
            if scanned[other]:
                continue
            before = attached[other]
            attached[other] += arcs.weights[arc >> 1]
            if attached[other] < bound:
                heapq.heappush(heap, (-attached[other], other))
                continue
            unite(groups, node, other)
            if before < bound:
                ready.append(other)
    number_sets(groups)
    return groups


class _Flow(NamedTuple):
    """A flow that starts and ends in the core. It is kept, since old paths shorten new ones."""

    room: np.ndarray  # by arc
    outlets: np.ndarray  # each node's room on arcs into the core
    marks: np.ndarray  # the last search that reached each node, or _JOINED in the core
    arrivals: np.ndarray  # the arc by which it did
    queue: np.ndarray


@kernel
def grown_core(arcs: Arcs, degrees: np.ndarray, bound: float) -> tuple[np.ndarray, np.ndarray]:
    """Flags for a core that holds every node that can send it a flow of `bound`, and for a side.

    Growth stops at the first node that cannot. The side is then that node's, in its lightest
    cut from the core, and the core takes the node too. Otherwise the side is empty.
    """
    size, n_arcs = len(degrees), len(arcs.heads)
    marks, attached = np.zeros(size, np.int64), np.zeros(size)
    queue = np.empty(size, np.int32)
    flow = _Flow(arcs.weights.repeat(2), np.zeros(size), marks, np.empty(size, np.uint32), queue)
    side = np.zeros(size, np.bool_)
    outside = size - _join(arcs, flow, np.argmax(degrees), attached, degrees, bound)
    # A golden-ratio stride over the arcs spreads the core and takes hubs early, for short searches.
    step, arc, search, work = int(0.618034 * n_arcs), 0, 0, 0
    while math.gcd(step, n_arcs) > 1:
        step += 1
    while outside and work < _LEAST_WORK + _WORK_PER_ARC * n_arcs:
        arc = (arc + step) % n_arcs
        node, wanted, share = arcs.heads[arc], bound, 1 / 8
        if marks[node] == _JOINED:
            continue
        while wanted > _ROUNDING * bound:
            search += 1
            wanted, filled, steps = _send(arcs, flow, node, wanted, share * wanted, search)
            work += steps
            if filled or wanted <= _ROUNDING * bound:
                continue
            if not share:
                side = marks == search
                marks[node] = _JOINED
                return marks == _JOINED, side
            share = share / 16 if share > 1e-3 else 0.0  # Wide paths first, as few are needed.
        outside -= _join(arcs, flow, node, attached, degrees, bound)
    return marks == _JOINED, side


@helper
def _join(
    arcs: Arcs, flow: _Flow, node: int, attached: np.ndarray, degrees: np.ndarray, bound: float
) -> int:
    """Add `node` to the core, and all that then have `bound` or half their weight in it."""
    flow.queue[0], flow.marks[node], done, count = node, _JOINED, 0, 1
    while done < count:
        node, done = flow.queue[done], done + 1
        for slot in range(arcs.starts[node], arcs.starts[node + 1]):
            arc = arcs.leaving[slot]
            other = arcs.heads[arc]
            if flow.marks[other] != _JOINED:
                attached[other] += arcs.weights[arc >> 1]
                flow.outlets[other] += flow.room[arc ^ 1]
                if attached[other] >= min(bound, degrees[other] / 2):
                    flow.queue[count], flow.marks[other] = other, _JOINED
                    count += 1
    return count


@helper
def _send(
    arcs: Arcs, flow: _Flow, source: int, wanted: float, narrow: float, search: int
) -> tuple[float, bool, int]:
    """One breadth-first search, past no `narrow` arc, which drains into each outlet it meets.

    Returns what is still wanted, whether an arc filled up, and the steps taken.
    """
    room, outlets, marks, arrivals, queue = flow
    queue[0], marks[source], count = source, search, 1
    drained, opened, steps, patience, enough = 0, 0, 0, _NEVER, _ROUNDING * wanted
    while wanted > enough and opened < count and steps < patience:
        if drained == count:
            node, opened = queue[opened], opened + 1
            for slot in range(arcs.starts[node], arcs.starts[node + 1]):
                arc, steps = arcs.leaving[slot], steps + 1
                other = arcs.heads[arc]
                if marks[other] < search and room[arc] > narrow:
                    queue[count], marks[other], arrivals[other] = other, search, arc
                    count += 1
            continue
        end, drained = queue[drained], drained + 1
        node, amount = end, min(wanted, outlets[end])
        while node != source and amount > 0:
            amount, steps = min(amount, room[arrivals[node]]), steps + 1
            node = arcs.heads[arrivals[node] ^ 1]
        node, outlets[end], wanted = end, outlets[end] - amount, wanted - amount
        while node != source and amount > 0:
            arc = arrivals[node]
            room[arc], room[arc ^ 1] = room[arc] - amount, room[arc ^ 1] + amount
            node = arcs.heads[arc ^ 1]
            if room[arc] == 0:  # Part of the tree is now cut off, so start afresh before long.
                patience = min(patience, 2 * steps)
    return wanted, patience != _NEVER, steps
