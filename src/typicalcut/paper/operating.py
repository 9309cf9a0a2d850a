"""Choose how to cut with learned weights, which the paper leaves to be set by hand.

The most likely α gives calibrated odds for each edge. But one weak edge joins two segments, so at
those odds contours leak. Subtracting a repulsion from every weight seals them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.core.adjacency import connected_pieces
from typicalcut.core.wording import Report
from typicalcut.cuts.typical import typical_cut
from typicalcut.metrics.scoring import compare
from typicalcut.paper.likelihood import MAX_SWEEPS, Q
from typicalcut.paper.samples import Sample

_ORDERED_COUPLING = 1.5
_GAPS = 2.0 ** (-np.arange(-1, 13) / 3)
_AS_GOOD = 0.005
_SPECK_AREA = 0.005
_MAX_SPECK_SHARE = 1 / 300


class Operating(NamedTuple):
    """Cut the weights W - repulsion at this temperature."""

    repulsion: float
    temperature: float
    min_size: int


def shifted(alpha: np.ndarray, repulsion: float) -> np.ndarray:
    """α with the repulsion taken from the weight of the constant, the first basis function."""
    return np.append(alpha[0] - repulsion, alpha[1:])


def choose_operating(
    samples: Sequence[Sample], alpha: np.ndarray, workers: int, report: Report
) -> tuple[Operating, float]:
    """The setting in the middle of those that cover the labels best, and its covering."""
    truths = run_all(lambda sample: [*map(_pieces, _labellings(sample))], samples, workers)
    min_size = _speck_size([labels for people in truths for labels in people])
    inside, across = _typical_weights(samples, alpha)
    # Weights inside regions stay as they are, and the contrast with them grows.
    coupling = max(inside, _ORDERED_COUPLING)
    gaps = (max(inside - across, 1e-3) * _GAPS).tolist()
    settings = [Operating(inside - gap, gap / coupling, min_size) for gap in gaps]
    areas = [np.mean([np.count_nonzero(labels) for labels in people]) for people in truths]

    def covering(job: tuple[Operating, int]) -> float:
        setting, at = job
        result = typical_cut(
            samples[at].graph(shifted(alpha, setting.repulsion)),
            temperature=setting.temperature,
            q=Q,
            max_iterations=MAX_SWEEPS,
            min_size=min_size,
            workers=max(1, workers // len(samples)),
        )
        return compare(result.labels, truths[at], ignore=0).covering

    scores = []
    for number, setting in enumerate(settings, 1):
        report(f"choosing the temperature: {number} of {len(settings)}")
        jobs = [(setting, at) for at in range(len(samples))]
        scores.append(float(np.average(run_all(covering, jobs, workers), weights=areas)))
    good = np.flatnonzero(np.array(scores) >= max(scores) - _AS_GOOD)
    best = good[len(good) // 2]
    return settings[best], scores[best]


def _labellings(sample: Sample) -> list[np.ndarray]:
    return [labels for labels in sample.labellings if labels.max() >= 0]


def _typical_weights(samples: Sequence[Sample], alpha: np.ndarray) -> tuple[float, float]:
    """The weight of an ordinary edge that people kept, and of a very clear one that they cut."""
    weights = [(sample, sample.weights(alpha) / _nearness(sample)) for sample in samples]
    kept = np.concatenate([planes[sample.kept > 0] for sample, planes in weights])
    cut = np.concatenate([planes[sample.cut > 0] for sample, planes in weights])
    return float(np.median(kept)), float(np.quantile(cut, 0.02))


def _nearness(sample: Sample) -> np.ndarray:
    """The constant basis function, which is below 1 along an axis of wide spacing."""
    return np.where(sample.basis[0] > 0, sample.basis[0], 1)


def _pieces(labels: np.ndarray) -> np.ndarray:
    """Each connected piece of a label numbered from 1, since a cut can join nothing else.

    Unlabelled pixels are 0, but may connect the label that is nearest to them.
    """
    known = labels >= 0
    if not known.all():
        from scipy.ndimage import distance_transform_edt

        labels = labels[
            *distance_transform_edt(~known, return_distances=False, return_indices=True)
        ]
    return connected_pieces(labels)[0] * known


def _speck_size(truths: Sequence[np.ndarray]) -> int:
    """Half the size of the smallest pieces that hold a share of the area worth finding."""
    sizes = np.sort(np.concatenate([np.bincount(labels.ravel())[1:] for labels in truths]))
    small = sizes[np.searchsorted(np.cumsum(sizes), _SPECK_AREA * sizes.sum())]
    largest = max(labels.size for labels in truths)
    return max(1, int(min(small / 2, largest * _MAX_SPECK_SHARE)))
