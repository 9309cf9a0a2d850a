"""The boundary pixels of a labelling, drawn as the BSDS benchmark draws them.

References
----------
Guo and Hall, "Parallel thinning with two-subiteration algorithms", Communications of the ACM, 1989.
"""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.edges import axis_offsets, ends


def outline(labels: np.ndarray) -> np.ndarray:
    """True where the next pixel has another label. In a picture the lines are then thinned."""
    offsets = axis_offsets(labels.ndim) + (((1, 1),) if labels.ndim == 2 else ())
    framed = np.zeros([length + 2 for length in labels.shape], bool)
    inside = framed[(slice(1, -1),) * labels.ndim]
    for offset in offsets:
        here, there = ends(labels.shape, offset)
        inside[here] |= labels[here] != labels[there]
    if labels.ndim == 2:
        _thin(framed.ravel().view(np.uint8), np.flatnonzero(framed), framed.shape[1], _REMOVABLE)
    return inside


def _removable() -> np.ndarray:
    """Guo and Hall's thinning: for each of two passes and 256 surroundings, may a pixel go?"""
    # Row k is the neighbour k eighths of a turn anticlockwise from east.
    ring = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners = ring[::2], ring[1::2]
    next_sides = np.roll(sides, -1, axis=0)
    joins_nothing = (~sides & (corners | next_sides)).sum(axis=0) == 1
    company = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    facing = [
        ~(turned[0] & (turned[1] | turned[2] | ~turned[7]))
        for turned in (ring, np.roll(ring, 4, axis=0))
    ]
    return joins_nothing & (company >= 2) & (company <= 3) & np.array(facing)


_REMOVABLE = _removable()


@kernel
def _thin(image: np.ndarray, points: np.ndarray, width: int, removable: np.ndarray) -> None:
    ring = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    doomed = np.empty_like(points)
    n_points, turn, idle_turns = len(points), 0, 0
    while idle_turns < 2:
        n_kept = n_doomed = 0
        for point in points[:n_points]:
            surroundings = 0
            for bit in range(8):
                surroundings |= image[np.uint64(point + ring[bit])] << bit
            goes = removable[turn, surroundings]
            doomed[n_doomed] = points[n_kept] = point
            n_doomed, n_kept = n_doomed + goes, n_kept + (not goes)
        for point in doomed[:n_doomed]:
            image[point] = 0
        n_points, turn, idle_turns = n_kept, 1 - turn, 0 if n_doomed else idle_turns + 1
