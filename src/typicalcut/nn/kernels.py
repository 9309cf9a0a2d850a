"""Operations on arrays laid out as `tensor.Tensor` describes. SIMD vectors run along channels."""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.matmul import multiply
from typicalcut._numba.simd import LANES, load, multiply_add, repeated, store, where_positive

Triple = tuple[int, int, int]


@helper
def position(data: np.ndarray, z: int, y: int, x: int) -> int:
    return ((z * data.shape[1] + y) * data.shape[2] + x) * data.shape[3]


@helper
def add_lanes(out: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    for lane in range(0, count, LANES):
        store(out, to + lane, load(out, to + lane) + load(source, at + lane))


@helper
def _clear(data: np.ndarray, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store(data, at, repeated(0))


@helper
def clear_around(data: np.ndarray, shape: Triple, pad: Triple, z: int, y: int) -> None:
    """Zero the padding that follows row (z, y), and for the first row all that precedes it."""
    if z == 0 and y == 0:
        _clear(data, 0, position(data, pad[0], pad[1], pad[2]))
    following = data.size
    if y + 1 < shape[1]:
        following = position(data, z + pad[0], y + 1 + pad[1], pad[2])
    elif z + 1 < shape[0]:
        following = position(data, z + 1 + pad[0], pad[1], pad[2])
    _clear(data, position(data, z + pad[0], y + pad[1], shape[2] + pad[2]), following)


@kernel
def pointwise(
    source: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: float,
    out: np.ndarray,
    shape: Triple,
    pad: Triple,
    rows: tuple[int, int],
) -> None:
    """`out = max(source @ weights + bias, floor)` at each position."""
    size = shape[2], source.shape[3], len(bias)
    for row in range(rows[0], rows[1]):
        z, y = row // shape[1], row % shape[1]
        walk = position(source, z + pad[0], y + pad[1], pad[2]), size[1], 1
        to = position(out, z + pad[0], y + pad[1], pad[2])
        multiply(size, source, walk, weights, 0, bias, (0, 0), floor, out, to)
        clear_around(out, shape, pad, z, y)


@kernel
def gate(grad: np.ndarray, output: np.ndarray, rectified: bool, bias_gradient: np.ndarray) -> None:
    """Zero `grad` where a rectifier was off, and add its sum over positions to `bias_gradient`."""
    channels = len(bias_gradient)
    for at in range(0, grad.size, channels):
        for channel in range(0, channels, LANES):
            lanes = load(grad, at + channel)
            if rectified:
                lanes = where_positive(load(output, at + channel), lanes)
                store(grad, at + channel, lanes)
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
                start = position(source, from_z + pad[0], from_y + pad[1], pad[2])
                for at in range(0, len(line), LANES):
                    store(line, at, multiply_add(load(source, start + at), share, load(line, at)))
        for x in range(shape[2]):
            to = position(out, z + pad[0], y + pad[1], x + pad[2])
            first, last = _taps(x, change[2], source_shape[2])
            for channel in range(0, channels, LANES):
                lanes = load(base, to + channel) if base.size else repeated(0)
                for from_x in range(first, last):
                    weight = _tap_weight(x, from_x, change[2])
                    lanes = multiply_add(load(line, from_x * channels + channel), weight, lanes)
                store(out, to + channel, lanes)
        clear_around(out, shape, pad, z, y)
