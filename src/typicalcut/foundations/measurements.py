"""Measuring every segment of a label image."""

import numpy as np


class Runs:
    """A label image as stretches of one label along its rows.

    There are far fewer runs than pixels, so per-segment sums and paints are quick
    however many labels there are and however large their values.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.shape = labels.shape
        begins = np.ones(labels.shape, bool)
        np.not_equal(labels[..., 1:], labels[..., :-1], out=begins[..., 1:])
        self.starts = np.flatnonzero(begins)
        self.lengths = np.diff(self.starts, append=labels.size)
        # `segment` is each run's index into the sorted `labels`.
        self.labels, self.segment = np.unique(labels.ravel()[self.starts], return_inverse=True)
        self.areas = np.bincount(self.segment, self.lengths).astype(np.int64)

    def means(self, image: np.ndarray) -> np.ndarray:
        """Return the mean of each channel in each segment, of shape (segments, channels)."""
        channels = image.reshape(np.prod(self.shape), -1).T
        with np.errstate(invalid="ignore"):  # masked pixels may hold anything
            sums = [np.add.reduceat(channel, self.starts, dtype=np.float64) for channel in channels]
        totals = np.stack([np.bincount(self.segment, run_sums) for run_sums in sums], axis=-1)
        return totals / self.areas[:, None]

    def paint(self, colors: np.ndarray) -> np.ndarray:
        """Fill each segment with its row of `colors`."""
        return np.repeat(colors[self.segment], self.lengths, axis=0).reshape(*self.shape, -1)


def measure_segments(
    image: np.ndarray, labels: np.ndarray, confidence: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Return named columns with a row for each label but 0.

    The columns are `label`, `area`, then `centroid_`, `min_` and `max_` (inclusive) for each
    of z, y and x, then `mean`, or `mean_0`, `mean_1`, ... for an image with channels.
    The last is `confidence`, if that is given with entry k - 1 for label k.
    """
    runs = Runs(labels)
    firsts = np.unravel_index(runs.starts, labels.shape)
    lasts = (*firsts[:-1], firsts[-1] + runs.lengths - 1)

    centroids, minima, maxima = {}, {}, {}
    for axis, first, last in zip("zyx"[-labels.ndim :], firsts, lasts, strict=True):
        moments = np.bincount(runs.segment, (first + last) / 2 * runs.lengths)
        centroids[f"centroid_{axis}"] = moments / runs.areas
        minima[f"min_{axis}"] = lowest = np.full(len(runs.labels), labels.size)
        maxima[f"max_{axis}"] = highest = np.zeros(len(runs.labels), np.intp)
        np.minimum.at(lowest, runs.segment, first)
        np.maximum.at(highest, runs.segment, last)

    table = {"label": runs.labels, "area": runs.areas, **centroids, **minima, **maxima}
    for channel, means in enumerate(runs.means(image).T):
        table["mean" if image.ndim == labels.ndim else f"mean_{channel}"] = means
    table = {name: column[runs.labels != 0] for name, column in table.items()}
    if confidence is not None:
        table["confidence"] = confidence[table["label"] - 1].astype(np.float64).round(4)
    return table
