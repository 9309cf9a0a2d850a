"""Bring pictures of any depth and exposure to the same 8-bit footing."""

import math

import numpy as np

from ..foundations.compiling import kernel
from ..foundations.pixels import Picture

_SAMPLE = 1 << 14
_OUTLIERS = 0.001


def sample_positions(size: int) -> np.ndarray:
    """Up to _SAMPLE flat positions, evenly spread and in step with no row length."""
    if size <= _SAMPLE:
        return np.arange(size)
    golden = np.arange(_SAMPLE, dtype=np.uint64) * np.uint64(0x9E3779B9) & np.uint64(0xFFFFFFFF)
    return (golden * np.uint64(size) >> np.uint64(32)).astype(np.intp)


def well_exposed(picture: Picture) -> Picture:
    """`picture` as uint8, with its contrast stretched if it uses under half of the range."""
    pixels, mask = picture
    values = pixels.reshape(-1, pixels.shape[-1]) if mask is None else pixels[mask]
    if values.size == 0:
        return Picture(np.zeros(pixels.shape, np.uint8), mask)
    sample = np.sort(values.take(sample_positions(len(values)), axis=0), axis=None, kind="stable")
    spare = int(sample.size * _OUTLIERS)
    low, high = float(sample[spare]), float(sample[-1 - spare])
    if low == high:  # Whatever there is to see is small.
        low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 255.5 and (high - low >= 128 or low == high):
        if pixels.dtype == np.uint8:
            return picture
        low, high = 0.0, 255.0
    elif pixels.dtype == np.uint8:
        # A larger gain would turn the steps between grey levels into edges.
        high = max(high, low + 32)
    exposed = np.empty(pixels.shape, np.uint8)
    _stretch(pixels.ravel(), low, 255 / (high - low or 1), exposed.ravel())
    return Picture(exposed, mask)


@kernel
def _stretch(values: np.ndarray, low: float, gain: float, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = min(max((values[at] - low) * gain + 0.5, 0.0), 255.0)


def denoised(picture: Picture, limit: int) -> Picture:
    """A uint8 `picture` blurred by [1, 2, 1] along each axis, except over steps above `limit`."""
    pixels, mask = picture
    channels = pixels.shape[-1]
    keep = np.empty(0, bool) if mask is None else np.repeat(mask.ravel(), channels)
    for axis, length in enumerate(picture.shape):
        lines = pixels.reshape(-1, math.prod(pixels.shape[axis:]))
        smooth = lines.copy()
        _blur_lines(
            lines, keep.reshape(-1, lines.shape[1]), lines.shape[1] // length, limit, smooth
        )
        pixels = smooth.reshape(pixels.shape)
    return Picture(pixels, mask)


@kernel
def _blur_lines(
    lines: np.ndarray, keep: np.ndarray, step: int, limit: int, out: np.ndarray
) -> None:
    for line in range(len(lines)):
        before, here, after = lines[line], lines[line, step:], lines[line, 2 * step :]
        blurred = out[line, step:]
        for at in range(len(after)):
            back = np.int32(np.int32(before[at]) - np.int32(here[at]))
            ahead = np.int32(np.int32(after[at]) - np.int32(here[at]))
            pull = back * (abs(back) <= limit) + ahead * (abs(ahead) <= limit)
            blurred[at] = here[at] + ((pull + 2) >> 2)
        for at in range(len(after) if len(keep) else 0):
            if not (keep[line, at] and keep[line, at + 2 * step]):
                blurred[at] = here[at]
