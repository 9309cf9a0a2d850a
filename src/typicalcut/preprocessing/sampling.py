"""The few pixels from which everything that depends on a whole image's values is measured."""

import math
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image

_SAMPLE = 1 << 14
_GRID_SIDE = 96
_GRID_SLICES = 12


class Sample(NamedTuple):
    """The first three have a pixel in each row, and none that is masked."""

    pixels: np.ndarray  # those at `sample_positions`
    before: np.ndarray  # the one before each
    bounding: np.ndarray  # any that include each channel's lowest and highest value
    grid: np.ndarray  # those at `grid_positions`, as a small picture

    @staticmethod
    def of(picture: Image) -> "Sample":
        rows = picture.pixels.reshape(-1, picture.pixels.shape[-1])
        kept = rows
        if picture.mask is not None and picture.mask.any():
            kept = rows.compress(picture.mask.ravel(), axis=0)
        positions = sample_positions(len(kept))
        pixels, before = kept.take(positions, axis=0), kept.take(positions - 1, axis=0)
        return Sample(pixels, before, kept, rows.take(grid_positions(picture.shape), axis=0))


def sample_positions(size: int) -> np.ndarray:
    """Up to _SAMPLE flat positions, evenly spread and in step with no row length."""
    if size <= _SAMPLE:
        return np.arange(size)
    golden = np.arange(_SAMPLE, dtype=np.uint64) * np.uint64(0x9E3779B9) & np.uint64(0xFFFFFFFF)
    return (golden * np.uint64(size) >> np.uint64(32)).astype(np.intp)


def grid_positions(shape: tuple[int, ...]) -> np.ndarray:
    """The flat positions of a coarse grid that reaches every edge, in the grid's shape."""
    counts = np.minimum(shape, (_GRID_SLICES, _GRID_SIDE, _GRID_SIDE)[-len(shape) :])
    lines = [
        np.arange(count) * (length - 1) // max(count - 1, 1) * math.prod(shape[axis + 1 :])
        for axis, (length, count) in enumerate(zip(shape, counts, strict=True))
    ]
    return np.asarray(sum(np.ix_(*lines)))
