"""What a hierarchy of regions says about each edge and each segment."""

from functools import cached_property

import numpy as np

from typicalcut.core.edges import axis_offsets, edges_present, ends
from typicalcut.core.graph import Graph, GridGraph
from typicalcut.core.hierarchy import Hierarchy, nearest_levels
from typicalcut.core.labels import label_sizes, label_table
from typicalcut.core.result import Evidence


class RegionEvidence(Evidence):
    """`objects`, where there is a background, sums each leaf's probabilities of an object."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        objects: np.ndarray | None = None,
        mask: np.ndarray | None = None,
    ) -> None:
        self._hierarchy, self._objects, self.mask = hierarchy, objects, mask

    @cached_property
    def background(self) -> np.ndarray | None:
        empty = self._hierarchy.leaves == 0
        if self.mask is not None:
            empty &= self.mask
        return empty if empty.any() else None

    @property
    def hierarchy(self) -> Hierarchy:
        return self._hierarchy

    @cached_property
    def correlations(self) -> Graph:
        """Between two pixels, p(i, j) is one less the level at which their regions join."""
        leaves = self._hierarchy.leaves
        offsets, mask = axis_offsets(leaves.ndim), None if leaves.all() else leaves > 0
        planes = edges_present(leaves.shape, offsets, mask).astype(np.float32)
        for plane, offset in zip(planes, offsets, strict=True):
            here, there = ends(leaves.shape, offset)
            apart = leaves[here] != leaves[there]
            a, b = leaves[here][apart], leaves[there][apart]
            plane[here][apart] = 1 - self._hierarchy.joining_levels(a, b)
        return GridGraph(planes, offsets, mask)

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        """The chance that a segment should be neither split nor merged, and is an object."""
        leaves, n_leaves, first, second, levels = self._hierarchy
        segment = label_table(leaves.ravel(), labels.ravel(), n_leaves)
        split, apart = nearest_levels(segment, first, second, levels)
        sure = ((1 - split) * apart)[1:]
        if self._objects is not None:
            sums = np.bincount(segment, self._objects)[1:]
            areas = np.bincount(segment, label_sizes(leaves.ravel(), n_leaves))[1:]
            # Every pixel that is kept has odds above even.
            sure *= (2 * sums / areas - 1).clip(0, 1)
        return sure
