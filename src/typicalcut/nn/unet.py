"""The network that looks at pixels and says where boundaries run.

It works on cells of 2×2 pixels, goes down three more halvings for context, and comes back up.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all, spans
from typicalcut.nn.features import HINTS, FeatureMap
from typicalcut.nn.kernels import Triple
from typicalcut.nn.optimizer import random_layer
from typicalcut.nn.tensor import Layer, Runner, Tensor

# Each pixel gets the log-odds of a boundary within each of these distances, and of an object.
REACHES = (0, 2, 6)
ON, NEAR, AROUND, OBJECT = range(4)
MAPS = 4
THICK = 2  # in units of the smallest spacing; boundaries across coarser axes are not marked
WIDE, NARROW = 2 * LANES, LANES
_HALVINGS = 4
HINT_SHAPE = (1, 3, 3, HINTS, WIDE)  # a network with pretrained features starts with this layer
_BAND_PIXELS = 1 << 16


class Sight(NamedTuple):
    """What the network saw, by cell."""

    maps: Tensor  # MAPS log-odds for each pixel of the cell in turn
    texture: Tensor | None  # the first layer's responses
    context: Tensor  # the last hidden layer's


class Band(NamedTuple):
    """Some slices of a volume or rows of a picture, and a tensor that covers their cells."""

    box: tuple[int, int, int, int]  # the start and stop along z, then along y
    data: np.ndarray
    origin: Triple  # where in `data` the whole picture's first cell would be


@lru_cache
def _halvings(*spacing: float) -> tuple[Triple, ...]:
    """For each scale, 1 on the axes that it halves. Coarse axes wait for the others."""
    sizes = [math.inf] * (3 - len(spacing)) + list(spacing)
    found = []
    for _ in range(_HALVINGS):
        z, y, x = (int(size < 1.5 * min(sizes)) for size in sizes)
        found.append((z, y, x))
        sizes = [size * (1 + halved) for size, halved in zip(sizes, found[-1], strict=True)]
    return tuple(found)


def cell_shape(spacing: Sequence[float]) -> Triple:
    z, y, x = _halvings(*spacing)[0]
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
    keep_texture: bool = True,
) -> Sight:
    """Run the network on float32 `values` of shape (z, y, x, channels)."""
    layer = iter(layers)
    changes = list(_halvings(*spacing)[1:])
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
    texture, features = scales[0] if keep_texture else None, scales.pop()
    while changes:
        # Each tensor is let go as soon as it can be, as these set the peak of memory.
        finer = scales.pop() if len(changes) > 1 else runner.convolve(scales.pop(), next(layer))
        finer = runner.resample(features, finer.shape, changes.pop(), 1.0, base=finer)
        features = runner.convolve(finer, next(layer))
        del finer
    return Sight(runner.convolve(features, next(layer), rectify=False), texture, features)


def texture_bands(layer: Layer, values: np.ndarray, spacing: Sequence[float]) -> Iterator[Band]:
    """The first `layer`'s responses again, a band at a time."""
    axis, (depth, height) = 3 - len(spacing), values.shape[:2]
    cell = cell_shape(spacing)[axis]
    for start, stop in _bands(values.shape[:3], axis, 8 * cell):
        first = max(start - cell, 0)
        seen = values[(slice(None),) * axis + (slice(first, stop + cell),)]
        texture = Runner().convolve(to_cells(seen, spacing), layer)
        (z, y, x), skipped = texture.pad, first // cell
        if axis:
            yield Band((0, depth, start, stop), texture.data, (z, y - skipped, x))
        else:
            yield Band((start, stop, 0, height), texture.data, (z - skipped, y, x))


def _bands(shape: tuple[int, ...], axis: int, unit: int) -> list[tuple[int, int]]:
    """Spans along `axis` that fit in the cache, in multiples of `unit`."""
    step = unit * max(1, _BAND_PIXELS * shape[axis] // math.prod(shape) // unit)
    return [(start, min(start + step, shape[axis])) for start in range(0, shape[axis], step)]


def to_cells(values: np.ndarray, spacing: Sequence[float], channels: int = 0) -> Tensor:
    """Gather each cell's pixels into its channels, of which there are at least `channels`."""
    cell = cell_shape(spacing)
    z, y, x = (-(-length // size) for length, size in zip(values.shape, cell, strict=False))
    channels = max(channels, math.prod(cell) * values.shape[3])
    tensor = Tensor.zeros((z, y, x), (int(len(spacing) == 3), 1, 1), channels)
    _gather(np.ascontiguousarray(values, np.float32), cell, tensor.data, tensor.pad)
    return tensor


def to_pixels(
    maps: Tensor, shape: tuple[int, ...], spacing: Sequence[float], workers: int = 1
) -> np.ndarray:
    """The network's maps as (MAPS, z, y, x)."""
    values = np.empty((MAPS, *shape), np.float32)
    cell, parts = cell_shape(spacing), spans(shape[0] * shape[1], math.prod(shape) // _BAND_PIXELS)
    run_all(lambda rows: _scatter(maps.data, maps.pad, cell, rows, values), parts, workers)
    return values


@helper
def first_cell(data: np.ndarray, z: int, y: int, shift: Triple, pad: Triple) -> int:
    """The position of the cell that holds the first pixel of a row."""
    row = ((z >> shift[0]) + pad[0]) * data.shape[1] + (y >> shift[1]) + pad[1]
    return (row * data.shape[2] + pad[2]) * data.shape[3]


@helper
def _slots(cells: np.ndarray, pad: Triple, cell: Triple, z: int, y: int, channels: int) -> int:
    """Where in `cells` a row's first pixel is held."""
    shift = cell[0] - 1, cell[1] - 1, cell[2] - 1
    slot = (z % cell[0] * cell[1] + y % cell[1]) * cell[2]
    return first_cell(cells, z, y, shift, pad) + slot * channels


@kernel
def _gather(values: np.ndarray, cell: Triple, cells: np.ndarray, pad: Triple) -> None:
    depth, height, width, channels = values.shape
    source, target, run = values.ravel(), cells.ravel(), cell[2] * channels
    for row in range(depth * height):
        line = source[row * width * channels : (row + 1) * width * channels]
        slots = target[_slots(cells, pad, cell, row // height, row % height, channels) :]
        for place in range(run):
            for x in range((len(line) - place + run - 1) // run):
                slots[np.uint64(x * cells.shape[3] + place)] = line[np.uint64(x * run + place)]


@kernel
def _scatter(
    cells: np.ndarray, pad: Triple, cell: Triple, rows: tuple[int, int], values: np.ndarray
) -> None:
    _, _, height, width = values.shape
    source, shift = cells.ravel(), cell[2] - 1
    for row in range(rows[0], rows[1]):
        z, y = row // height, row % height
        first = _slots(cells, pad, cell, z, y, MAPS)
        for x in range(width):
            at = first + (x >> shift) * cells.shape[3] + (x & shift) * MAPS
            for kind in range(MAPS):
                values[kind, z, y, x] = source[np.uint64(at + kind)]
