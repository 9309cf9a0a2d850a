"""Bring pictures of any depth and exposure to the same 8-bit footing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.image import Image

_SAMPLE = 1 << 14
_OUTLIERS = 0.001
_NOISE_RANGE = 24


def sample_positions(size: int) -> np.ndarray:
    """Up to _SAMPLE flat positions, evenly spread and in step with no row length."""
    if size <= _SAMPLE:
        return np.arange(size)
    golden = np.arange(_SAMPLE, dtype=np.uint64) * np.uint64(0x9E3779B9) & np.uint64(0xFFFFFFFF)
    return (golden * np.uint64(size) >> np.uint64(32)).astype(np.intp)


class Sample(NamedTuple):
    """All that exposure needs to know of a picture. Each array has a pixel in each row."""

    pixels: np.ndarray  # those at `sample_positions`
    before: np.ndarray  # the one before each
    bounding: np.ndarray  # any that include each channel's lowest and highest value


@dataclass(frozen=True)
class Stretch:
    """One change of contrast for all channels."""

    low: float
    high: float

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8 and (self.low, self.high) == (0, 255):
            return pixels
        exposed = np.empty(pixels.shape, np.uint8)
        _stretch(pixels.ravel(), self.low, 255 / (self.high - self.low or 1), exposed.ravel())
        return exposed


@dataclass(frozen=True)
class SoftStretch:
    """A change of contrast for each channel."""

    lows: list[float]
    spans: list[float]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        rows = pixels.reshape(-1, pixels.shape[-1])
        even = np.empty(rows.shape, np.uint8)
        for values, low, span, out in zip(rows.T, self.lows, self.spans, even.T, strict=True):
            _stretch_softly(values, low, span, out)
        return even.reshape(pixels.shape)


Exposure = Callable[[np.ndarray], np.ndarray]


def well_exposed(picture: Image) -> Image:
    """`picture` as uint8, with its contrast stretched if it uses under half of the range."""
    return _exposed(picture, measure_stretch)


def normalised(picture: Image) -> Image:
    """`picture` as uint8, with each channel stretched on its own whatever its exposure."""
    return _exposed(picture, measure_soft_stretch)


def _exposed(picture: Image, measure: Callable[[Sample], Exposure]) -> Image:
    pixels, mask = picture.pixels, picture.mask
    rows = pixels.reshape(-1, pixels.shape[-1])
    kept = rows if mask is None else rows.compress(mask.ravel(), axis=0)
    if not len(kept):
        return replace(picture, pixels=np.zeros(pixels.shape, np.uint8))
    positions = sample_positions(len(kept))
    sample = Sample(kept.take(positions, axis=0), kept.take(positions - 1, axis=0), kept)
    return replace(picture, pixels=measure(sample)(pixels))


def measure_stretch(sample: Sample) -> Stretch:
    # Only for bytes is the stable sort the quicker one.
    ordered = np.sort(sample.pixels, axis=None, stable=sample.pixels.dtype == np.uint8)
    spare = int(ordered.size * _OUTLIERS)
    low, high = float(ordered[spare]), float(ordered[-1 - spare])
    if low == high:  # Whatever there is to see is small.
        low, high = float(sample.bounding.min()), float(sample.bounding.max())
    if low >= 0 and high <= 255.5 and (high - low >= 128 or low == high):
        return Stretch(0.0, 255.0)
    if (low, high) == (0, 1) and sample.pixels.shape[-1] == 1 and sample.bounding.max() == 1:
        return Stretch(low, high)  # a mask
    # A larger gain would turn the steps between grey levels into edges.
    return Stretch(low, max(high, low + 32) if ordered.dtype == np.uint8 else high)


def measure_soft_stretch(sample: Sample) -> SoftStretch:
    values = sample.pixels.astype(np.float64)
    ordered, spare = np.sort(values, axis=0), len(values) // 500
    # An empty field must stay dark, so noise is never stretched over much of the range.
    least = _NOISE_RANGE * np.median(np.abs(values - sample.before), axis=0)
    lows, spans = ordered[5 * spare].tolist(), []
    for channel, low in enumerate(lows):
        span = max(ordered[-1 - spare, channel] - low, least[channel])
        span = span or float(sample.bounding[:, channel].max()) - low
        spans.append(max(span, _NOISE_RANGE) if sample.pixels.dtype == np.uint8 else span or 1)
    return SoftStretch(lows, spans)


@kernel
def _stretch(values: np.ndarray, low: float, gain: float, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = min(max((values[at] - low) * gain + 0.5, 0.0), 255.0)


@kernel
def _stretch_softly(values: np.ndarray, low: float, span: float, out: np.ndarray) -> None:
    """`span` becomes two thirds of white, and only three times that is clipped."""
    for at in range(len(values)):
        above = min(max(values[at] - low, 0.0), 3 * span)
        out[at] = 340 * above / (above + span) + 0.5


def denoised(picture: Image, limit: int) -> Image:
    """A uint8 `picture` blurred by [1, 2, 1] along each axis, except over steps above `limit`."""
    pixels, mask = picture.pixels, picture.mask
    channels = pixels.shape[-1]
    keep = np.empty(0, bool) if mask is None else np.repeat(mask.ravel(), channels)
    for axis, length in enumerate(picture.shape):
        lines = pixels.reshape(-1, math.prod(pixels.shape[axis:]))
        smooth = lines.copy()
        _blur_lines(
            lines, keep.reshape(-1, lines.shape[1]), lines.shape[1] // length, limit, smooth
        )
        pixels = smooth.reshape(pixels.shape)
    return replace(picture, pixels=pixels)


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


def filled(picture: Image) -> Image:
    """`picture` with each masked pixel copied from its nearest one, so the mask makes no edges."""
    pixels, mask = picture.pixels, picture.mask
    if mask is None or mask.all() or not mask.any():
        return picture
    from scipy.ndimage import distance_transform_cdt

    nearest = distance_transform_cdt(~mask, return_distances=False, return_indices=True)
    hidden, pixels = ~mask, pixels.copy()
    pixels[hidden] = pixels[tuple(index[hidden] for index in nearest)]
    return replace(picture, pixels=pixels)


def as_three_channels(picture: Image, sample: np.ndarray | None = None) -> Image:
    """A uint8 `picture` in colour: grey repeated, or the three directions that vary most.

    A tile takes those directions from the whole image's `sample` of pixels.
    """
    pixels = picture.pixels
    channels = pixels.shape[-1]
    if channels == 3:
        return picture
    if channels == 1:
        return replace(picture, pixels=np.stack([pixels[..., 0]] * 3, axis=-1))
    from typicalcut._numba.blas import one_blas_thread

    rows = pixels.reshape(-1, channels)
    sample = (rows[sample_positions(len(rows))] if sample is None else sample).astype(np.float64)
    with one_blas_thread():
        strongest = np.linalg.eigh(np.cov(sample.T, bias=True))[1][:, :-4:-1]
    # Of the ways to turn those into red, green and blue, take the nearest to the first channels.
    left, _, right = np.linalg.svd(strongest.T @ np.eye(channels, 3), full_matrices=False)
    mixing = strongest @ left @ right
    mixing /= max(1, np.linalg.norm(mixing.sum(axis=0)) / math.sqrt(3))
    centre = sample.mean(axis=0)
    colors = mixed(pixels, centre.astype(np.float32), mixing.astype(np.float32))
    colors += np.float32(centre.mean() + 0.5)
    return replace(picture, pixels=colors.clip(0, 255, out=colors).astype(np.uint8))


def mixed(pixels: np.ndarray, centre: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """`(pixels - centre) @ mixing` in float32, the same however many threads BLAS has."""
    ins, outs = mixing.shape
    values = np.empty((*pixels.shape[:-1], outs), np.float32)
    _mix(pixels.reshape(-1, ins), centre, mixing, values.reshape(-1, outs))
    return values


@kernel
def _mix(pixels: np.ndarray, centre: np.ndarray, mixing: np.ndarray, out: np.ndarray) -> None:
    channels = len(centre)
    centred, sums = np.empty((channels, 512), np.float32), np.empty(512, np.float32)
    for start in range(0, len(pixels), 512):
        source, target = pixels[start : start + 512], out[start : start + 512]
        for channel in range(channels):
            for at in range(len(source)):
                centred[channel, at] = np.float32(source[at, channel]) - centre[channel]
        for to in range(mixing.shape[1]):
            for at in range(512):
                sums[at] = 0
            for channel in range(channels):
                share = mixing[channel, to]
                for at in range(len(source)):
                    sums[at] += share * centred[channel, at]
            for at in range(len(source)):
                target[at, to] = sums[at]
