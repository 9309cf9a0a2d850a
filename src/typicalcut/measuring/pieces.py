"""Measuring objects that no window holds whole, from their pieces in several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image, chosen_pixels
from typicalcut.core.lazy import Box
from typicalcut.measuring.columns import Figures
from typicalcut.measuring.hulls import convex_areas, hull_corners
from typicalcut.measuring.objects import STATISTICS, Moments, Objects, intensities
from typicalcut.measuring.outlines import outline_counts

REACH = 2  # A pixel's share of an outline depends on those this far away.


class Piece(NamedTuple):
    moments: Moments  # each field without its axis of objects
    outline: np.ndarray
    corners: np.ndarray  # (z, y, x) of the pixels that may be corners of its hull
    intensities: np.ndarray
    counts: np.ndarray  # in each channel, of the pixels that have a value


def measure_pieces(
    labels: np.ndarray, image: Image, core: Box, origin: Sequence[int]
) -> dict[int, Piece]:
    """Each label's piece within `core`, in a window that shows `REACH` more on every side."""
    own = np.zeros_like(labels)
    own[core] = labels[core]
    objects = Objects.of(own, 1)._replace(volume=Objects.of(labels, 1).volume)
    pixels, start = chosen_pixels(image, None), np.array((0, *origin)[-3:], np.int32)
    moments, outlines = Moments.of(objects, tuple(origin)), outline_counts(objects, labels.ndim)
    found = intensities(objects, pixels, image.mask)
    counts = intensities(objects, (~np.isnan(pixels)).view(np.uint8), image.mask)
    return {
        label: Piece(
            Moments(*(field[k] for field in moments)),
            outlines[k],
            hull_corners(objects.runs[objects.bounds[k] : objects.bounds[k + 1]]) + start,
            found[k],
            np.nan_to_num(counts[k, :, STATISTICS.index("sum")]),
        )
        for k, label in enumerate(objects.values.tolist())
    }


def pooled(values: np.ndarray, objects: Sequence[Sequence[Piece]]) -> Figures:
    """The figures of the labels `values`, from all the pieces of each."""
    moments = [_pooled_moments([piece.moments for piece in pieces]) for pieces in objects]
    return Figures(
        values,
        Moments(*map(np.array, zip(*moments, strict=True))),
        np.array([sum(piece.outline for piece in pieces) for pieces in objects]),
        np.array([_pooled_hull(pieces) for pieces in objects]),
        np.array([_pooled_intensities(pieces) for pieces in objects]),
    )


def _pooled_moments(pieces: Sequence[Moments]) -> Moments:
    areas, lowest, highest, centroids, covariances = map(np.array, zip(*pieces, strict=True))
    centroid = np.average(centroids, 0, areas)
    shifts = centroids - centroid
    covariance = np.average(covariances + shifts[:, :, None] * shifts[:, None, :], 0, areas)
    return Moments(areas.sum(), lowest.min(axis=0), highest.max(axis=0), centroid, covariance)


def _pooled_hull(pieces: Sequence[Piece]) -> float:
    """That of an object that has, in each row, one run between its outermost corners."""
    points = np.unique(np.concatenate([piece.corners for piece in pieces]), axis=0)
    firsts = np.unique(points[:, :2], axis=0, return_index=True)[1]
    runs = np.column_stack([points[firsts], np.maximum.reduceat(points[:, 2], firsts)])
    hull = Objects(np.ones(1), runs, np.array([0, len(runs)]), np.empty((0, 0, 0), np.int32), 1)
    return float(convex_areas(hull, len(pieces[0].moments.lowest))[0])


def _pooled_intensities(pieces: Sequence[Piece]) -> np.ndarray:
    counts = np.array([piece.counts for piece in pieces])
    found = np.array([piece.intensities for piece in pieces])  # NaN where the count is 0
    means, sums, lowest, highest, deviations = np.moveaxis(found, -1, 0)
    count = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    total = np.where(count > 0, np.nansum(sums, axis=0), np.nan)
    squares = np.nansum(counts * (deviations**2 + (means - total / count) ** 2), axis=0)
    ends = np.fmin.reduce(lowest), np.fmax.reduce(highest)
    return np.stack([total / count, total, *ends, np.sqrt(squares / count)], axis=-1)
