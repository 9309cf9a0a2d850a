"""Turn an array as users hold it into pixels of one layout and one scale."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import (
    boolean_mask,
    guess_channel_axis,
    node_shape,
    real_array,
    whole_number,
)
from typicalcut.core.image import Image, spatial_image

# Whether a test of values passes on every part of an image.
Everywhere = Callable[[Callable[[np.ndarray], bool]], bool]


def as_picture(
    image: ArrayLike, mask: ArrayLike | None, channel_axis: ChannelAxis, wanted: int | None = None
) -> Image:
    """A private, checked copy: channels last, on the 0-255 scale, and 0 where masked.

    `wanted` is the number of channels that a model takes, as for `channels_kept` and `widened`.
    """
    source = real_array("image", image, may_be_masked=True)
    pixels = channels_last(source, channel_axis)
    keep = boolean_mask(mask, node_shape("image", pixels.shape[:-1]))
    if isinstance(image, np.ma.MaskedArray):
        shown = ~channels_last(np.ma.getmaskarray(image), channel_axis).any(axis=-1)
        keep = np.ascontiguousarray(shown if keep is None else keep & shown)
    if keep is not None:
        pixels = np.where(keep[..., None], pixels, pixels.dtype.type(0))
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        bad = np.argwhere(~np.isfinite(pixels).all(axis=-1))
        raise ValueError(
            f"image has NaN or infinite values in {len(bad):,} pixels, first at "
            f"{tuple(bad[0].tolist())}; fill them in, or leave them out with a mask"
        )
    pixels = to_byte_scale(pixels[..., : channels_kept(pixels, wanted, keep)])
    if widened(pixels.shape[-1], wanted):
        pixels = np.stack([pixels[..., 0]] * 3, axis=-1)
    if np.may_share_memory(pixels, source):
        pixels = pixels.copy()
    return spatial_image(np.ascontiguousarray(pixels), keep)


class ByteScale(NamedTuple):
    """How an image's values come to have white at 255."""

    white: float
    whole: bool  # whether it is an 8-bit picture, in whatever type

    def __call__(self, array: np.ndarray) -> np.ndarray:
        if array.dtype == np.uint8:
            return array
        if array.dtype == bool:
            return array.astype(np.uint8) * np.uint8(255)
        scaled = np.empty(array.shape, np.float32)
        wide = np.result_type(array.dtype, np.float32)
        np.divide(array, self.white / 255, out=scaled, dtype=wide)
        return np.rint(scaled, out=scaled).astype(np.uint8) if self.whole else scaled


def to_byte_scale(array: np.ndarray) -> np.ndarray:
    """`array` with white at 255: uint8 if it is an 8-bit picture in any type, otherwise float32."""
    if array.dtype == np.uint8:
        return array
    extremes = np.array([array.min(), array.max()])
    return measure_byte_scale(extremes, lambda test: test(array.flat[::97]) and test(array))(array)


def measure_byte_scale(extremes: np.ndarray, everywhere: Everywhere) -> ByteScale:
    """`extremes` holds an image's lowest and highest value, in its own type."""
    if extremes.dtype in (np.uint8, bool):
        return ByteScale(255.0, True)
    low, high = map(float, extremes)
    scale = ByteScale(_white(extremes.dtype, max(high, -low), everywhere), False)
    darkest, brightest = scale(extremes)
    # Rounding must not erase a picture whose whole range is below one grey level.
    fits = low >= 0 and brightest < 255.5 and (brightest - darkest > 0.5 or low == high)
    return scale._replace(whole=bool(fits) and everywhere(partial(_is_whole, scale)))


def _is_whole(scale: ByteScale, array: np.ndarray) -> bool:
    scaled = scale(array)
    slack = 0.1 if array.dtype.kind == "f" and array.itemsize == 2 else 1e-3
    return bool(np.abs(scaled - np.rint(scaled)).max() < slack)


def _is_widened(array: np.ndarray) -> bool:
    return not (array % 257).any()


def _white(dtype: np.dtype, peak: float, everywhere: Everywhere) -> float:
    """The value that stands for white. A type's own maximum would darken 12-bit data."""
    if dtype.kind == "f":
        # Filters and added noise overshoot white a little.
        if peak < 2:
            return 1.0
        if peak < 2 * 255:
            return 255.0
    if peak <= 255:
        return 255.0
    if peak <= 65535 and everywhere(_is_widened):
        return 65535.0
    return float(2 ** min(int(peak).bit_length(), 1023) - 1)


def channels_last(array: np.ndarray, channel_axis: ChannelAxis) -> np.ndarray:
    shape = array.shape
    if channel_axis == "auto":
        channel_axis = guess_channel_axis(shape)
    if channel_axis is None:
        array = array[..., None]
    else:
        axis = whole_number("channel_axis", channel_axis, minimum=-array.ndim)
        if axis >= array.ndim:
            raise ValueError(f"channel_axis is {axis}, but the image has shape {shape}")
        if axis != -1:
            array = np.moveaxis(array, axis, -1)
    if array.ndim not in (3, 4):
        raise ValueError(f"image must have 2 or 3 axes besides channels, but has shape {shape}")
    if array.size == 0:
        raise ValueError(f"image is empty: its shape is {shape}")
    return array


def widened(channels: int, wanted: int | None) -> bool:
    """Whether a grey image is repeated, to pass for the colour image that a model takes."""
    return (channels, wanted) == (1, 3)


def channels_kept(pixels: np.ndarray, wanted: int | None, keep: np.ndarray | None = None) -> int:
    """All but an opaque alpha. A constant last channel is no alpha if that many are `wanted`."""
    channels = pixels.shape[-1]
    if channels not in (2, 4) or channels == wanted:
        return channels
    alpha = pixels[..., -1] if keep is None else pixels[..., -1][keep]
    return channels - int(alpha.size == 0 or alpha.min() == alpha.max() > 0)
