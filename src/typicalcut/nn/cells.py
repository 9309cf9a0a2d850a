"""Space-to-depth: the U-Net works on cells of 2×2 pixels, whose values are its channels."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.threads import run_all, spans
from typicalcut.nn.kernels import Triple
from typicalcut.nn.tensor import Tensor

_WORTH_A_THREAD = 1 << 16  # pixels


@lru_cache
def halvings(spacing: tuple[float, ...], count: int) -> tuple[Triple, ...]:
    """For each scale, 1 on the axes that it halves. Coarse axes wait for the others."""
    sizes = [math.inf] * (3 - len(spacing)) + list(spacing)
    found = []
    for _ in range(count):
        z, y, x = (int(size < 1.5 * min(sizes)) for size in sizes)
        found.append((z, y, x))
        sizes = [size * (1 + halved) for size, halved in zip(sizes, found[-1], strict=True)]
    return tuple(found)


def cell_shape(spacing: Sequence[float]) -> Triple:
    z, y, x = halvings(tuple(spacing), 1)[0]
    return z + 1, y + 1, x + 1


def to_cells(values: np.ndarray, spacing: Sequence[float], channels: int = 0) -> Tensor:
    """Gather each cell's pixels into its channels, of which there are at least `channels`."""
    cell = cell_shape(spacing)
    z, y, x = (-(-length // size) for length, size in zip(values.shape, cell, strict=False))
    channels = max(channels, math.prod(cell) * values.shape[3])
    tensor = Tensor.zeros((z, y, x), (int(len(spacing) == 3), 1, 1), channels)
    _gather(np.ascontiguousarray(values, np.float32), cell, tensor.data, tensor.pad)
    return tensor


def to_pixels(
    cells: Tensor, shape: tuple[int, ...], spacing: Sequence[float], count: int, workers: int = 1
) -> np.ndarray:
    """The `count` values that `cells` holds for each pixel, as (count, z, y, x)."""
    values = np.empty((count, *shape), np.float32)
    cell, parts = (
        cell_shape(spacing),
        spans(shape[0] * shape[1], math.prod(shape) // _WORTH_A_THREAD),
    )
    run_all(lambda rows: _scatter(cells.data, cells.pad, cell, rows, values), parts, workers)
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
    count, _, height, width = values.shape
    source, shift = cells.ravel(), cell[2] - 1
    for row in range(rows[0], rows[1]):
        z, y = row // height, row % height
        first = _slots(cells, pad, cell, z, y, count)
        for kind in range(count):
            line = values[kind, z, y]
            for x in range(width):
                at = first + kind + (x >> shift) * cells.shape[3] + (x & shift) * count
                line[x] = source[np.uint64(at)]
