"""What the judge is taught to predict."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from typicalcut.agglomeration.edge_features import N_CUES, PLAIN_CUES


def _pairs_of_pixels(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=1)


def _mixing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The information that is lost, in each row, by adding the counts in `a` to those in `b`."""
    return (xlogy(a + b, a + b) - xlogy(a, a) - xlogy(b, b)).sum(axis=1)


class Objective(NamedTuple):
    """What the judge looks at, and what it predicts.

    Two regions belong together by `kinship` of their overlaps with the people's segments, as a
    share of what it would be if both lay in one segment.
    """

    n_cues: int
    kinship: Callable[[np.ndarray, np.ndarray], np.ndarray]


# The share of pairs of pixels that are in one segment.
FROM_MANY_IMAGES = Objective(N_CUES, _pairs_of_pixels)
# Over one half just when merging lowers the variation of information, so a region that straddles
# a boundary still joins one side. Cues from hidden layers would fit a few images and no others.
FROM_FEW_IMAGES = Objective(PLAIN_CUES, _mixing)
