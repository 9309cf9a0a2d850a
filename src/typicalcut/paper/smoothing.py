"""Measure a picture's noise, average it away within regions, and sharpen their edges."""

import math

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.edges import axis_offsets, ends
from typicalcut.core.image import Image

# Passes as (how far away the two neighbours are, a limit in units of the noise).
_AVERAGING = ((1, 2.7), (1, 1.5), (2, 0.85), (4, 0.5))
_SNAPPING = ((2, 1.0), (1, 1.0))
_STRAIGHT = 0.9
_SAMPLE = 1 << 16


def noise_level(picture: Image) -> float:
    """The standard deviation of white noise that would give these steps between neighbours."""
    pixels, mask = picture.pixels, picture.mask
    steps = []
    for offset in axis_offsets(len(picture.shape)):
        here, there = ends(picture.shape, offset)
        stride = math.ceil((pixels[here].size / _SAMPLE) ** (1 / len(offset))) or 1
        some = (slice(None, None, stride),) * len(offset)
        found = np.abs(pixels[here][some].astype(np.float32) - pixels[there][some])
        steps.append((found if mask is None else found[(mask[here] & mask[there])[some]]).ravel())
    return deviation(np.concatenate(steps))


def deviation(found: np.ndarray) -> float:
    """The same, given the sizes of some steps."""
    # Two thirds of the differences of two normal values are within 1.37 deviations.
    return float(np.quantile(found, 2 / 3)) / 1.37 if found.size else 0.0


def cleaned(picture: Image, noise: float) -> np.ndarray:
    """Pixels in units of the noise, with flat regions and steps in place of ramps."""
    pixels = picture.pixels.astype(np.float32) / np.float32(noise)
    spare, channels = np.empty_like(pixels), pixels.shape[-1]
    keep = np.ones(picture.shape, bool) if picture.mask is None else picture.mask
    for along, passes in ((_average_along, _AVERAGING), (_snap_along, _SNAPPING)):
        for reach, limit in passes:
            for axis, length in enumerate(picture.shape):
                lines = (math.prod(picture.shape[:axis]), length, -1)
                source, target = pixels.reshape(*lines, channels), spare.reshape(*lines, channels)
                squared = np.float32(limit**2 * (channels + 1))
                along(source, keep.reshape(lines), reach, squared, target)
                pixels, spare = spare, pixels
    return pixels


@kernel
def _average_along(
    pixels: np.ndarray, keep: np.ndarray, reach: int, limit: float, out: np.ndarray
) -> None:
    """Average with the neighbours that differ by less than the square root of `limit`."""
    outer, length, inner, channels = pixels.shape
    one = np.float32(1)
    tightness = one / limit
    for i in range(outer):
        for at in range(length):
            back, ahead = max(at - reach, 0), min(at + reach, length - 1)
            for k in range(inner):
                behind = before = np.float32(0)
                for c in range(channels):
                    behind += (pixels[i, back, k, c] - pixels[i, at, k, c]) ** 2
                    before += (pixels[i, ahead, k, c] - pixels[i, at, k, c]) ** 2
                behind = (one - min(behind * tightness, one)) ** 2 * keep[i, back, k]
                before = (one - min(before * tightness, one)) ** 2 * keep[i, ahead, k]
                share = one / (one + behind + before)
                for c in range(channels):
                    pulled = behind * pixels[i, back, k, c] + before * pixels[i, ahead, k, c]
                    out[i, at, k, c] = (pixels[i, at, k, c] + pulled) * share


@kernel
def _snap_along(
    pixels: np.ndarray, keep: np.ndarray, reach: int, least: float, out: np.ndarray
) -> None:
    """Give a pixel that is a blend of its two neighbours the colour of the more similar."""
    outer, length, inner, channels = pixels.shape
    for i in range(outer):
        for at in range(length):
            back, ahead = max(at - reach, 0), min(at + reach, length - 1)
            for k in range(inner):
                behind = before = across = np.float32(0)
                for c in range(channels):
                    behind += (pixels[i, back, k, c] - pixels[i, at, k, c]) ** 2
                    before += (pixels[i, ahead, k, c] - pixels[i, at, k, c]) ** 2
                    across += (pixels[i, ahead, k, c] - pixels[i, back, k, c]) ** 2
                source = at
                detour = behind + before + 2 * np.sqrt(behind * before)
                on_ramp = across > max(_STRAIGHT * detour, least)
                if on_ramp and keep[i, back, k] and keep[i, ahead, k]:
                    source = back if behind <= before else ahead
                for c in range(channels):
                    out[i, at, k, c] = pixels[i, source, k, c]
