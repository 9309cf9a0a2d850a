"""Each object as its runs of pixels, and the sums that need nothing more."""

from typing import NamedTuple, Self

import numpy as np

from typicalcut._numba.cache import Kernel, helper, kernel
from typicalcut._numba.threads import run_all, spans
from typicalcut.core.runs import Runs

_PIXELS_PER_TASK = 100_000
_TASKS_PER_WORKER = 8  # Objects differ in size, so equal shares of them are not equal work.


class Objects(NamedTuple):
    """Object k has the label `values[k]` and the runs `runs[bounds[k]:bounds[k + 1]]`."""

    values: np.ndarray
    runs: np.ndarray  # z, y, first x and last x, in scan order
    bounds: np.ndarray
    volume: np.ndarray  # (Z, Y, X) of int32, in which each object has a number of its own
    workers: int

    @classmethod
    def of(cls, labels: np.ndarray, workers: int) -> Self:
        """Every label but 0, rising. A picture is a volume of one slice."""
        found = Runs.of(labels)
        volume = np.ascontiguousarray(labels if labels.dtype == np.int32 else found.painted())
        volume = volume.reshape(-1, *labels.shape[-2:])
        kept = found.values != 0
        numbers = np.where(kept, kept.cumsum() - 1, -1)
        runs, bounds = _grouped(found.lengths, found.segments, numbers, *volume.shape[1:])
        return cls(found.values[kept], runs, bounds[: kept.sum() + 1], volume, workers)

    def each(self, measure: Kernel, shape: tuple[int, ...], *arrays: np.ndarray) -> np.ndarray:
        """An array of `shape` per object, which `measure(runs, bounds, *arrays, out)` fills."""
        out = np.zeros((len(self.values), *shape))

        def task(span: tuple[int, int]) -> None:
            start, stop = span
            measure(self.runs, self.bounds[start : stop + 1], *arrays, out[start:stop])

        tasks = min(self.volume.size // _PIXELS_PER_TASK, _TASKS_PER_WORKER * self.workers)
        run_all(task, spans(len(out), tasks), self.workers)
        return out


@kernel
def _grouped(
    lengths: np.ndarray, segments: np.ndarray, numbers: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of the runs by their segments' `numbers`, without those that have -1."""
    bounds = np.zeros(len(numbers) + 2, np.int64)
    for segment in segments:
        if numbers[segment] >= 0:
            bounds[numbers[segment] + 2] += 1
    for number in range(len(numbers)):
        bounds[number + 2] += bounds[number + 1]
    runs = np.empty((bounds[-1], 4), np.int32)
    z, y, x = 0, 0, 0
    for run in range(len(lengths)):
        number = numbers[segments[run]]
        if number >= 0:
            at = bounds[number + 1]
            runs[at, 0], runs[at, 1] = z, y
            runs[at, 2], runs[at, 3] = x, x + lengths[run] - 1
            bounds[number + 1] += 1
        x += lengths[run]
        if x == width:
            x, y = 0, y + 1
            if y == height:
                y, z = 0, z + 1
    return runs, bounds


@helper
def run_at(runs: np.ndarray, at: int) -> tuple[np.int64, np.int64, np.int64, np.int64]:
    z, y = np.int64(runs[at, 0]), np.int64(runs[at, 1])
    return z, y, np.int64(runs[at, 2]), np.int64(runs[at, 3])


@helper
def label_of(volume: np.ndarray, runs: np.ndarray, at: int) -> int:
    return volume[runs[at, 0], runs[at, 1], runs[at, 2]]


@helper
def holds(volume: np.ndarray, z: int, y: int, x: int, label: int) -> bool:
    """False beyond the frame."""
    at_z, at_y, at_x = np.uint32(z), np.uint32(y), np.uint32(x)  # -1 becomes too large
    depth, height, width = volume.shape
    return at_z < depth and at_y < height and at_x < width and volume[at_z, at_y, at_x] == label


class Moments(NamedTuple):
    """Per object, in pixels along each axis."""

    areas: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    centroids: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, objects: Objects, origin: tuple[int, ...]) -> Self:
        """`origin` is the place of the first pixel, along as many axes as there are."""
        ndim = len(origin)
        found = objects.each(_sum_moments, (7, 3))[..., -ndim:]
        areas = found[:, 0, 0]
        lowest, highest = (found[:, row].astype(np.int64) + origin for row in (1, 2))
        means = found[:, 3] / areas[:, None]
        products = found[:, -ndim:] / areas[:, None, None]
        covariances = products - means[:, :, None] * means[:, None, :]
        centroids = (lowest * areas[:, None] + found[:, 3]) / areas[:, None]
        return cls(areas.astype(np.int64), lowest, highest, centroids, covariances)


@kernel
def _sum_moments(runs: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """Rows: area, lowest, highest, then sums of places and of their products, from the lowest."""
    place = np.empty(3)
    for k in range(len(out)):
        for axis in range(3):
            out[k, 1, axis] = np.inf
        for at in range(bounds[k], bounds[k + 1]):
            for axis in range(3):
                out[k, 1, axis] = min(out[k, 1, axis], runs[at, axis])
                out[k, 2, axis] = max(out[k, 2, axis], runs[at, axis + (axis == 2)])
        for at in range(bounds[k], bounds[k + 1]):
            length = runs[at, 3] - runs[at, 2] + 1.0
            for axis in range(3):
                place[axis] = runs[at, axis] - out[k, 1, axis]
            place[2] += (length - 1) / 2
            for axis in range(3):
                out[k, 0, axis] += length
                out[k, 3, axis] += length * place[axis]
                for other in range(3):
                    out[k, 4 + axis, other] += length * place[axis] * place[other]
            out[k, 6, 2] += length * (length * length - 1) / 12  # the spread within the run


STATISTICS = ("mean", "sum", "min", "max", "std")


def intensities(objects: Objects, pixels: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The `STATISTICS` of each object and channel, over pixels that are neither masked nor NaN."""
    dtype = pixels.dtype.newbyteorder("=")
    if dtype not in (np.uint8, np.uint16, np.float32):  # Each type costs a compilation.
        dtype = np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64)
    shape = objects.volume.shape
    pixels = np.ascontiguousarray(pixels, dtype).reshape(*shape, -1)
    mask = np.empty((0, 0, 0), bool) if mask is None else np.ascontiguousarray(mask).reshape(shape)
    return objects.each(_sum_intensities, (pixels.shape[-1], len(STATISTICS)), pixels, mask)


@kernel
def _sum_intensities(
    runs: np.ndarray, bounds: np.ndarray, pixels: np.ndarray, mask: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(out)):
        for channel in range(pixels.shape[3]):
            # Squares are of distances from the first value, so a large offset costs no precision.
            count, total, squares, shifted, anchor = 0, 0.0, 0.0, 0.0, 0.0
            lowest, highest = np.inf, -np.inf
            for at in range(bounds[k], bounds[k + 1]):
                z, y, first, last = run_at(runs, at)
                for x in range(first, last + 1):
                    value = np.float64(pixels[z, y, np.uint32(x), channel])
                    if value != value or (len(mask) and not mask[z, y, x]):
                        continue
                    anchor = anchor if count else value
                    count, total = count + 1, total + value
                    shifted, squares = shifted + (value - anchor), squares + (value - anchor) ** 2
                    lowest, highest = min(lowest, value), max(highest, value)
            if count == 0:
                total = lowest = highest = np.nan
            deviation = np.sqrt(abs(squares / count - (shifted / count) ** 2))
            for column, figure in enumerate((total / count, total, lowest, highest, deviation)):
                out[k, channel, column] = figure
