"""Nested segmentations, stored as the order in which their finest regions merge."""

from typing import NamedTuple

import numpy as np

from .partition import join_pairs, relabel


class Hierarchy(NamedTuple):
    """Merge k joins the regions that hold leaves `first[k]` and `second[k]`, at `levels[k]`."""

    leaves: np.ndarray  # int32 labels 1..n_leaves in scan order; 0 belongs to no segment
    n_leaves: int
    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray  # float32 within [0, 1], never falling

    def merges_at(self, level: float) -> int:
        return int(np.searchsorted(self.levels, np.float32(level), side="right"))

    def merges_for(self, n_segments: int) -> int:
        fewest = self.n_leaves - len(self.levels)
        if not fewest <= n_segments <= self.n_leaves:
            raise ValueError(
                f"n_segments must be from {fewest:,} (the number of separate pieces) to "
                f"{self.n_leaves:,} (the number of finest regions), not {n_segments:,}"
            )
        return self.n_leaves - n_segments

    def labels_after(self, merges: int) -> np.ndarray:
        table = join_pairs(self.n_leaves + 1, self.first[:merges], self.second[:merges])
        labels = np.empty_like(self.leaves)
        relabel(self.leaves.ravel(), table, labels.ravel())
        return labels
