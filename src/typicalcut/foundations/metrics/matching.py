"""Pairing as many pixels as possible, one to one, within a distance."""

import numpy as np

from ..compiling import helper, kernel

_NOBODY = -1
_HOPELESS = np.iinfo(np.int32).max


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

    def positions(self, pixels: np.ndarray) -> np.ndarray:
        padded = np.zeros(self._shape, bool)
        padded[self._inside] = pixels
        return np.flatnonzero(padded)

    def match(self, targets: np.ndarray, source_sets: list[np.ndarray]) -> np.ndarray:
        """For each set of sources in turn, whether each target found a partner in it."""
        gaps = np.diff(targets, prepend=-1, append=np.prod(self._shape))
        targets_before = np.arange(len(gaps), dtype=np.int32).repeat(gaps)
        owners = [
            _match(sources, targets_before, self._steps, self._rows) for sources in source_sets
        ]
        return np.array(owners) != _NOBODY


@kernel
def _match(
    sources: np.ndarray, targets_before: np.ndarray, steps: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The source that owns each target in a maximum matching that favours near pairs."""
    owner = np.full(targets_before[-1], _NOBODY, np.int32)
    partner = np.full(len(sources), _NOBODY, np.int32)
    waiting = np.empty(len(sources), np.int32)
    n_waiting = 0
    for source in range(len(sources)):
        for row in range(len(rows)):
            first, stop = _targets_in(targets_before, sources[source], rows[row, 0], rows[row, 1])
            if first < stop:
                waiting[n_waiting] = source
                n_waiting += 1
                break

    for step in steps:
        n_left = 0
        for source in waiting[:n_waiting]:
            target, stop = _targets_in(targets_before, sources[source], step, step + 1)
            if target < stop and owner[target] == _NOBODY:
                owner[target], partner[source] = source, target
            else:
                waiting[n_left] = source
                n_left += 1
        n_waiting = n_left

    _augment(sources, targets_before, rows, waiting[:n_waiting], owner, partner)
    return owner


@helper
def _targets_in(targets_before: np.ndarray, at: int, start: int, stop: int) -> tuple[int, int]:
    return targets_before[np.uint64(at + start)], targets_before[np.uint64(at + stop)]


@kernel
def _augment(
    sources: np.ndarray,
    targets_before: np.ndarray,
    rows: np.ndarray,
    waiting: np.ndarray,
    owner: np.ndarray,
    partner: np.ndarray,
) -> None:
    """Give each waiting source a target, if a chain of owners can each move to another."""
    seen_in = np.full(len(owner), -1, np.int32)
    reached_from = np.empty(len(owner), np.int32)
    queue = np.empty(len(sources), np.int32)
    for search in range(len(waiting)):
        queue[0] = waiting[search]
        head, tail, free = 0, 1, _NOBODY
        while head < tail and free == _NOBODY:
            source = queue[head]
            head += 1
            for row in range(len(rows)):
                first, stop = _targets_in(
                    targets_before, sources[source], rows[row, 0], rows[row, 1]
                )
                for target in range(first, stop):
                    if seen_in[target] < search:
                        seen_in[target], reached_from[target] = search, source
                        if owner[target] == _NOBODY:
                            free = target
                        else:
                            queue[tail] = owner[target]
                            tail += 1
        if free == _NOBODY:
            # No later search can get out of this cluster either.
            for source in queue[1:tail]:
                seen_in[partner[source]] = _HOPELESS
        while free != _NOBODY:
            source = reached_from[free]
            owner[free] = source
            partner[source], free = free, partner[source]
