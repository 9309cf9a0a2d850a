"""Nested segmentations, stored as the order in which their finest regions merge."""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.labels import relabel
from typicalcut.core.union_find import find, join_pairs, reset, unite

_SPECK, _SEGMENT = 1, 2


class Hierarchy(NamedTuple):
    """Merge k joins the regions that hold leaves `first[k]` and `second[k]`, at `levels[k]`."""

    leaves: np.ndarray  # int32 labels 1..n_leaves in scan order; 0 belongs to no segment
    n_leaves: int
    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray  # float32 within [0, 1], never falling

    def labels(self, n_segments: int | None = None, level: float = 0.5) -> np.ndarray:
        """The cut into `n_segments` if that is given, and otherwise the one at `level`."""
        labels = np.empty_like(self.leaves)
        relabel(self.leaves.ravel(), self.segments(n_segments, level), labels.ravel())
        return labels

    def segments(self, n_segments: int | None = None, level: float = 0.5) -> np.ndarray:
        """Each leaf's label in that cut, from leaf 0."""
        if n_segments:
            merges = self._merges_for(n_segments)
        else:
            merges = int(np.searchsorted(self.levels, np.float32(level), side="right"))
        return join_pairs(self.n_leaves + 1, self.first[:merges], self.second[:merges])

    def _merges_for(self, n_segments: int) -> int:
        if not self.n_leaves:
            raise ValueError(
                f"n_segments is {n_segments:,}, but every pixel is masked or background"
            )
        fewest = self.n_leaves - len(self.levels)
        if not fewest <= n_segments <= self.n_leaves:
            raise ValueError(
                f"n_segments must be from {fewest:,} (the number of separate pieces) to "
                f"{self.n_leaves:,} (the number of finest regions), not {n_segments:,}"
            )
        return self.n_leaves - n_segments

    def joining_levels(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The level at which each leaf in `a` joins the one in `b`: 0 for itself, 1 for never."""
        return _joining_levels(self.n_leaves + 1, self.first, self.second, self.levels, a, b)

    def carried_to(
        self,
        leaves: np.ndarray,
        sizes: np.ndarray,
        origins: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
        min_size: int,
    ) -> "Hierarchy":
        """That of new `leaves`, in which touching pairs join when their `origins` here did."""
        levels = self.joining_levels(origins[first], origins[second])
        order = rising_order(levels)
        return spanning_hierarchy(
            leaves, sizes, first[order], second[order], levels[order], min_size
        )


def rising_order(keys: np.ndarray) -> np.ndarray:
    """A stable `argsort` of uint32 or of float32 from 0 up, many times as fast as NumPy's."""
    pairs = np.empty(len(keys), np.uint64)
    _number(keys.view(np.uint32), pairs)
    pairs.sort()
    return pairs.astype(np.uint32).astype(np.intp)


@kernel
def _number(bits: np.ndarray, out: np.ndarray) -> None:
    # Such a float's bits order as it does, and the position below them breaks ties.
    for at in range(len(bits)):
        out[at] = np.uint64(bits[at]) << np.uint64(32) | np.uint64(at)


def spanning_hierarchy(
    leaves: np.ndarray,
    sizes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    levels: np.ndarray,
    min_size: int,
) -> Hierarchy:
    """Merge along pairs of touching leaves, given in order of rising level.

    `sizes` counts each leaf's nodes, from leaf 0. A merge with a side under `min_size` drops
    to level 0, so that no level has such a segment.
    """
    smaller = np.zeros(len(first), np.uint8)
    _smaller_sides(sizes.astype(np.int64), first, second, min_size, smaller)
    specks = np.flatnonzero(smaller == _SPECK)
    merges = np.concatenate([specks, np.flatnonzero(smaller == _SEGMENT)])
    kept = levels[merges].astype(np.float32)
    kept[: len(specks)] = 0
    return Hierarchy(leaves, len(sizes) - 1, first[merges], second[merges], kept)


@kernel
def _smaller_sides(
    sizes: np.ndarray, first: np.ndarray, second: np.ndarray, min_size: int, out: np.ndarray
) -> None:
    """Join the pairs in order. For each that joins two sets, say what kind the smaller one is."""
    parent = np.empty(len(sizes), np.int32)
    reset(parent)
    for pair in range(len(first)):
        a, b = find(parent, first[pair]), find(parent, second[pair])
        if a != b:
            smaller = min(sizes[a], sizes[b])
            out[pair] = (smaller > 0) * (_SPECK if smaller < min_size else _SEGMENT)
            sizes[unite(parent, a, b)] = sizes[a] + sizes[b]


@kernel
def _joining_levels(
    size: int,
    first: np.ndarray,
    second: np.ndarray,
    levels: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
) -> np.ndarray:
    # A shallow tree whose links remember which merge made them, so paths must not be shortened.
    never = len(levels)
    above, made, counts = np.empty(size, np.int32), np.full(size, never), np.ones(size, np.int32)
    for merge in range(never):
        lesser, greater = first[merge], second[merge]
        while made[lesser] < never:
            lesser = above[lesser]
        while made[greater] < never:
            greater = above[greater]
        if counts[lesser] > counts[greater]:
            lesser, greater = greater, lesser
        above[lesser], made[lesser] = greater, merge
        counts[greater] += counts[lesser]
    found = np.empty(len(a), np.float32)
    for pair in range(len(a)):
        i, j, level = a[pair], b[pair], np.float32(0)
        while i != j:
            if made[i] > made[j]:
                i, j = j, i
            if made[i] == never:
                level = np.float32(1)
                break
            i, level = above[i], levels[made[i]]
        found[pair] = level
    return found


def nearest_levels(
    segments: np.ndarray, first: np.ndarray, second: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each segment from 0, the highest level of a pair within it, and the lowest out of it."""
    a, b, count = segments[first], segments[second], int(segments.max()) + 1
    inner, outer = np.zeros(count, np.float32), np.ones(count, np.float32)
    np.maximum.at(inner, a[a == b], levels[a == b])
    for side in (a, b):
        np.minimum.at(outer, side[a != b], levels[a != b])
    return inner, outer
