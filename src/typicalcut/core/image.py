"""The one image type: pixels, and what their file says about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from typicalcut.core.axes import Layout
from typicalcut.core.checks import real_array
from typicalcut.core.lazy import both, is_lazy, repeated, view
from typicalcut.core.wording import counted, size_of

Channels = int | str | Sequence[int | str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Image:
    """Pixels with their axes, spacing and place in the world. Get one from `open_image`.

    Attributes
    ----------
    pixels : ndarray
        For an image in tiles, an array that reads only what is sliced from it.
    axes : str
        Those of "TZYXC" that `pixels` has, in that order.
    spacing : tuple of float, or None
        The size of a pixel along (Y, X) or (Z, Y, X).
    unit : str or None
        Of `spacing` and `origin`: "um", or "m" on a map. None if it is not known.
    origin : tuple of float, or None
        Where the first pixel lies along those axes.
    transform : tuple of 6 float, or None
        On a map, a pixel's corner is at x = a col + b row + c and y = d col + e row + f.
    crs : str or None
        The map's coordinate system, such as "EPSG:32633".
    channel_names : tuple of str, or None
        One for each channel.
    mask : array of bool, or None
        In the shape of the labels, and false where there is no data.
    path : Path or None
        The file that it came from.
    """

    pixels: Any
    axes: str
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    origin: tuple[float, ...] | None = None
    transform: tuple[float, ...] | None = None
    crs: str | None = None
    channel_names: tuple[str, ...] | None = None
    mask: Any = None
    path: Path | None = None
    _layout: Layout | None = None  # of the caller's array, where it differs
    _geo_tags: tuple[Any, ...] = ()  # the file's own, which can say more than `crs`
    _orientation: int = 1  # the EXIF or TIFF tag by which the stored pixels were turned upright
    _lossy_format: str | None = None  # the name of a compression that changed the values

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels, which is that of its labels in a file."""
        return tuple(self.pixels.shape[: len(self.axes.removesuffix("C"))])

    def __repr__(self) -> str:
        sizes = " × ".join(f"{size:g}" for size in self.spacing or ())
        spacing = f", spacing {sizes} {self.unit or ''}".rstrip() if sizes else ""
        return f"<Image: {self.axes}, {size_of(self.pixels.shape)} of {self.pixels.dtype}{spacing}>"


def spatial_image(
    pixels: np.ndarray, mask: np.ndarray | None = None, spacing: tuple[float, ...] | None = None
) -> Image:
    """The form that models work on: (Y, X, C) or (Z, Y, X, C), in memory."""
    return Image(pixels=pixels, axes="ZYXC"[-pixels.ndim :], mask=mask, spacing=spacing)


def frames_of(image: Image) -> list[Image]:
    """Each time point, or the image itself if it has no T."""
    frames = zip(per_frame(image, image.pixels), per_frame(image, image.mask), strict=True)
    axes = image.axes.removeprefix("T")
    return [replace(image, pixels=p, axes=axes, mask=mask, _layout=None) for p, mask in frames]


def per_frame(image: Image, array: Any) -> list[Any]:
    """The part of `array`, which may be lazy or None, that goes with each time point."""
    if "T" not in image.axes:
        return [array]
    if array is None:
        return [None] * image.shape[0]
    return [view(array, range(1, len(array.shape)), {0: t}) for t in range(image.shape[0])]


def to_caller(image: Image, array: Any) -> Any:
    """A value per pixel, in the shape that the caller's own array has without its channels."""
    return array if image._layout is None else image._layout.to_caller(array)


def to_image(image: Image, name: str, given: Any) -> Any:
    """The inverse of `to_caller`. Axes of length 1 may be added or left out."""
    if not (isinstance(given, np.ma.MaskedArray) or (is_lazy(given) and is_lazy(image.pixels))):
        given = real_array(name, given)
    layout = image._layout or Layout(image.shape, tuple(range(len(image.shape))))
    if tuple(given.shape) == layout.shape:
        return layout.to_image(given)
    if _longer(given.shape) == _longer(layout.shape):
        return layout.to_image(given.reshape(layout.shape))
    if tuple(given.shape) == image.shape:
        return given
    raise ValueError(f"{name} has shape {given.shape}, but must have shape {layout.shape}")


def _longer(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]


def with_mask(image: Image, mask: Any) -> Image:
    """Only the pixels that both `mask` and the image's own leave in."""
    if mask is None:
        return image
    if "T" in image.axes and np.shape(mask) == image.shape[1:] and image._layout is None:
        plane = mask if is_lazy(mask) else real_array("mask", mask)
        mask = repeated(plane, image.shape[0])  # one for every frame
    mask = to_image(image, "mask", mask)
    if not is_lazy(mask):
        mask = real_array("mask", mask) != 0
    if image.mask is not None:
        mask = both(mask, image.mask)
    return replace(image, mask=mask)


def channel_numbers(image: Image, channels: Channels | None) -> list[int]:
    """Those that were asked for by number or name; by default, all."""
    count = image.pixels.shape[-1] if "C" in image.axes else 1
    if channels is None:
        return list(range(count))
    names = image.channel_names or ()
    numbers = []
    asked: Any = [channels] if isinstance(channels, Integral | str) else channels
    for channel in asked:
        if isinstance(channel, bool) or not isinstance(channel, Integral | str):
            raise TypeError(f"channels must be numbers or names, not {channel!r}")
        if names.count(str(channel)) > 1 and isinstance(channel, str):
            raise ValueError(f"several channels are named {channel!r}; give its number")
        if channel not in (names if isinstance(channel, str) else range(count)):
            named = f" and named {', '.join(map(repr, names))}" if names else ", without names"
            raise ValueError(
                f"there is no channel {channel!r}: the image has {counted(count, 'channel')}, "
                f"numbered from 0{named}"
            )
        numbers.append(names.index(channel) if isinstance(channel, str) else int(channel))
    if not numbers:
        raise ValueError("channels is empty: give at least one")
    return numbers


def chosen_pixels(image: Image, channels: Channels | None) -> np.ndarray:
    """The pixels of an image in memory, with a last axis that has those channels."""
    pixels = real_array("image", image.pixels)
    pixels = pixels if "C" in image.axes else pixels[..., None]
    return pixels if channels is None else pixels[..., channel_numbers(image, channels)]


def cropped(picture: Image, box: tuple[slice, ...]) -> Image:
    """A copy of that part of a `spatial_image`, with its mask."""
    mask = None if picture.mask is None else picture.mask[box].copy()
    return replace(picture, pixels=picture.pixels[box].copy(), mask=mask)
