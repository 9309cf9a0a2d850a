"""Maximum bipartite matching of pixels within a distance, by push-relabel."""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.core.union_find import find, reset

_NOBODY = -1
_UNREACHABLE = 2**30
_WORD = 64


class Points(NamedTuple):
    """Pixels, numbered in scan order, with a bitmap that finds those in a range of positions."""

    positions: np.ndarray
    bits: np.ndarray
    before_word: np.ndarray


class Matcher:
    """Pixels are positions in a flat array with margins, so that a step is one addition."""

    def __init__(self, shape: tuple[int, ...], radius: float) -> None:
        margins = [int(min(radius, length - 1)) for length in shape]
        self._shape = [length + 2 * margin for length, margin in zip(shape, margins, strict=True)]
        self._inside = tuple(slice(m, m + length) for length, m in zip(shape, margins, strict=True))
        box = np.ogrid[tuple(slice(-margin, margin + 1) for margin in margins)]
        strides = np.cumprod([1, *self._shape[:0:-1]])[::-1]
        steps = np.sum(np.broadcast_arrays(*map(np.multiply, box, strides)), axis=0)
        distances = np.sqrt(np.sum(np.broadcast_arrays(*map(np.square, box)), axis=0))
        near = distances <= radius
        self._steps = steps[near][distances[near].argsort(kind="stable")]
        # The same ball as rows, each a range of steps.
        lengths = near.sum(axis=-1).ravel()
        starts = steps[..., margins[-1]].ravel() - lengths // 2
        self._rows = np.column_stack([starts, starts + lengths])[lengths > 0]

    def points(self, pixels: np.ndarray) -> Points:
        size = int(np.prod(self._shape))
        flat = np.zeros((size // _WORD + 1) * _WORD, bool)
        flat[:size].reshape(self._shape)[self._inside] = pixels
        bits = np.packbits(flat, bitorder="little").view("<u8")
        counts = np.bitwise_count(bits)
        return Points(np.flatnonzero(flat), bits, counts.cumsum(dtype=np.int32) - counts)

    def match(self, sources: Points, targets: Points) -> np.ndarray:
        """Which targets have a partner in a maximum matching that favours near pairs."""
        owner = np.full(len(targets.positions), _NOBODY, np.int32)
        waiting = _pair_nearest(sources, targets, self._steps, self._rows, owner)
        _push_and_relabel(sources, targets, self._rows, waiting, owner)
        return owner != _NOBODY


@helper
def _count_before(points: Points, position: int) -> int:
    word, bit = np.uint64(position) >> np.uint64(6), np.uint64(position & 63)
    bits = points.bits[word] & ~(~np.uint64(0) << bit)
    count = 0
    while bits:  # The compiler turns this loop into one popcount instruction.
        bits &= bits - np.uint64(1)
        count += 1
    return points.before_word[word] + count


@helper
def _in_row(points: Points, centre: int, rows: np.ndarray, row: int) -> tuple[int, int]:
    """The range of the points in one row of the ball around `centre`."""
    start, stop = centre + rows[row, 0], centre + rows[row, 1]
    return _count_before(points, start), _count_before(points, stop)


@kernel
def _pair_nearest(
    sources: Points, targets: Points, steps: np.ndarray, rows: np.ndarray, owner: np.ndarray
) -> np.ndarray:
    """Pair greedily, nearest first. Return the sources left over that have a target in reach."""
    waiting = np.empty(len(sources.positions), np.int32)
    n_waiting = 0
    for source in range(len(waiting)):
        for row in range(len(rows)):
            first, stop = _in_row(targets, sources.positions[source], rows, row)
            if first < stop:
                waiting[n_waiting] = source
                n_waiting += 1
                break

    free = targets.bits.copy()
    for step in steps:
        n_left = 0
        for source in waiting[:n_waiting]:
            position = sources.positions[np.uint32(source)] + step
            word, bit = np.uint64(position >> 6), np.uint64(1) << np.uint64(position & 63)
            if free[word] & bit:
                free[word] ^= bit
                owner[_count_before(targets, position)] = source
            else:
                waiting[np.uint32(n_left)] = source
                n_left += 1
        n_waiting = n_left
    return waiting[:n_waiting]


@kernel
def _push_and_relabel(
    sources: Points, targets: Points, rows: np.ndarray, waiting: np.ndarray, owner: np.ndarray
) -> None:
    """Each waiting source takes the target that is fewest moves from a free one, if any is.

    Searching for one augmenting path at a time takes minutes on a large image.
    """
    moves = np.empty(len(owner), np.int32)
    n_waiting, budget = len(waiting), 0
    while n_waiting:
        if budget <= 0:
            _count_moves(sources, targets, rows, owner, moves)
            budget = len(sources.positions) // 8 + 1
        budget -= n_waiting
        n_left = 0
        for source in waiting[:n_waiting]:
            best, fewest, next_fewest = _NOBODY, _UNREACHABLE, _UNREACHABLE
            for row in range(len(rows)):
                first, stop = _in_row(targets, sources.positions[source], rows, row)
                for target in range(first, stop):
                    count = moves[np.uint32(target)]
                    if count < next_fewest:
                        next_fewest = max(count, fewest)
                        if count < fewest:
                            best, fewest = target, count
            if best != _NOBODY:
                waiting[n_left] = owner[best]
                n_left += owner[best] != _NOBODY
                owner[best], moves[best] = source, next_fewest + 1
        n_waiting = n_left


@kernel
def _count_moves(
    sources: Points, targets: Points, rows: np.ndarray, owner: np.ndarray, moves: np.ndarray
) -> None:
    """For each target, how many owners would have to move for it to become free."""
    partner = np.full(len(sources.positions), _NOBODY, np.int32)
    queue, tail = np.empty(len(owner), np.int32), 0
    for target in range(len(owner)):
        if owner[target] == _NOBODY:
            moves[target], queue[tail] = 0, target
            tail += 1
        else:
            moves[target], partner[owner[target]] = _UNREACHABLE, target
    next_unseen = np.empty(len(partner) + 1, np.int32)
    reset(next_unseen)
    head = 0
    while head < tail:
        target = queue[head]
        head += 1
        for row in range(len(rows)):
            source, stop = _in_row(sources, targets.positions[target], rows, row)
            while source < stop:
                source = find(next_unseen, source)
                if source >= stop:
                    break
                next_unseen[source] = source + 1
                if partner[source] != _NOBODY:
                    moves[partner[source]], queue[tail] = moves[target] + 1, partner[source]
                    tail += 1
