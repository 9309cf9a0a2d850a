"""Shrink one window of a picture to the very pixels that OpenCV gives for the whole of it."""

import math

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.preprocessing.pyramid import shrunk

Box = tuple[slice, ...]
Shape = tuple[int, ...]


def footprint(box: Box, coarse: Shape, fine: Shape) -> Box:
    """The fine pixels that the coarse ones in `box` cover."""
    return tuple(
        slice(part.start * long // short, -(-part.stop * long // short))
        for part, short, long in zip(box, coarse, fine, strict=True)
    )


def shrink_window(pixels: np.ndarray, box: Box, coarse: Shape, fine: Shape) -> np.ndarray:
    """The coarse pixels in `box`, given the fine `pixels` of its footprint."""
    shape = tuple(part.stop - part.start for part in box)
    if not any(long % short for short, long in zip(coarse, fine, strict=True)):
        return shrunk(pixels, [shape])[1]  # OpenCV rounds these in another way.
    rows, columns = (_shares(*along) for along in zip(box, coarse, fine, strict=True))
    out = np.empty((*shape, pixels.shape[-1]), np.uint8)
    _average(np.ascontiguousarray(pixels), *rows, *columns, out)
    return out


def _shares(part: slice, coarse: int, fine: int) -> tuple[np.ndarray, np.ndarray]:
    """For each coarse position, the fine ones that it covers and its share of each."""
    scale = 1 / (coarse / fine)
    starts = np.arange(part.start, part.stop)[:, None] * scale
    covered = np.floor(starts) + np.arange(math.ceil(scale) + 1)
    overlap = np.minimum(covered + 1, np.minimum(starts + scale, fine)) - np.maximum(
        covered, starts
    )
    shares = np.where(overlap > 1e-3, overlap, 0) / np.minimum(scale, fine - starts)
    (seen,) = footprint((part,), (coarse,), (fine,))
    sources = covered.clip(seen.start, seen.stop - 1) - seen.start
    return sources.astype(np.uint32), shares.astype(np.float32)


@kernel
def _average(
    pixels: np.ndarray,
    rows: np.ndarray,
    row_shares: np.ndarray,
    columns: np.ndarray,
    column_shares: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width, channels = out.shape
    line, total = np.empty((width, channels), np.float32), np.empty((width, channels), np.float32)
    loaded = np.int64(-1)
    for y in range(height):
        total[:] = 0
        for tap in range(rows.shape[1]):
            if row_shares[y, tap] == 0:
                continue
            if rows[y, tap] != loaded:
                loaded = np.int64(rows[y, tap])
                source = pixels[loaded]
                for x in range(width):
                    for channel in range(channels):
                        value = np.float32(0)
                        for k in range(columns.shape[1]):
                            value += (
                                np.float32(source[columns[x, k], channel]) * column_shares[x, k]
                            )
                        line[x, channel] = value
            for x in range(width):
                for channel in range(channels):
                    total[x, channel] += row_shares[y, tap] * line[x, channel]
        for x in range(width):
            for channel in range(channels):
                out[y, x, channel] = min(np.rint(total[x, channel]), 255)
