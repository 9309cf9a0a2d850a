"""Generalized belief propagation on short cycles, as kernels that other kernels can call.

A list of cycles is an int32 array with a row of edge numbers for each triangle or square.
Each cycle sends each side the series of its other sides, raised to a `strength` up to 1.
No two edges may join the same pair of nodes.
"""

from typing import Any

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import (
    LANES,
    absolute,
    lanes_above,
    larger,
    load,
    smaller,
    square_root,
    store,
)
from typicalcut.core.labels import group_positions
from typicalcut.inference.rules import same_segment, series

_BLOCK = 8 * LANES
_TOLERANCE = 1e-4
_SIXTEENTHS = 16


@kernel
def list_triangles(n_nodes: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Every triangle once, as an (n, 3) list of cycles."""
    n_edges = len(first)
    degrees = np.zeros(n_nodes, np.int64)
    for edge in range(n_edges):
        degrees[np.uint32(first[edge])] += 1
        degrees[np.uint32(second[edge])] += 1
    # Edges point to the end of higher degree, so that a hub has few to follow.
    tails, heads = np.empty(n_edges, np.int32), np.empty(n_edges, np.uint32)
    for edge in range(n_edges):
        a, b = np.uint32(first[edge]), np.uint32(second[edge])
        tails[edge] = min(degrees[a] << 32 | a, degrees[b] << 32 | b) & 0xFFFFFFFF
    starts, order = group_positions(n_nodes, tails)
    for slot in range(n_edges):
        edge = order[slot]
        heads[slot] = first[edge] + second[edge] - tails[edge]
    found = np.empty((n_edges + 1, 3), np.int32)
    count = _close_triangles(starts, order, heads, np.full(n_nodes, -1, np.int32), found)
    if count >= len(found):
        found = np.empty((count + 1, 3), np.int32)
        _close_triangles(starts, order, heads, np.full(n_nodes, -1, np.int32), found)
    return found[:count]


@helper
def _close_triangles(
    starts: np.ndarray, order: np.ndarray, heads: np.ndarray, slots: np.ndarray, found: np.ndarray
) -> int:
    """Count the triangles, and write those that fit in all but the last row of `found`."""
    count = 0
    for node in range(len(slots)):
        start, stop = starts[node], starts[node + 1]
        if stop - start < 2:
            continue
        for slot in range(start, stop):
            slots[heads[slot]] = slot
        for slot in range(start, stop):
            middle = heads[slot]
            for onward in range(starts[middle], starts[middle + np.uint32(1)]):
                # Writing every candidate is quicker than a branch that cannot be predicted.
                back, to = slots[heads[onward]], np.uint64(min(count, len(found) - 1))
                found[to, 0], found[to, 1], found[to, 2] = slot, onward, back
                count += back >= start
    for row in range(min(count, len(found) - 1)):
        for side in range(3):
            found[row, side] = order[np.uint32(found[row, side])]
    return count


@kernel
def cycle_correlations(
    g: np.ndarray, cycles: np.ndarray, q: float, strength: float, sweeps: int
) -> np.ndarray:
    """Each edge's p(i, j) in float32, after a fixed number of sweeps."""
    messages = blank_messages(cycles)
    totals, fresh = g.astype(np.float64), np.empty(len(g), np.float64)
    for _ in range(sweeps):
        for edge in range(len(g)):
            fresh[edge] = g[edge]
        send_messages(cycles, messages, totals, fresh, q, strength, False)
        totals, fresh = fresh, totals
    p = np.empty(len(g), np.float32)
    for edge in range(len(g)):
        p[edge] = same_segment(np.float32(totals[edge]), np.float32(q))
    return p


@kernel
def blank_messages(cycles: np.ndarray) -> np.ndarray:
    """Uniform messages, indexed `[block, side, cycle within the block]`."""
    return np.ones(((len(cycles) + _BLOCK - 1) // _BLOCK, cycles.shape[1], _BLOCK), np.float32)


@kernel
def send_messages(
    cycles: np.ndarray,
    messages: np.ndarray,
    totals: np.ndarray,
    fresh: np.ndarray,
    q: float,
    strength: float,
    damped: bool,
) -> bool:
    """Update every message once, and say whether any moved.

    `totals` is each edge's g in parallel with its old messages, in float64. The new messages
    are multiplied into `fresh`. `strength` is rounded to a whole number of sixteenths.
    """
    sides, moved = cycles.shape[1], False
    power = min(max(round(strength * _SIXTEENTHS), 1), _SIXTEENTHS)
    highest = min(5e8, (1e38 / q) ** 0.25)  # keeps `series` within float32
    gathered = np.ones((sides, _BLOCK), np.float32)
    for block in range(len(messages)):
        rows, sent = cycles[block * _BLOCK : (block + 1) * _BLOCK], messages[block]
        for side in range(sides):
            for row in range(len(rows)):
                gathered[side, row] = totals[np.uint32(rows[row, side])]
            for row in range(len(rows), _BLOCK):
                gathered[side, row] = sent[side, row]
        for at in range(0, len(rows), LANES):
            a = _without_own(gathered, sent, at, highest)
            b = _without_own(gathered, sent, at + _BLOCK, highest)
            c = _without_own(gathered, sent, at + 2 * _BLOCK, highest)
            ab, rest, d = series(a, b, q), c, c
            if sides == 4:
                d = _without_own(gathered, sent, at + 3 * _BLOCK, highest)
                rest = series(c, d, q)
                moved |= _send(series(ab, c, q), sent, at + 3 * _BLOCK, power, damped)
                ab = series(ab, d, q)
            moved |= _send(series(b, rest, q), sent, at, power, damped)
            moved |= _send(series(a, rest, q), sent, at + _BLOCK, power, damped)
            moved |= _send(ab, sent, at + 2 * _BLOCK, power, damped)
        for side in range(sides):
            for row in range(len(rows)):
                fresh[np.uint32(rows[row, side])] *= sent[side, row]
    return moved


@helper
def _without_own(totals: np.ndarray, sent: np.ndarray, at: int, highest: float) -> Any:
    return smaller(larger(load(totals, at) / load(sent, at), 1 / highest), highest)


@helper
def _send(message: Any, sent: np.ndarray, at: int, power: int, damped: bool) -> bool:
    """Store `message ** (power / 16)`, which takes a square root for each binary digit."""
    new = message
    if power < _SIXTEENTHS:
        digit = power & -power
        new = square_root(message)
        while 2 * digit < _SIXTEENTHS:
            digit *= 2
            new = square_root(new * message if power & digit else new)
    old = load(sent, at)
    store(sent, at, square_root(new * old) if damped else new)
    return lanes_above(absolute(new - old) - _TOLERANCE * new, 0) != 0
