"""A U-Net of any width and depth, with additive skip connections.

References
----------
Ronneberger, Fischer and Brox, "U-Net: Convolutional Networks for Biomedical Image Segmentation",
MICCAI 2015.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from typicalcut._numba.simd import LANES
from typicalcut.nn.cells import cell_shape, halvings, to_cells
from typicalcut.nn.features import HINTS, FeatureMap
from typicalcut.nn.kernels import Triple
from typicalcut.nn.optimizer import random_layer
from typicalcut.nn.outputs import BASIC_OUTPUTS, OUTPUTS
from typicalcut.nn.tensor import Layer, Runner, Tensor
from typicalcut.nn.winograd import TILE

_BAND_PIXELS = 1 << 16

Blocks = tuple[tuple[int, ...], ...]


class Architecture(NamedTuple):
    """A block is the widths of its convolutions, which are multiples of LANES.

    Each block of the encoder works at half the resolution of the one before, and each of the
    decoder at twice. The defaults are a network of 75,000 weights.
    """

    channels: int
    spacing: tuple[float, ...]
    encoder: Blocks = ((32,), (32, 32), (32, 32), (32, 32))
    decoder: Blocks = ((32,), (16,), (16,))
    outputs: tuple[str, ...] = BASIC_OUTPUTS
    pretrained: bool = False  # whether pretrained features enter at the second block

    def layer_shapes(self) -> list[tuple[int, ...]]:
        """(z, y, x, in, out) of each layer, in the order in which `forward` uses them."""
        pixels = math.prod(cell_shape(self.spacing))
        shapes: list[tuple[int, ...]] = []
        width = pixels * self.channels

        def add(block: tuple[int, ...]) -> None:
            nonlocal width
            for at, out in enumerate(block):
                # Looking across slices once in a block is enough, at a third of the cost.
                shapes.append((3 if len(self.spacing) == 3 and at == 0 else 1, 3, 3, width, out))
                width = out

        if self.pretrained:
            shapes.append((1, 3, 3, HINTS, self.encoder[0][-1]))
        for block in self.encoder:
            add(block)
        for skip, block in zip(self.encoder[-2::-1], self.decoder, strict=True):
            if skip[-1] != width:
                shapes.append((1, 1, 1, skip[-1], width))
            add(block)
        return [*shapes, (1, 1, 1, width, -(-pixels * len(self.outputs) // LANES) * LANES)]


class Activations(NamedTuple):
    """By cell."""

    outputs: Tensor  # those of each pixel of the cell in turn
    texture: Tensor | None  # the first layer's
    context: Tensor  # the last hidden layer's


class Band(NamedTuple):
    """Some slices of a volume or rows of a picture, and a tensor that covers their cells."""

    box: tuple[int, int, int, int]  # the start and stop along z, then along y
    data: np.ndarray
    origin: Triple  # where in `data` the whole picture's first cell would be


class UNet(NamedTuple):
    architecture: Architecture
    layers: list[Layer]

    @staticmethod
    def random(architecture: Architecture, rng: np.random.Generator) -> "UNet":
        shapes = architecture.layer_shapes()
        hints = [random_layer(shapes.pop(0), rng, 0.2)] if architecture.pretrained else []
        gain = 0.2 ** (1 / len(shapes))  # A deeper network must lose less at each layer.
        layers = [random_layer(shape, rng, gain) for shape in shapes[:-1]]
        layers.append(random_layer(shapes[-1], rng, 0.1))
        # Start as rectified differences in opposite pairs, which is most of what edges need.
        first = layers[0].weights.reshape(-1, architecture.channels, shapes[0][-1])
        first[..., :-8] = 2 * (first[..., :-8] - first[..., :-8].mean(axis=0))
        first[..., 1::2] = -first[..., ::2]
        priors = [OUTPUTS[name].prior for name in architecture.outputs]
        layers[-1].bias[:] = np.resize(priors, len(layers[-1].bias))
        return UNet(architecture, hints + layers)

    def forward(
        self,
        values: np.ndarray,
        runner: Runner,
        pretrained: FeatureMap | None = None,
        keep_texture: bool = False,
    ) -> Activations:
        """Run on float32 `values` of shape (z, y, x, channels)."""
        design, layer = self.architecture, iter(self.layers)
        changes = list(halvings(design.spacing, len(design.encoder))[1:])
        hinting = next(layer) if design.pretrained else None
        features = runner.convolve(to_cells(values, design.spacing), next(layer))
        texture, hints, skips = features if keep_texture else None, None, []
        for _ in design.encoder[0][1:]:
            features = runner.convolve(features, next(layer))
        if hinting is not None and pretrained is not None:
            hints = runner.convolve(pretrained.hint_tensor(values.shape[:3]), hinting, False)
        for (z, y, x), block in zip(changes, design.encoder[1:], strict=True):
            skips.append(features)
            depth, height, width = features.shape
            shape = (depth + z) >> z, (height + y) >> y, (width + x) >> x
            features = runner.resample(features, shape, (-z, -y, -x), 0.5 ** (z + y + x), hints)
            hints = None
            for _ in block:
                features = runner.convolve(features, next(layer))
        for block in design.decoder:
            # Each tensor is let go as soon as it can be, as these set the peak of memory.
            skip = skips.pop()
            if skip.data.shape[3] != features.data.shape[3]:
                skip = runner.convolve(skip, next(layer))
            features = runner.resample(features, skip.shape, changes.pop(), 1.0, base=skip)
            del skip
            for _ in block:
                features = runner.convolve(features, next(layer))
        return Activations(runner.convolve(features, next(layer), False), texture, features)

    def texture_bands(self, values: np.ndarray) -> Iterator[Band]:
        """The first layer's activations again, in bands that fit in the cache."""
        spacing, layer = self.architecture.spacing, self.layers[self.architecture.pretrained]
        axis, (depth, height) = 3 - len(spacing), values.shape[:2]
        cell, length = cell_shape(spacing)[axis], values.shape[axis]
        unit = 2 * TILE * cell  # The same tiles as in `forward` round in the same way.
        step = unit * max(1, _BAND_PIXELS * length // math.prod(values.shape[:3]) // unit)
        for start in range(0, length, step):
            first, stop = max(start - TILE * cell, 0), min(start + step, length)
            seen = values[(slice(None),) * axis + (slice(first, stop + cell),)]
            texture = Runner().convolve(to_cells(seen, spacing), layer)
            (z, y, x), skipped = texture.pad, first // cell
            if axis:
                yield Band((0, depth, start, stop), texture.data, (z, y - skipped, x))
            else:
                yield Band((start, stop, 0, height), texture.data, (z - skipped, y, x))
