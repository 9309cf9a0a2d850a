"""The versions of a picture that the basis functions look at."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from typicalcut.core.edges import axis_offsets, ends
from typicalcut.core.image import Image
from typicalcut.paper.smoothing import cleaned, noise_level
from typicalcut.preprocessing.sampling import sample_positions

_NOISE_MARGIN = 0.5
_LEAST_NOISE = 1 / 255
_SATURATION_FLOOR = 8 / 255
_WIDE_SIGMA = 3.0


class Change(NamedTuple):
    """For the edges along one axis: two squared steps, and how large noise could make them."""

    chromaticity: np.ndarray
    log_brightness: np.ndarray
    noise: np.ndarray


def noise_unit(noise: float, sample: np.ndarray, bounding: np.ndarray) -> float:
    """`noise`, or a floor that follows the brightness of a clean picture."""
    peak = float(np.abs(sample).max(initial=0)) or float(np.abs(bounding).max()) or 1.0
    return max(noise, _LEAST_NOISE * peak)


class Views:
    """Each view is made when it is first needed, and only once."""

    def __init__(
        self, picture: Image, spacing: Sequence[float], noise: float | None = None
    ) -> None:
        self._noise = noise  # A tile is told the whole image's.
        self.picture, self.spacing = picture, np.array(spacing)
        self.ends = [ends(picture.shape, offset) for offset in axis_offsets(len(picture.shape))]

    @cached_property
    def raw(self) -> np.ndarray:
        """The pixels with white at 1."""
        return self.picture.pixels / np.float32(255)

    @cached_property
    def saturated(self) -> np.ndarray:
        """Each colour with its lowest channel at 0 and its highest at 1, so only hue is left."""
        colour = self.raw - self.raw.min(axis=-1, keepdims=True)
        return colour / np.maximum(colour.max(axis=-1, keepdims=True), _SATURATION_FLOOR)

    @cached_property
    def changes(self) -> list[Change]:
        """The steps between neighbours, per axis."""
        return self._changes(self._colours, 1.0)

    @cached_property
    def wide_changes(self) -> list[Change]:
        """The steps between neighbourhoods. A long, clean edge is as high here as in `changes`."""
        colours = np.array([self.blurred(channel, _WIDE_SIGMA) for channel in self._colours])
        if self.picture.mask is not None:
            share = self.blurred(self.picture.mask.astype(np.float32), _WIDE_SIGMA)
            colours /= np.maximum(share, 1e-6)
        return self._changes(colours, 2 * np.pi * _WIDE_SIGMA**2)

    def blurred(self, values: np.ndarray, sigma: float) -> np.ndarray:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(values, sigma / self.spacing, truncate=3)

    @cached_property
    def _colours(self) -> np.ndarray:
        """Cleaned pixels in units of the noise, with the channels first."""
        pixels, mask = self.picture.pixels, self.picture.mask
        values = pixels.reshape(-1, pixels.shape[-1]) if mask is None else pixels[mask]
        sample = values[sample_positions(len(values))]
        noise = self._noise or noise_unit(noise_level(self.picture), sample, pixels)
        return np.ascontiguousarray(np.moveaxis(cleaned(self.picture, noise), -1, 0))

    def _changes(self, colours: np.ndarray, gain: float) -> list[Change]:
        brightness = np.sqrt(np.square(colours).sum(axis=0)) + 1e-3
        directions, logs = colours / brightness, np.log(brightness)
        noise = _NOISE_MARGIN**2 / 2 / np.square(brightness)
        return [
            Change(
                gain * np.square(directions[:, *here] - directions[:, *there]).sum(axis=0),
                gain * np.square(logs[here] - logs[there]),
                noise[here] + noise[there],
            )
            for here, there in self.ends
        ]
