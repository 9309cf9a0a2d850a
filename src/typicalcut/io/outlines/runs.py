"""The outline of an object that is known by its runs, as its pixels would not fit in memory."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.union_find import number_sets, reset, unite
from typicalcut.io.outlines.tracing import Outlines

# Run r has the corners 4r + these. A ring goes up its left side and down its right.
_TOP_LEFT, _BOTTOM_LEFT, _TOP_RIGHT, _BOTTOM_RIGHT = range(4)


def trace_runs(label: int, runs: np.ndarray) -> Outlines:
    """What `trace` gives for these rows of y, first x and last x. They may come in any order."""
    y, first, last = runs[np.lexsort((runs[:, 1], runs[:, 0]))].T
    goes_on = (y[1:] == y[:-1]) & (first[1:] == last[:-1] + 1)
    begins, ends = np.r_[True, ~goes_on], np.r_[~goes_on, True]
    y, starts, stops = y[begins], first[begins], last[ends] + 1
    parts = _parts(y, starts, stops)
    xs = np.column_stack([starts, starts, stops, stops]).ravel()
    ys = np.column_stack([y, y + 1, y, y + 1]).ravel()
    # Along a line between two rows, a part's corners pair up into its level edges. Where the part
    # touches itself diagonally, putting left corners first makes the ring cross over.
    is_right = np.tile(np.arange(4) >= _TOP_RIGHT, len(y))
    order = np.lexsort((is_right, xs, ys, parts.repeat(4)))
    points, ring_stops, corners = _rings(order, xs, ys)
    spans = np.column_stack([np.r_[0, ring_stops[:-1]], ring_stops])
    is_shell = np.diff(parts[corners // 4], prepend=-1) != 0
    return Outlines(points, spans, np.full(len(spans), label), is_shell)


@kernel
def _parts(y: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Number the connected parts in scan order."""
    parent, above = np.empty(len(y), np.int32), 0
    reset(parent)
    for run in range(len(y)):
        while y[above] < y[run] - 1 or (y[above] < y[run] and stops[above] <= starts[run]):
            above += 1
        other = above
        while y[other] < y[run] and starts[other] < stops[run]:
            unite(parent, run, other)
            other += 1
    number_sets(parent)
    return parent


@kernel
def _rings(
    order: np.ndarray, xs: np.ndarray, ys: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points of all rings, where each ring's points stop, and the corner that it starts at."""
    mates, walked = np.empty(len(order), np.int32), np.zeros(len(order), np.bool_)
    for at in range(len(order)):
        mates[order[at]] = order[at ^ 1]
    points = np.empty((len(order) + len(order) // 4, 2), np.int32)
    stops, firsts = np.empty(len(order) // 4, np.int64), np.empty(len(order) // 4, np.int64)
    rings = count = 0
    for start in order[::2]:
        leads_right = start % 4 in (_TOP_LEFT, _BOTTOM_RIGHT) and xs[mates[start]] > xs[start]
        if walked[start] or not leads_right:
            continue
        corner = start
        while not walked[corner]:
            walked[corner], mate = True, np.int64(mates[corner])
            if xs[mate] != xs[corner]:
                points[count, 0], points[count + 1, 0] = xs[corner], xs[mate]
                points[count, 1] = points[count + 1, 1] = ys[corner]
                count += 2
            corner = mate ^ 1  # along the side of that run
        points[count, 0], points[count, 1] = xs[start], ys[start]
        count += 1
        stops[rings], firsts[rings] = count, start
        rings += 1
    return points[:count], stops[:rings], firsts[:rings]
