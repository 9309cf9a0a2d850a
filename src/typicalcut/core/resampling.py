"""Resize (height, width, channels) pictures with separable filters.

uint8 stays uint8, and anything else becomes float32. Area averaging gives the very pixels of
OpenCV's INTER_AREA, on which stored photo models were trained.

References
----------
Keys, "Cubic convolution interpolation for digital image processing", IEEE Trans. ASSP, 1981.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, load, repeated, store
from typicalcut._numba.threads import run_all, spans

Box = tuple[slice, ...]
Shape = tuple[int, ...]

_KEYS = -0.75  # the cubic's slope at a distance of one pixel
_PIXELS_PER_THREAD = 100_000


class Taps(NamedTuple):
    """For each output position along one axis, the input positions that it mixes."""

    sources: np.ndarray
    weights: np.ndarray


def resize_area(pixels: np.ndarray, shape: Shape, workers: int = 1) -> np.ndarray:
    """Each output pixel is the mean of the area that it covers."""
    whole = tuple(slice(0, side) for side in shape)
    return shrink_window(pixels, whole, shape, pixels.shape[:2], workers)


def resize_linear(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    return _interpolate(pixels, shape, 1, lambda distance: 1 - distance)


def resize_cubic(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    def keys(x: np.ndarray) -> np.ndarray:
        return (x - 1) * np.where(x < 1, (_KEYS + 2) * x**2 - x - 1, _KEYS * (x - 2) ** 2)

    return _interpolate(pixels, shape, 2, keys)


def resize_nearest(labels: np.ndarray, shape: Shape) -> np.ndarray:
    """Each output pixel takes the value at its centre. Any dtype is kept."""
    sides = zip(labels.shape, shape, strict=False)
    return labels[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides))]


def footprint(box: Box, coarse: Shape, fine: Shape) -> Box:
    """The fine pixels that the coarse ones in `box` cover."""
    return tuple(
        slice(part.start * long // short, -(-part.stop * long // short))
        for part, short, long in zip(box, coarse, fine, strict=True)
    )


def shrink_window(
    pixels: np.ndarray, box: Box, coarse: Shape, fine: Shape, workers: int = 1
) -> np.ndarray:
    """`resize_area(picture, coarse)[box]`, given only the `pixels` of the box's footprint."""
    rows, columns = (_area_taps(*along) for along in zip(box, coarse, fine, strict=True))
    # INTER_AREA rounds ties up when it halves grey, RGB or RGBA, and to even otherwise.
    ties_up = tuple(fine) == (2 * coarse[0], 2 * coarse[1]) and pixels.shape[-1] in (1, 3, 4)
    return _resample(pixels, rows, columns, workers, 0.125 if ties_up else 0.0)


def _area_taps(part: slice, coarse: int, fine: int) -> Taps:
    scale = 1 / (coarse / fine)
    starts = np.arange(part.start, part.stop)[:, None] * scale
    covered = np.floor(starts) + np.arange(math.ceil(scale) + 1)
    overlap = np.minimum(covered + 1, np.minimum(starts + scale, fine))
    overlap -= np.maximum(covered, starts)
    shares = np.where(overlap > 1e-3, overlap, 0) / np.minimum(scale, fine - starts)
    (seen,) = footprint((part,), (coarse,), (fine,))
    used = shares.any(axis=0)
    return Taps(covered.clip(seen.start, seen.stop - 1)[:, used] - seen.start, shares[:, used])


def _interpolate(
    pixels: np.ndarray, shape: Shape, radius: int, weight: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    def taps(old: int, new: int) -> Taps:
        centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
        sources = np.floor(centres) + np.arange(1 - radius, 1 + radius)
        return Taps(sources.clip(0, old - 1), weight(np.abs(sources - centres)))

    return _resample(pixels, taps(len(pixels), shape[0]), taps(pixels.shape[1], shape[1]))


def _resample(
    pixels: np.ndarray, rows: Taps, columns: Taps, workers: int = 1, bias: float = 0.0
) -> np.ndarray:
    height, width, channels = len(rows.sources), len(columns.sources), pixels.shape[-1]
    dtype = np.uint8 if pixels.dtype == np.uint8 else np.float32
    lines = np.ascontiguousarray(pixels, dtype).reshape(len(pixels), -1)
    lines.flags.writeable = False  # so that read-only input needs no kernel of its own
    taps = (
        np.ascontiguousarray(rows.sources, np.int64),
        np.ascontiguousarray(rows.weights, np.float32),
        np.ascontiguousarray(columns.sources * channels, np.int64),
        np.ascontiguousarray(columns.weights, np.float32),
    )
    out = np.empty((height, width * channels), dtype)
    parts = spans(height, min(workers, pixels[..., 0].size // _PIXELS_PER_THREAD))
    run_all(lambda span: _filter(lines, *taps, np.float32(bias), span, out), parts, workers)
    return out.reshape(height, width, channels)


@kernel
def _filter(
    lines: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    bias: float,
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    taps, length = rows.shape[1], out.shape[1]
    # Vectors run up to LANES past the end of a line.
    source, total = np.zeros(lines.shape[1] + LANES, np.float32), np.empty(length, np.float32)
    # A ring of input rows that are already filtered along x.
    ring, held = np.zeros((taps, length + LANES), np.float32), np.full(taps, -1)
    for y in range(span[0], span[1]):
        for x in range(length):
            total[x] = 0
        for tap in range(taps):
            row, weight = rows[y, tap], row_weights[y, tap]
            if weight == 0:
                continue
            filtered = ring[row % taps]
            if held[row % taps] != row:
                held[row % taps], line = row, lines[row]
                for x in range(len(line)):
                    source[x] = line[x]
                _filter_line(source, columns, column_weights, length // len(columns), filtered)
            for x in range(length):
                total[x] += weight * filtered[x]
        target = out[y]
        if out.itemsize == 1:
            for x in range(length):
                target[x] = min(max(np.int32(np.rint(total[x] + bias)), 0), 255)
        else:
            for x in range(length):
                target[x] = total[x]


@helper
def _filter_line(
    source: np.ndarray, columns: np.ndarray, weights: np.ndarray, channels: int, out: np.ndarray
) -> None:
    """A pixel's channels move as one vector. The next pixel overwrites the lanes left over."""
    for x in range(len(columns)):
        first = 0
        while first < channels:
            total = repeated(0)
            for tap in range(columns.shape[1]):
                total = total + load(source, columns[x, tap] + first) * weights[x, tap]
            store(out, x * channels + first, total)
            first += LANES
