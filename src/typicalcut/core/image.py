"""The one image type: pixels, and what their file says about them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Image:
    """Pixels with their axes, spacing and place in the world."""

    pixels: Any
    axes: str  # those of "TZYXC" that it has, in that order
    spacing: tuple[float, ...] | None = None
    mask: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels, which is that of the labels."""
        return tuple(self.pixels.shape[: len(self.axes.removesuffix("C"))])


def spatial_image(
    pixels: np.ndarray, mask: np.ndarray | None = None, spacing: tuple[float, ...] | None = None
) -> Image:
    """The form that models work on: (Y, X, C) or (Z, Y, X, C), in memory."""
    return Image(pixels=pixels, axes="ZYXC"[-pixels.ndim :], mask=mask, spacing=spacing)
