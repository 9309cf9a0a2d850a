"""Boundary precision and recall against several annotators, as in the BSDS benchmark.

References
----------
Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image segmentation", IEEE
TPAMI, 2011.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typicalcut.core.runs import Runs
from typicalcut.metrics.matching import Matcher, Points
from typicalcut.metrics.outlines import outline
from typicalcut.metrics.scores import Tally

TOLERANCE_PER_DIAGONAL = 0.0075  # as in the BSDS benchmark


class _Gaps(NamedTuple):
    """Unlabelled pixels. Some people leave a strip of them along every boundary."""

    nearest_labelled: tuple[np.ndarray, ...]
    near_labelled: np.ndarray


class TrueBoundaries:
    """One image's true boundaries, ready for any number of results."""

    def __init__(self, people: Sequence[Runs], ignore: int | None, tolerance: float | None) -> None:
        shape = tuple(length for length in people[0].shape if length > 1) or (1,)
        radius = TOLERANCE_PER_DIAGONAL * math.hypot(*shape) if tolerance is None else tolerance
        self._matcher = Matcher(shape, radius)
        self._people = []
        labelled_by_none = np.ones(shape, bool)
        for person in people:
            labels = _squeezed(person)
            unlabelled = labels == person.segment_of(ignore)
            self._people.append(self._points(labels, _find_gaps(unlabelled, radius)))
            labelled_by_none &= unlabelled
        self._gaps = _find_gaps(labelled_by_none, radius)

    def tally(self, result: Runs) -> Tally:
        found = self._points(_squeezed(result), self._gaps)
        matched = np.array([self._matcher.match(person, found) for person in self._people])
        n_true = sum(len(person.positions) for person in self._people)
        # A found pixel is right if anyone drew it, and everyone's pixels are to be found.
        counts = matched.any(axis=0).sum(), len(found.positions), matched.sum(), n_true
        return {"boundary_f": np.array(counts, float)}

    def _points(self, labels: np.ndarray, gaps: _Gaps | None) -> Points:
        if gaps is None:
            return self._matcher.points(outline(labels))
        return self._matcher.points(outline(labels[gaps.nearest_labelled]) & gaps.near_labelled)


def _find_gaps(unlabelled: np.ndarray, radius: float) -> _Gaps | None:
    if not unlabelled.any():
        return None
    from scipy.ndimage import distance_transform_edt  # slow to import

    distances, nearest = distance_transform_edt(unlabelled, return_indices=True)
    return _Gaps(tuple(nearest), distances <= max(radius, 1))


def _squeezed(runs: Runs) -> np.ndarray:
    """Each pixel's segment number, without the axes of length 1."""
    return np.atleast_1d(runs.painted().squeeze())
