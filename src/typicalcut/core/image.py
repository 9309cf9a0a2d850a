"""The one image type: pixels, and what their file says about them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from typicalcut.core.wording import size_of

AXES = "TZYXC"
MICROMETRE = "um"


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
    _geo_tags: tuple[Any, ...] = ()  # the file's own, which can say more than `crs`
    _orientation: int = 1  # the EXIF or TIFF tag by which the stored pixels were turned upright
    _lossy_format: str | None = None  # the name of a compression that changed the values

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels, which is that of the labels."""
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


def spatial_axes(axes: str) -> str:
    return "".join(name for name in axes if name in "ZYX")


def frames_of(image: Image) -> list[Image]:
    """Each time point of an image in memory, or itself if it has no T."""
    if "T" not in image.axes:
        return [image]
    masks = [None] * len(image.pixels) if image.mask is None else image.mask
    return [
        replace(image, pixels=pixels, axes=image.axes[1:], mask=mask)
        for pixels, mask in zip(image.pixels, masks, strict=True)
    ]
