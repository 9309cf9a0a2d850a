"""Which segments of a result are right, where some pixels may be unlabelled."""

from typing import NamedTuple

import numpy as np


class Matches(NamedTuple):
    """The first two have an entry for each segment, from 1."""

    right: np.ndarray  # whether it has an IoU over ½ with a true object, on the labelled pixels
    counts: np.ndarray  # whether it is right, or lies mostly on labelled pixels
    n_true: int

    def f1_terms(self) -> np.ndarray:
        """The numerator and denominator of F1, which add up over images."""
        return np.array([2 * self.right.sum(), self.counts.sum() + self.n_true])


class Overlaps:
    """Of superpixels with the truth, so that any cut of their hierarchy is matched quickly."""

    def __init__(self, leaves: np.ndarray, truth: np.ndarray) -> None:
        """In `truth`, 0 is the background and -1 is unlabelled."""
        width = int(truth.max()) + 2
        keys, self._sizes = np.unique(
            leaves.astype(np.int64) * width + truth + 1, return_counts=True
        )
        self._leaves, self._objects = keys // width, keys % width - 1

    def matches(self, segments: np.ndarray) -> Matches:
        """`segments` has the segment of each superpixel."""
        count, found, known = int(segments.max()) + 1, segments[self._leaves], self._objects >= 0
        whole = np.bincount(found, self._sizes, count)
        found, true, sizes = found[known], self._objects[known], self._sizes[known]
        ours, theirs = np.bincount(found, sizes, count), np.bincount(true, sizes, 1)
        keys, pairs = np.unique(found.astype(np.int64) * len(theirs) + true, return_inverse=True)
        both, (a, b) = np.bincount(pairs, sizes), np.divmod(keys, len(theirs))
        right = np.zeros(count, bool)
        right[a[(3 * both > ours[a] + theirs[b]) & (b > 0)]] = True
        return Matches(
            right[1:], (right | (2 * ours >= whole))[1:], int(np.count_nonzero(theirs[1:]))
        )
