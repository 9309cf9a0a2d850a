"""Measuring every segment of a label image."""

import numpy as np

from typicalcut.core.runs import Runs


def segment_means(image: np.ndarray, runs: Runs) -> np.ndarray:
    """Return the mean of each channel in each segment, of shape (segments, channels)."""
    channels, starts = image.reshape(np.prod(runs.shape), -1).T, runs.starts()
    with np.errstate(invalid="ignore"):  # masked pixels may hold anything
        sums = [np.add.reduceat(channel, starts, dtype=np.float64) for channel in channels]
    totals = np.stack([np.bincount(runs.segments, run_sums) for run_sums in sums], axis=-1)
    return totals / runs.areas()[:, None]


def measure_segments(
    image: np.ndarray, labels: np.ndarray, confidence: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Return named columns with a row for each label but 0.

    The columns are `label`, `area`, then `centroid_`, `min_` and `max_` (inclusive) for each
    of z, y and x, then `mean`, or `mean_0`, `mean_1`, ... for an image with channels.
    The last is `confidence`, if that is given with entry k - 1 for label k.
    """
    runs = Runs.of(labels)
    areas = runs.areas()
    firsts = np.unravel_index(runs.starts(), labels.shape)
    lasts = (*firsts[:-1], firsts[-1] + runs.lengths - 1)

    centroids, minima, maxima = {}, {}, {}
    for axis, first, last in zip("zyx"[-labels.ndim :], firsts, lasts, strict=True):
        moments = np.bincount(runs.segments, (first + last) / 2 * runs.lengths)
        centroids[f"centroid_{axis}"] = moments / areas
        minima[f"min_{axis}"] = lowest = np.full(len(runs.values), labels.size)
        maxima[f"max_{axis}"] = highest = np.zeros(len(runs.values), np.intp)
        np.minimum.at(lowest, runs.segments, first)
        np.maximum.at(highest, runs.segments, last)

    table = {"label": runs.values, "area": areas, **centroids, **minima, **maxima}
    for channel, means in enumerate(segment_means(image, runs).T):
        table["mean" if image.ndim == labels.ndim else f"mean_{channel}"] = means
    table = {name: column[runs.values != 0] for name, column in table.items()}
    if confidence is not None:
        table["confidence"] = confidence[table["label"] - 1].astype(np.float64).round(4)
    return table
