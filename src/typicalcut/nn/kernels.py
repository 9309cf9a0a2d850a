"""Convolution, resampling and their gradients, on arrays laid out as `tensor.Tensor` describes.

SIMD vectors run along channels, and eight positions are worked on at once.
"""

from typing import Any

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import (
    LANES,
    larger,
    load,
    load_repeated,
    multiply_add,
    repeated,
    store,
    where_positive,
)

TILE = 8
Triple = tuple[int, int, int]


@helper
def _position(data: np.ndarray, z: int, y: int, x: int) -> int:
    return ((z * data.shape[1] + y) * data.shape[2] + x) * data.shape[3]


@helper
def _products(
    sums: Any, scalars: np.ndarray, walk: Triple, vectors: np.ndarray, run: Triple
) -> Any:
    """Add to each of eight sums a run of scalars times a shared run of vectors."""
    s0, s1, s2, s3, s4, s5, s6, s7 = sums
    at, step, apart = walk
    position, stride, count = run
    for _ in range(count):
        vector = load(vectors, position)
        s0 = multiply_add(load_repeated(scalars, at), vector, s0)
        s1 = multiply_add(load_repeated(scalars, at + apart), vector, s1)
        s2 = multiply_add(load_repeated(scalars, at + 2 * apart), vector, s2)
        s3 = multiply_add(load_repeated(scalars, at + 3 * apart), vector, s3)
        s4 = multiply_add(load_repeated(scalars, at + 4 * apart), vector, s4)
        s5 = multiply_add(load_repeated(scalars, at + 5 * apart), vector, s5)
        s6 = multiply_add(load_repeated(scalars, at + 6 * apart), vector, s6)
        s7 = multiply_add(load_repeated(scalars, at + 7 * apart), vector, s7)
        at += step
        position += stride
    return s0, s1, s2, s3, s4, s5, s6, s7


@helper
def _eight(lanes: Any) -> Any:
    return lanes, lanes, lanes, lanes, lanes, lanes, lanes, lanes


