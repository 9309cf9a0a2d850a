"""3×3 convolution by Winograd's F(4×4, 3×3), which needs a quarter of the multiplications.

A tile's 6×6 inputs are transformed to 36 points, at each of which the convolution is a product of
matrices over the channels. The results are transformed back to the tile's 4×4 outputs. Tiles are
numbered row by row. Slices of a volume that the window reaches count as further channels.

References
----------
Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", CVPR 2016.
"""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.matmul import ROWS, affine, multiply
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES, larger, load, multiply_add, store
from typicalcut.nn.kernels import Triple, clear_around, position

TILE, _WINDOW, POINTS = 4, 6, 36
_BATCH = 4 * ROWS  # tiles whose points stay in the second cache
_LEVEL = _WINDOW + 1  # the point that adds alike to all of a tile's outputs
_AXIS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_TAPS_TO_POINTS = np.kron(_AXIS, _AXIS).astype(np.float32)


def to_points(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights of (z, 3, 3, in, out) as (POINTS, z·in, out), and the bias as (POINTS, out)."""
    taps = np.ascontiguousarray(weights.transpose(1, 2, 0, 3, 4)).reshape(9, -1)
    points, biases = _mixed(taps, False), np.zeros((POINTS, len(bias)), np.float32)
    biases[_LEVEL] = bias
    return points.reshape(POINTS, -1, len(bias)), biases


def to_taps(gradient: np.ndarray, depth: int) -> np.ndarray:
    """The transpose of `to_points`, for the weights."""
    taps = _mixed(gradient.reshape(POINTS, -1), True)
    return taps.reshape(3, 3, depth, -1, gradient.shape[2]).transpose(2, 0, 1, 3, 4)


def _mixed(rows: np.ndarray, back: bool) -> np.ndarray:
    out = aligned_floats((9 if back else POINTS, rows.shape[1]))
    affine(_TAPS_TO_POINTS, back, rows, np.zeros(rows.shape[1], np.float32), -np.inf, out)
    return out


def workspace(points: np.ndarray) -> np.ndarray:
    """One thread's row for each point: a half-transformed tile, a batch's outputs, its inputs."""
    # The spare vectors take the overrun of odd channels, and spread the rows over the cache.
    return aligned_floats((POINTS, _BATCH * (points.shape[1] + points.shape[2]) + 3 * LANES))


@helper
def _input_line(source: np.ndarray, at: int, step: int, out: np.ndarray, to: int, gap: int) -> None:
    """It is written in differences, so that flat ground stays exactly flat."""
    a, b, c = load(source, at), load(source, at + step), load(source, at + 2 * step)
    d, e, f = load(source, at + 3 * step), load(source, at + 4 * step), load(source, at + 5 * step)
    even, odd = e - c, d - b
    store(out, to, multiply_add(a - c, 4.0, even))
    store(out, to + gap, multiply_add(b + c, -4.0, d + e))
    store(out, to + 2 * gap, multiply_add(b - c, 4.0, e - d))
    store(out, to + 3 * gap, multiply_add(odd, 2.0, even))
    store(out, to + 4 * gap, multiply_add(odd, -2.0, even))
    store(out, to + 5 * gap, multiply_add(odd, -4.0, f - d))


@helper
def _output_line(
    source: np.ndarray, at: int, step: int, floor: float, out: np.ndarray, to: int, gap: int
) -> None:
    a, b, c = load(source, at), load(source, at + step), load(source, at + 2 * step)
    d, e, f = load(source, at + 3 * step), load(source, at + 4 * step), load(source, at + 5 * step)
    even, odd, far_even, far_odd = b + c, b - c, d + e, d - e
    store(out, to, larger(a + even + far_even, floor))
    store(out, to + gap, larger(multiply_add(far_odd, 2.0, odd), floor))
    store(out, to + 2 * gap, larger(multiply_add(far_even, 4.0, even), floor))
    store(out, to + 3 * gap, larger(multiply_add(far_odd, 8.0, odd) + f, floor))


@helper
def _grad_line(source: np.ndarray, at: int, step: int, out: np.ndarray, to: int, gap: int) -> None:
    """The transpose of `_output_line`."""
    a, b = load(source, at), load(source, at + step)
    c, d = load(source, at + 2 * step), load(source, at + 3 * step)
    far_even, far_odd = multiply_add(c, 4.0, a), multiply_add(d, 4.0, b)
    store(out, to, a)
    store(out, to + gap, (a + c) + (b + d))
    store(out, to + 2 * gap, (a + c) - (b + d))
    store(out, to + 3 * gap, multiply_add(far_odd, 2.0, far_even))
    store(out, to + 4 * gap, multiply_add(far_odd, -2.0, far_even))
    store(out, to + 5 * gap, d)


@helper
def _corner(shape: Triple, tile: int) -> Triple:
    down, across = (shape[1] + TILE - 1) // TILE, (shape[2] + TILE - 1) // TILE
    row = tile // across
    return row // down, row % down * TILE, tile % across * TILE


@helper
def _inputs(
    source: np.ndarray, shape: Triple, tiles: tuple[int, int], terms: int, work: np.ndarray, to: int
) -> None:
    """Write the points of some tiles, given as the first and their count, from column `to` on."""
    ins, gap, line = source.shape[3], work.shape[1], position(source, 0, 1, 0)
    beside = (len(source) - shape[0] - terms // ins + 1) // 2  # padding that the window skips
    for tile in range(tiles[0], tiles[0] + tiles[1]):
        z, y, x = _corner(shape, tile)
        for dz in range(terms // ins):
            for channel in range(0, ins, LANES):
                at = position(source, z + beside + dz, y, x) + channel
                for k in range(_WINDOW):
                    _input_line(source, at + k * ins, line, work, k * gap, _WINDOW * gap)
                for row in range(0, POINTS * gap, _WINDOW * gap):
                    _input_line(work, row, gap, work, row + to + channel, gap)
            to += ins


@kernel
def convolve(
    source: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: float,
    out: np.ndarray,
    shape: Triple,
    pad: Triple,
    tiles: tuple[int, int],
    work: np.ndarray,
) -> None:
    """`out = max(source * weights + bias, floor)`, for a span of whole rows of tiles."""
    _, terms, outs = weights.shape
    gap, line, inputs = work.shape[1], position(out, 0, 1, 0), LANES + _BATCH * outs
    for first in range(tiles[0], tiles[1], _BATCH):
        count = tiles[1] - first if first + _BATCH > tiles[1] else _BATCH
        _inputs(source, shape, (first, count), terms, work, inputs)
        for point in range(POINTS):
            size, walk = (count, terms, outs), (point * gap + inputs, terms, 1)
            at, biases, to = point * terms * outs, (point * outs, 0), point * gap + LANES
            multiply(size, work, walk, weights, at, bias, biases, -np.inf, work, to)
        for tile in range(count):
            z, y, x = _corner(shape, first + tile)
            for channel in range(0, outs, LANES):
                at, step = LANES + tile * outs + channel, _WINDOW * gap
                to = position(out, z + pad[0], y + 1, x + 1) + channel
                for k in range(_WINDOW):
                    _output_line(work, at + k * gap, step, -np.inf, work, k * gap, step)
                for k in range(TILE):
                    _output_line(work, k * step, gap, floor, out, to + k * line, outs)
            for row in range(y, y + TILE):
                if x + TILE >= shape[2] and row < shape[1]:
                    clear_around(out, shape, pad, z, row)


@kernel
def add_gradient(
    source: np.ndarray,
    grad: np.ndarray,
    shape: Triple,
    pad: Triple,
    n_tiles: int,
    out: np.ndarray,
    work: np.ndarray,
) -> None:
    """Add to `out` the gradient of the weights at each point."""
    _, terms, outs = out.shape
    gap, line, inputs = work.shape[1], position(grad, 0, 1, 0), LANES + _BATCH * outs
    for first in range(0, n_tiles, _BATCH):
        count = n_tiles - first if first + _BATCH > n_tiles else _BATCH
        _inputs(source, shape, (first, count), terms, work, inputs)
        for tile in range(count):
            z, y, x = _corner(shape, first + tile)
            for channel in range(0, outs, LANES):
                at = position(grad, z + pad[0], y + 1, x + 1) + channel
                to, step = LANES + tile * outs + channel, _WINDOW * gap
                for k in range(TILE):
                    _grad_line(grad, at + k * outs, line, work, k * gap, step)
                for k in range(_WINDOW):
                    _grad_line(work, k * step, gap, work, to + k * step, gap)
        for point in range(POINTS):
            size, walk = (terms, count, outs), (point * gap + inputs, 1, terms)
            to = point * terms * outs
            multiply(size, work, walk, work, point * gap + LANES, out, (to, outs), -np.inf, out, to)
