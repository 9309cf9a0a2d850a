"""The second stage of a model: from normalized pixels to maps of boundaries and objects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image
from typicalcut.nn.cells import cell_shape, to_pixels
from typicalcut.nn.features import FeatureMap
from typicalcut.nn.kernels import Triple
from typicalcut.nn.outputs import BASIC_OUTPUTS
from typicalcut.nn.pretrained.encoder import Encoder
from typicalcut.nn.tensor import Runner, Tensor
from typicalcut.nn.unet import Band, UNet
from typicalcut.nn.whitening import Whitening

# The texture is the largest tensor. Past this many pixels it is made twice, rather than kept.
_KEPT_TEXTURE = 1 << 20
_THICK = 2  # in units of the smallest spacing; boundaries across coarser axes are not marked


class Hidden(NamedTuple):
    """The U-Net's first and last hidden layers, by cell."""

    textures: Iterable[Band]
    context: Tensor
    cell: Triple


class Prediction(NamedTuple):
    """Arrays are (z, y, x) whether or not the image is a volume."""

    maps: np.ndarray  # the log-odds of each of BASIC_OUTPUTS, first
    values: np.ndarray  # the channels at about unit spread, last
    colors: np.ndarray  # the channels as uint8, in the image's own shape
    spacing: tuple[float, ...]
    axes: list[int]  # those of the image across which `maps` marks boundaries
    hidden: Hidden | None = None
    pretrained: FeatureMap | None = None
    centres: np.ndarray | None = None  # first, the way to the centre along z, y, x, and log_radius


def thin_axes(spacing: tuple[float, ...]) -> list[int]:
    return [axis for axis, size in enumerate(spacing) if size < _THICK]


def named_maps(network: UNet, maps: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Those of the network's `maps`. One that it lacks is 0."""
    outputs = network.architecture.outputs
    if outputs[: len(names)] == names:
        return maps[: len(names)]
    return np.stack([maps[outputs.index(n)] if n in outputs else 0 * maps[0] for n in names])


@dataclass(frozen=True, eq=False)
class SinglePass:
    """One pass of a 2D or 3D U-Net over whitened uint8 pixels, at the size that they have."""

    network: UNet
    whitening: Whitening
    encoder: Encoder | None = None

    def __call__(self, picture: Image, diameter: float | None, workers: int) -> Prediction:
        pretrained = None if self.encoder is None else self.encoder(picture.pixels, workers)
        return self.given(picture.pixels, pretrained, workers)

    def given(self, pixels: np.ndarray, pretrained: FeatureMap | None, workers: int) -> Prediction:
        """Learning has the `pretrained` features at hand."""
        design, shape = self.network.architecture, (1, *pixels.shape[:-1])[-3:]
        values = self.whitening(pixels).reshape(*shape, -1)
        keep = math.prod(shape) <= _KEPT_TEXTURE
        cells, texture, context = self.network.forward(values, Runner(workers), pretrained, keep)
        maps = to_pixels(cells, shape, design.spacing, len(design.outputs), workers)
        textures: Iterable[Band] = self.network.texture_bands(values)
        if texture is not None:
            textures = [Band((0, shape[0], 0, shape[1]), texture.data, texture.pad)]
        return Prediction(
            maps=named_maps(self.network, maps, BASIC_OUTPUTS),
            values=values,
            colors=pixels,
            spacing=design.spacing,
            axes=thin_axes(design.spacing),
            hidden=Hidden(textures, context, cell_shape(design.spacing)),
            pretrained=pretrained,
        )
