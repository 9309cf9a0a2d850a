"""Pixels that say nothing about the specimen: fill, no-data values and saturated debris."""

from typing import NamedTuple

import numpy as np

from typicalcut.core.adjacency import connected_pieces
from typicalcut.core.labels import label_sizes
from typicalcut.preprocessing.sampling import Sample

_HARMLESS = 0.001  # a share of pixels that no exposure notices
_MOST_DEBRIS = 0.05
_CONTRAST = 8  # A picture of something spans this many times its noise.
_CHORD = 12  # steps of the grid, over which a circle bends by more than one
_OCTAVES = 12
_LARGE_FILL = 4096  # pixels


def without_outliers(sample: Sample) -> tuple[Sample, "NoData | None"]:
    """The sample of the specimen alone, and how to find the pixels that hold no data."""
    marks, margin, specks = _no_data_value(sample), None, set()
    if marks is None:
        margin = _margin_value(sample)
    if (fill := margin if marks is None else marks) is not None:
        sample = _kept(sample, ~(_equal(sample.pixels, fill) | _equal(sample.before, fill)))
    whole = sample
    for channel, (values, before) in enumerate(zip(whole.pixels.T, whole.before.T, strict=True)):
        if debris := _debris(values, before):
            sample = _kept(sample, sample.pixels[:, channel] < debris[0])
            specks |= {float(values.max())} if debris[1] else set()
    values = (*sorted(specks), *([] if marks is None else [marks]))
    return sample, NoData(values, margin) if values or margin is not None else None


class NoData(NamedTuple):
    values: tuple[float, ...]  # wherever every channel has one of these
    margin: float | None

    def mask(self, pixels: np.ndarray) -> np.ndarray:
        """True where there is data."""
        masks = [~_equal(pixels, value) for value in self.values]
        masks += [] if self.margin is None else [_within_margin(pixels, self.margin)]
        return np.logical_and.reduce(masks)


def _within_margin(pixels: np.ndarray, fill: float) -> np.ndarray:
    """A natural pixel may equal a margin's value, so only whole margins and holes count."""
    equal = _equal(pixels, fill)
    pieces, count = connected_pieces(equal.view(np.uint8), equal)
    is_fill = label_sizes(pieces.ravel(), count) >= _LARGE_FILL
    for axis in range(pieces.ndim):
        is_fill[pieces.take([0, -1], axis)] = True
    is_fill[0] = False
    return ~is_fill[pieces]


def _equal(pixels: np.ndarray, value: float) -> np.ndarray:
    return np.logical_and.reduce([plane == value for plane in np.moveaxis(pixels, -1, 0)])


def _kept(sample: Sample, keep: np.ndarray) -> Sample:
    if not keep.any():
        return sample
    pixels = sample.pixels[keep]
    return Sample(pixels, sample.before[keep], pixels, sample.grid)


def _noise(values: np.ndarray, before: np.ndarray) -> float:
    """The step between neighbours that three quarters stay within. It is 0 in a drawing."""
    steps = np.abs(values.astype(np.float64) - before).ravel()
    return float(np.partition(steps, rank := 3 * len(steps) // 4)[rank]) if len(steps) else 0.0


def _no_data_value(sample: Sample) -> float | None:
    """A negative value, such as -9999, that lies far below all the others."""
    lowest = float(sample.pixels.min())
    if lowest >= 0:
        return None
    is_other = sample.pixels > lowest
    others = sample.pixels[is_other]
    if not len(others):
        return None
    low, high = float(others.min()), float(others.max())
    is_far = 0 < high - low < low - lowest and abs(low) < -lowest / 2
    return lowest if is_far and _noise(others, sample.before[is_other]) > 0 else None


def _margin_value(sample: Sample) -> float | None:
    """The darkest or brightest value, if it frames a picture as registration and stitching do."""
    grid = sample.grid
    for value in (float(grid.min()), float(grid.max())):
        flat = _equal(sample.pixels, value) & _equal(sample.before, value)
        if _HARMLESS < flat.mean() < 1 and _noise(sample.pixels[~flat], sample.before[~flat]) > 0:
            # Objects on a clipped background would be many pieces, or one round one.
            inside = _within_margin(grid, value)
            pieces, count = connected_pieces(inside.view(np.uint8), inside)
            largest = label_sizes(pieces.ravel(), count)[1:].max(initial=0)
            is_one = 0.99 * np.count_nonzero(inside) < largest < inside.size
            slices = inside.reshape(-1, *inside.shape[-2:])
            if is_one and all(_is_frame(plane) for plane in slices if plane.any()):
                return value
    return None


def _is_frame(inside: np.ndarray) -> bool:
    """Whether this is a rectangle, or like a turned one has straight sides and spans the image."""
    spans = [np.flatnonzero(inside.any(axis)) for axis in (1, 0)]
    box = inside[spans[0][0] : spans[0][-1] + 1, spans[1][0] : spans[1][-1] + 1]
    if box.all():
        return True
    bends = []
    for side in (box, box[:, ::-1], box.T, box.T[:, ::-1]):
        depths = side.argmax(axis=1)
        before, here, after = depths[: -2 * _CHORD], depths[_CHORD:-_CHORD], depths[2 * _CHORD :]
        bends += np.abs(before - 2 * here + after)[here > 0].tolist()
    return box.size >= 0.7 * inside.size and 2 * sum(bend <= 1 for bend in bends) >= len(bends)


def _debris(values: np.ndarray, before: np.ndarray) -> tuple[float, bool] | None:
    """Where saturated specks stand far above a picture of something else: a value between the two,
    and whether the specks end sharply, as nothing does that has come through a lens."""
    top = float(values.max())
    saturated = np.count_nonzero(values == top)
    if not _HARMLESS * len(values) < saturated <= _MOST_DEBRIS * len(values):
        return None
    ordered, noise = np.sort(values), _noise(values, before)
    low = float(ordered[len(values) // 100])
    limits = low + (top - low) / 2.0 ** np.arange(_OCTAVES)
    below = np.searchsorted(ordered, limits)
    # Blurred rims put a few pixels into each octave below the top, and objects put far more.
    counts, octave = -np.diff(below), 0
    while octave < len(counts) and counts[octave] <= min(3 * counts[0] + 2, saturated / 2):
        if (
            not ordered[max(below[octave + 1] - 1 - len(values) // 500, 0)] - low
            > _CONTRAST * noise
        ):
            break
        octave += 1
    return (float(limits[octave]), 20 * counts[0] < saturated) if octave and noise else None
