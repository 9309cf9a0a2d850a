"""Halving and linear interpolation of stacks of planes, as (..., y, x) in float32."""

import numpy as np

from typicalcut._numba.cache import kernel


def halved(planes: np.ndarray, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    """The mean of each two pixels along `axes`. An odd side's last pixel stays as it is."""
    for axis in axes:
        lines = planes.swapaxes(axis, 0)
        sums = lines[::2].copy(order="K")
        sums[: len(lines) // 2] += lines[1::2]
        sums[: len(lines) // 2] *= np.float32(0.5)
        planes = sums.swapaxes(axis, 0)
    return planes


def zoomed(planes: np.ndarray, shape: tuple[int, ...], zoom: tuple[float, ...]) -> np.ndarray:
    """Magnified by `zoom` about the first corner, and cut or continued to `shape`."""
    factors = list(zoom)
    for axis in (-2, -1):
        while factors[axis] < 0.6:  # Interpolating alone would skip pixels.
            planes, factors[axis] = halved(planes, (axis,)), 2 * factors[axis]
    if factors == [1, 1] and planes.shape[-2:] == shape:
        return planes
    stack = np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])
    out = np.empty((len(stack), *shape), np.float32)
    rows, columns = map(_taps, stack.shape[1:], shape, factors)
    _interpolate(stack, *rows, *columns, out)
    return out.reshape(*planes.shape[:-2], *shape)


def _taps(old: int, new: int, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """For each new position, the old one before it, and how far it is on the way to the next."""
    places = ((np.arange(new) + 0.5) / zoom - 0.5).clip(0, old - 1)
    return places.astype(np.uint32), (places % 1).astype(np.float32)


@kernel
def _interpolate(
    planes: np.ndarray,
    rows: np.ndarray,
    downs: np.ndarray,
    columns: np.ndarray,
    acrosses: np.ndarray,
    out: np.ndarray,
) -> None:
    count, height, width = planes.shape
    wide, line = np.zeros((height + 1, len(columns)), np.float32), np.zeros(width + 1, np.float32)
    for plane in range(count):
        for y in range(height):
            source, target = planes[plane, y], wide[y]
            for x in range(width):
                line[x] = source[x]
            for x in range(len(columns)):
                left = line[columns[x]]
                target[x] = left + acrosses[x] * (line[np.uint32(columns[x] + 1)] - left)
        for y in range(len(rows)):
            above, below, target = wide[rows[y]], wide[rows[y] + 1], out[plane, y]
            down = downs[y]
            for x in range(len(target)):
                target[x] = above[x] + down * (below[x] - above[x])
