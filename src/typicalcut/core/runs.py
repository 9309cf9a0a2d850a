"""Label images as runs of equal values.

There are far fewer runs than pixels, so sums, paints and overlaps are quick however many labels
there are and however large their values.
"""

from typing import NamedTuple, Self

import numpy as np


class Runs(NamedTuple):
    """In scan order, run k has `lengths[k]` pixels of the label `values[segments[k]]`."""

    shape: tuple[int, ...]
    lengths: np.ndarray
    segments: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        """The `values` rise, and no run goes past the end of its row."""
        is_last = np.empty(labels.shape, bool)
        is_last[..., -1] = True
        np.not_equal(labels[..., :-1], labels[..., 1:], out=is_last[..., :-1])
        ends = np.flatnonzero(is_last)
        values, segments = _distinct(labels.ravel()[ends])
        lengths = np.empty(len(ends), np.int32)
        lengths[0] = ends[0] + 1
        np.subtract(ends[1:], ends[:-1], out=lengths[1:], casting="unsafe")
        return cls(labels.shape, lengths, segments.astype(np.int32, copy=False), values)

    def starts(self) -> np.ndarray:
        """The flat position of each run's first pixel."""
        return self.lengths.cumsum(dtype=np.intp) - self.lengths

    def areas(self) -> np.ndarray:
        return np.bincount(self.segments, self.lengths).astype(np.int64)

    def means(self, image: np.ndarray) -> np.ndarray:
        """The mean of each channel in each segment, of shape (segments, channels)."""
        channels, starts = image.reshape(np.prod(self.shape), -1).T, self.starts()
        sums = [np.add.reduceat(channel, starts, dtype=np.float64) for channel in channels]
        totals = np.stack([np.bincount(self.segments, run_sums) for run_sums in sums], axis=-1)
        return totals / self.areas()[:, None]

    def segment_of(self, value: int | None) -> int:
        """The number of the segment that has this label, or -1."""
        if value is None or not (found := self.values == value).any():
            return -1
        return int(found.argmax())

    def painted(self, colors: np.ndarray | None = None) -> np.ndarray:
        """Each segment filled with its row of `colors`, or else with its number."""
        fills = self.segments if colors is None else colors[self.segments]
        return fills.repeat(self.lengths, axis=0).reshape(*self.shape, *fills.shape[1:])


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse. Ordinary labels need no sorting."""
    if values.dtype.kind not in "iu" or values.min() < 0 or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)
    seen = np.zeros(int(values.max()) + 1, bool)
    seen[values] = True
    return np.flatnonzero(seen).astype(values.dtype), (seen.cumsum(dtype=np.int32) - 1)[values]