@helper
def add_lanes(out: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    for lane in range(0, count, LANES):
        store(out, to + lane, load(out, to + lane) + load(source, at + lane))


@helper
def _clear(data: np.ndarray, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store(data, at, repeated(0))


@helper
def _clear_around(data: np.ndarray, shape: Triple, pad: Triple, z: int, y: int) -> None:
    """Zero the padding that follows row (z, y), and for the first row all that precedes it."""
    if z == 0 and y == 0:
        _clear(data, 0, _position(data, pad[0], pad[1], pad[2]))
    following = data.size
    if y + 1 < shape[1]:
        following = _position(data, z + pad[0], y + 1 + pad[1], pad[2])
    elif z + 1 < shape[0]:
        following = _position(data, z + 1 + pad[0], pad[1], pad[2])
    _clear(data, _position(data, z + pad[0], y + pad[1], shape[2] + pad[2]), following)


@kernel
def convolve(
    source: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: float,
    out: np.ndarray,
    shape: Triple,
    pad: Triple,
    rows: tuple[int, int],
) -> None:
    """`out = max(source * weights + bias, floor)`, with weights of shape (z, y, x, in, out)."""
    depth, height, width, ins, outs = weights.shape
    run = width * ins
    for row in range(rows[0], rows[1]):
        z, y = row // shape[1], row % shape[1]
        for x in range(0, shape[2], TILE):
            for channel in range(0, outs, LANES):
                sums = _eight(load(bias, channel))
                for dz in range(depth):
                    for dy in range(height):
                        at = _position(
                            source,
                            z + pad[0] + dz - depth // 2,
                            y + pad[1] + dy - height // 2,
                            x + pad[2] - width // 2,
                        )
                        first = (dz * height + dy) * run * outs + channel
                        sums = _products(sums, source, (at, 1, ins), weights, (first, outs, run))
                to = _position(out, z + pad[0], y + pad[1], x + pad[2]) + channel
                for along in range(TILE):
                    store(out, to + along * outs, larger(sums[along], floor))
        _clear_around(out, shape, pad, z, y)


@helper
def dense(
    source: np.ndarray,
    count: int,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: float,
    out: np.ndarray,
) -> None:
    """`convolve` with a 1×1×1 window, on `count` rows rounded up to a multiple of TILE."""
    ins, outs = weights.shape[3:]
    for row in range(0, count, TILE):
        for channel in range(0, outs, LANES):
            walk, run = (row * ins, 1, ins), (channel, outs, ins)
            sums = _products(_eight(load(bias, channel)), source, walk, weights, run)
            for along in range(TILE):
                store(out, (row + along) * outs + channel, larger(sums[along], floor))


@kernel
def add_weight_gradient(
    source: np.ndarray, grad: np.ndarray, shape: Triple, pad: Triple, width: int, out: np.ndarray
) -> None:
    """Add to `out`, of shape (z, y, x·in rounded up to TILE, out), the gradient of the weights."""
    depth, height, run, outs = out.shape
    ins = source.shape[3]
    for z in range(pad[0], shape[0] + pad[0]):
        for y in range(pad[1], shape[1] + pad[1]):
            for start in range(0, shape[2], 128):  # short runs stay in the first cache
                first, count = _position(grad, z, y, pad[2] + start), min(128, shape[2] - start)
                for tap in range(depth * height):
                    dz, dy = tap // height - depth // 2, tap % height - height // 2
                    at = _position(source, z + dz, y + dy, pad[2] + start - width // 2)
                    for k in range(0, run, TILE):
                        for channel in range(0, outs, LANES):
                            walk, along = (at + k, ins, 1), (first + channel, outs, count)
                            sums = _products(_eight(repeated(0)), source, walk, grad, along)
                            for j in range(TILE):
                                to = (tap * run + k + j) * outs + channel
                                store(out, to, load(out, to) + sums[j])


@kernel
def gate(grad: np.ndarray, output: np.ndarray, rectified: bool, bias_gradient: np.ndarray) -> None:
    """Zero `grad` where a rectifier was off, and add its sum over positions to `bias_gradient`."""
    channels = len(bias_gradient)
    for position in range(0, grad.size, channels):
        for channel in range(0, channels, LANES):
            lanes = load(grad, position + channel)
            if rectified:
                lanes = where_positive(load(output, position + channel), lanes)
                store(grad, position + channel, lanes)
            store(bias_gradient, channel, load(bias_gradient, channel) + lanes)


@helper
def _taps(index: int, change: int, length: int) -> tuple[int, int]:
    """The source indices that reach `index` when an axis is doubled (1), halved (-1) or kept."""
    if change == 0:
        return index, index + 1
    if change > 0:
        return max(0, (index - 1) >> 1), min(length, ((index - 1) >> 1) + 2)
    return max(0, 2 * index - 1), min(length, 2 * index + 3)


@helper
def _tap_weight(index: int, source: int, change: int) -> float:
    if change == 0:
        return 1.0
    fine, coarse = (index, source) if change > 0 else (source, index)
    return 0.75 if fine >> 1 == coarse else 0.25


@kernel
def resample(
    source: np.ndarray,
    source_shape: Triple,
    change: Triple,
    gain: float,
    base: np.ndarray,
    out: np.ndarray,
    shape: Triple,
    pad: Triple,
    rows: tuple[int, int],
) -> None:
    """`out = base + gain ×` linear interpolation, or its transpose. An empty `base` is zero."""
    channels = source.shape[3]
    line = np.empty(source_shape[2] * channels, np.float32)
    for row in range(rows[0], rows[1]):
        z, y = row // shape[1], row % shape[1]
        _clear(line, 0, len(line))
        for from_z in range(*_taps(z, change[0], source_shape[0])):
            for from_y in range(*_taps(y, change[1], source_shape[1])):
                weight = _tap_weight(z, from_z, change[0]) * _tap_weight(y, from_y, change[1])
                share = repeated(gain * weight)
                start = _position(source, from_z + pad[0], from_y + pad[1], pad[2])
                for at in range(0, len(line), LANES):
                    store(line, at, multiply_add(load(source, start + at), share, load(line, at)))
        for x in range(shape[2]):
            to = _position(out, z + pad[0], y + pad[1], x + pad[2])
            first, last = _taps(x, change[2], source_shape[2])
            for channel in range(0, channels, LANES):
                lanes = load(base, to + channel) if base.size else repeated(0)
                for from_x in range(first, last):
                    weight = _tap_weight(x, from_x, change[2])
                    lanes = multiply_add(load(line, from_x * channels + channel), weight, lanes)
                store(out, to + channel, lanes)
        _clear_around(out, shape, pad, z, y)
