"""The second stage for images that are boundary maps already, and so need no network."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from typicalcut.core.image import Image
from typicalcut.nn.outputs import BASIC_OUTPUTS
from typicalcut.nn.prediction import Prediction, thin_axes


@dataclass(frozen=True, eq=False)
class BoundaryMap:
    is_inverted: bool  # whether the insides are high, and the boundaries low
    spacing: tuple[float, ...] | None = None  # of an image that states none

    encoder: ClassVar[None] = None

    def __call__(self, picture: Image, diameter: float | None, workers: int) -> Prediction:
        """The one channel runs from 0 to 1."""
        spacing = picture.spacing or self.spacing or (1.0,) * len(picture.shape)
        chances = 1 - picture.pixels if self.is_inverted else picture.pixels
        # So small a range of log-odds keeps their probabilities nearly linear in the image.
        values = (chances * np.float32(4) - np.float32(2)).reshape((1, *chances.shape)[-4:])
        return Prediction(
            maps=np.repeat(values[None, ..., 0], len(BASIC_OUTPUTS), axis=0),
            values=values,
            colors=(picture.pixels * np.float32(255)).astype(np.uint8),
            spacing=spacing,
            axes=thin_axes(spacing),
        )
