"""The hierarchy of one frame's regions, joined over all tiles, and how sure its segments are."""

from typing import NamedTuple, Self

import numpy as np

from typicalcut.core.hierarchy import Hierarchy, nearest_levels

LOWEST_LEVEL = 0.2  # Merges up to here are most of them, so tiles make them for good.


class Regions(NamedTuple):
    """The merges of a `Hierarchy`, and then a value for each of its leaves, from leaf 0."""

    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray
    sizes: np.ndarray
    inner: np.ndarray  # the highest level of the merges that made it
    trust: np.ndarray  # the model's confidence over `_stability`; empty if it gives none

    @classmethod
    def of(cls, hierarchy: Hierarchy, sizes: np.ndarray) -> Self:
        """Of a hierarchy that is kept whole, and is all that the model's confidence rests on."""
        inner, trust = np.zeros(len(sizes), np.float32), np.ones(len(sizes), np.float32)
        return cls(hierarchy.first, hierarchy.second, hierarchy.levels, sizes, inner, trust)

    @property
    def hierarchy(self) -> Hierarchy:
        """Without pixels."""
        return Hierarchy(self.first[:0], len(self.sizes) - 1, self.first, self.second, self.levels)

    def with_confidence(self, leaves: np.ndarray, sizes: np.ndarray, rated: np.ndarray) -> Self:
        """From each tile's pieces of the leaves, and the confidence that the tile gave them.

        A segment takes that of its largest piece, whose tile is likeliest to have seen it whole.
        """
        segments, order = self.hierarchy.segments(), np.argsort(-sizes, kind="stable")
        largest = order[np.unique(segments[leaves[order]], return_index=True)[1]]
        trust = np.r_[0, rated[largest[1:]] / self._stability(segments)]
        return self._replace(trust=trust.astype(np.float32)[segments])

    def confidence(self, segments: np.ndarray) -> np.ndarray | None:
        """At level 1/2 it is the tiles' own. Other cuts scale that by their segments' stability."""
        if not len(self.trust):
            return None
        sums, sizes = (np.bincount(segments, x)[1:] for x in (self.trust * self.sizes, self.sizes))
        return (sums / sizes * self._stability(segments)).clip(0, 1).astype(np.float32)

    def _stability(self, segments: np.ndarray) -> np.ndarray:
        """The chance that each segment should be neither split nor merged."""
        split, apart = nearest_levels(segments, self.first, self.second, self.levels)
        np.maximum.at(split, segments, self.inner)
        return ((1 - split) * apart)[1:]
