"""Turn an array as users hold it into pixels of one layout and one scale."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import boolean_mask, node_shape, real_array, whole_number

ChannelAxis = int | Literal["auto"] | None


class Picture(NamedTuple):
    """A checked image or volume. It shares no memory with the user's arrays."""

    pixels: np.ndarray  # (*shape, channels), contiguous, on the 0-255 scale, 0 where masked
    mask: np.ndarray | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]


def as_picture(image: ArrayLike, mask: ArrayLike | None, channel_axis: ChannelAxis) -> Picture:
    source = real_array("image", image)
    pixels = _channels_last(source, channel_axis)
    keep = boolean_mask(mask, node_shape("image", pixels.shape[:-1]))
    if isinstance(image, np.ma.MaskedArray):
        shown = ~_channels_last(np.ma.getmaskarray(image), channel_axis).any(axis=-1)
        keep = np.ascontiguousarray(shown if keep is None else keep & shown)
    if keep is not None:
        pixels = np.where(keep[..., None], pixels, pixels.dtype.type(0))
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        bad = np.argwhere(~np.isfinite(pixels).all(axis=-1))
        raise ValueError(
            f"image has NaN or infinite values in {len(bad):,} pixels, first at "
            f"{tuple(bad[0].tolist())}; fill them in, or leave them out with a mask"
        )
    pixels = to_byte_scale(_without_opaque_alpha(pixels, keep))
    if np.may_share_memory(pixels, source):
        pixels = pixels.copy()
    return Picture(np.ascontiguousarray(pixels), keep)


def to_byte_scale(array: np.ndarray) -> np.ndarray:
    """`array` with white at 255: uint8 if it is an 8-bit picture in any type, otherwise float32."""
    if array.dtype == np.uint8:
        return array
    if array.dtype == bool:
        return array.astype(np.uint8) * np.uint8(255)
    low, high = float(array.min()), float(array.max())
    scaled = np.empty(array.shape, np.float32)
    wide = np.result_type(array.dtype, np.float32)
    np.divide(array, _white(array, max(high, -low)) / 255, out=scaled, dtype=wide)
    # Rounding must not erase a picture whose whole range is below one grey level.
    if low >= 0 and scaled.max() < 255.5 and (np.ptp(scaled) > 0.5 or low == high):
        slack = 0.1 if array.dtype.kind == "f" and array.itemsize == 2 else 1e-3
        rounded = np.rint(scaled)
        if np.abs(scaled - rounded).max() < slack:
            return rounded.astype(np.uint8)
    return scaled


def _white(array: np.ndarray, peak: float) -> float:
    """The value that stands for white. A type's own maximum would darken 12-bit data."""
    if array.dtype.kind == "f":
        # Filters and added noise overshoot white a little.
        if peak < 2:
            return 1.0
        if peak < 2 * 255:
            return 255.0
    if peak <= 255:
        return 255.0
    if peak <= 65535 and not (array.flat[::97] % 257).any() and not (array % 257).any():
        return 65535.0
    return float(2 ** min(int(peak).bit_length(), 1023) - 1)


def _channels_last(array: np.ndarray, channel_axis: ChannelAxis) -> np.ndarray:
    shape = array.shape
    if channel_axis == "auto":
        channel_axis = -1 if array.ndim == 4 or (array.ndim == 3 and shape[-1] <= 4) else None
    if channel_axis is None:
        array = array[..., None]
    else:
        axis = whole_number("channel_axis", channel_axis, minimum=-array.ndim)
        if axis >= array.ndim:
            raise ValueError(f"channel_axis is {axis}, but the image has shape {shape}")
        array = np.moveaxis(array, axis, -1)
    if array.ndim not in (3, 4):
        raise ValueError(f"image must have 2 or 3 axes besides channels, but has shape {shape}")
    if array.size == 0:
        raise ValueError(f"image is empty: its shape is {shape}")
    return array


def _without_opaque_alpha(pixels: np.ndarray, keep: np.ndarray | None) -> np.ndarray:
    if pixels.shape[-1] not in (2, 4):
        return pixels
    alpha = pixels[..., -1] if keep is None else pixels[..., -1][keep]
    return pixels[..., :-1] if alpha.size == 0 or alpha.min() == alpha.max() > 0 else pixels
