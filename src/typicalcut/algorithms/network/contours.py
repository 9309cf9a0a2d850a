"""The network that looks at pixels and says where boundaries run.

It works on cells of 2×2 pixels, goes down three more halvings for context, and comes back up.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from typicalcut.algorithms.network.features import HINTS, FeatureMap
from typicalcut.algorithms.network.kernels import Triple
from typicalcut.algorithms.network.optimiser import random_layer
from typicalcut.algorithms.network.tensor import Layer, Runner, Tensor
from typicalcut.foundations.lanes import LANES

# Each pixel gets the log-odds of a boundary within each of these distances, and of an object.
REACHES = (0, 2, 6)
ON, NEAR, AROUND, OBJECT = range(4)
MAPS = 4
THICK = 2  # in units of the smallest spacing; boundaries across coarser axes are not marked
WIDE, NARROW = 2 * LANES, LANES
_HALVINGS = 4
HINT_SHAPE = (1, 3, 3, HINTS, WIDE)  # a network with pretrained features starts with this layer


class Sight(NamedTuple):
    """What the network saw, by cell."""

    maps: Tensor  # MAPS log-odds for each pixel of the cell in turn
    texture: Tensor  # the first layer's responses
    context: Tensor  # the last hidden layer's


def halvings(spacing: Sequence[float]) -> list[Triple]:
    """For each scale, 1 on the axes that it halves. Coarse axes wait for the others."""
    sizes = [math.inf] * (3 - len(spacing)) + list(spacing)
    found = []
    for _ in range(_HALVINGS):
        z, y, x = (int(size < 1.5 * min(sizes)) for size in sizes)
        found.append((z, y, x))
        sizes = [size * (1 + halved) for size, halved in zip(sizes, found[-1], strict=True)]
    return found


def cell_shape(spacing: Sequence[float]) -> Triple:
    z, y, x = halvings(spacing)[0]
    return z + 1, y + 1, x + 1


def layer_shapes(channels: int, spacing: Sequence[float]) -> list[tuple[int, ...]]:
    full = (3 if len(spacing) == 3 else 1, 3, 3)
    flat, point = (1, 3, 3), (1, 1, 1)
    pixels = math.prod(cell_shape(spacing))
    return [
        (*full, pixels * channels, WIDE),
        *[(*full, WIDE, WIDE), (*flat, WIDE, WIDE)] * (_HALVINGS - 1),
        *[(*full, WIDE, WIDE)] * (_HALVINGS - 3),
        (*full, WIDE, NARROW),
        (*point, WIDE, NARROW),
        (*full, NARROW, NARROW),
        (*point, NARROW, max(LANES, pixels * MAPS)),
    ]


def random_network(
    channels: int, spacing: Sequence[float], rng: np.random.Generator
) -> list[Layer]:
    *hidden, last = layer_shapes(channels, spacing)
    layers = [*(random_layer(shape, rng, 0.8) for shape in hidden), random_layer(last, rng, 0.1)]
    # Start as rectified differences in opposite pairs, which is most of what edges need.
    first = layers[0].weights.reshape(-1, channels, WIDE)
    first[..., : WIDE - 8] = 2 * (first[..., : WIDE - 8] - first[..., : WIDE - 8].mean(axis=0))
    first[..., 1::2] = -first[..., ::2]
    layers[-1].bias[:] = np.resize([-3, -2, -1, 0], len(layers[-1].bias))
    return layers


def look(
    layers: list[Layer],
    values: np.ndarray,
    spacing: Sequence[float],
    runner: Runner,
    pretrained: FeatureMap | None = None,
) -> Sight:
    """Run the network on float32 `values` of shape (z, y, x, channels)."""
    layer = iter(layers)
    changes = halvings(spacing)[1:]
    hinting = None if pretrained is None else next(layer)
    scales = [runner.convolve(to_cells(values, spacing), next(layer))]
    hints = None
    if pretrained is not None and hinting is not None:
        hints = runner.convolve(pretrained.hint_tensor(values.shape[:3]), hinting, rectify=False)
    for z, y, x in changes:
        depth, height, width = scales[-1].shape
        shape = (depth + z) >> z, (height + y) >> y, (width + x) >> x
        halved = runner.resample(scales[-1], shape, (-z, -y, -x), 0.5 ** (z + y + x), hints)
        hints = None  # They are at the scale of the first halving.
        scales.append(runner.convolve(runner.convolve(halved, next(layer)), next(layer)))
    texture, features = scales[0], scales.pop()
    while changes:
        finer = scales.pop() if len(changes) > 1 else runner.convolve(texture, next(layer))
        joined = runner.resample(features, finer.shape, changes.pop(), 1.0, base=finer)
        features = runner.convolve(joined, next(layer))
    return Sight(runner.convolve(features, next(layer), rectify=False), texture, features)


def to_cells(values: np.ndarray, spacing: Sequence[float], channels: int = 0) -> Tensor:
    """Gather each cell's pixels into its channels, of which there are at least `channels`."""
    cell = cell_shape(spacing)
    z, y, x = (-(-length // size) for length, size in zip(values.shape, cell, strict=False))
    channels = max(channels, math.prod(cell) * values.shape[3])
    tensor = Tensor.zeros((z, y, x), (int(len(spacing) == 3), 1, 1), channels)
    for pixels, slots in _cell_slots(values, tensor, cell):
        _copy(pixels, slots)
    return tensor


def to_pixels(maps: Tensor, shape: tuple[int, ...], spacing: Sequence[float]) -> np.ndarray:
    """The network's maps as (MAPS, z, y, x)."""
    values = np.empty((MAPS, *shape), np.float32)
    for pixels, slots in _cell_slots(np.moveaxis(values, 0, -1), maps, cell_shape(spacing)):
        _copy(slots, pixels)
    return values


def _cell_slots(
    values: np.ndarray, cells: Tensor, cell: Triple
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each place in a cell, views of its pixels and of the channels that hold them."""
    channels = values.shape[3]
    for slot, (z, y, x) in enumerate(np.ndindex(cell)):
        pixels = values[z :: cell[0], y :: cell[1], x :: cell[2]]
        depth, height, width, _ = pixels.shape
        yield pixels, cells.values[:depth, :height, :width, slot * channels : (slot + 1) * channels]


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    # NumPy is slow when its innermost loop is as short as the channels.
    for channel in range(source.shape[3]):
        target[..., channel] = source[..., channel]
