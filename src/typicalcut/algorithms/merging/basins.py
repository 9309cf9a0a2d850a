"""The first regions: the basins of a map of boundary strength."""

import numpy as np

from typicalcut.foundations.compiling import kernel
from typicalcut.foundations.graph import GridGraph
from typicalcut.foundations.partition import components

# A pixel never drains across an edge this much weaker than the opposite one, so that
# sharp steps stay exact.
_SHARP = np.float32(0.2)
_LEAN = np.float32(0.1)  # how much colour alone counts on nearly level ground


def basins(height: np.ndarray, affinities: GridGraph) -> tuple[np.ndarray, int]:
    """Flat labels 1..n, and n. Each pixel drains to a lower neighbour, preferring like colour."""
    planes = affinities.planes()
    joined = _drains(_smoothed(height).ravel(), planes.reshape(len(planes), -1), affinities.steps)
    return components(
        GridGraph(joined.reshape(planes.shape), affinities.offsets, affinities.mask), 1
    )


def _smoothed(height: np.ndarray) -> np.ndarray:
    """Blur each slice by [1, 2, 1], which cancels the ripple between places in a cell."""
    slices = height.reshape(-1, *height.shape[-2:])
    smooth = np.empty_like(slices)
    _blur_slices(slices, smooth)
    return smooth


@kernel
def _blur_slices(slices: np.ndarray, out: np.ndarray) -> None:
    _, height, width = slices.shape
    line = np.empty(width + 2, np.float32)
    for z in range(len(slices)):
        for y in range(height):
            above, here, below = (
                slices[z, max(y - 1, 0)],
                slices[z, y],
                slices[z, min(y + 1, height - 1)],
            )
            for x in range(width):
                line[x + 1] = above[x] + below[x] + here[x] + here[x]
            line[0], line[-1] = line[1], line[-2]
            for x in range(width):
                out[z, y, x] = (line[x] + line[x + 2] + line[x + 1] + line[x + 1]) / np.float32(16)


@kernel
def _drains(height: np.ndarray, planes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    size = len(height)
    best, way = np.zeros(size, np.float32), np.zeros(size, np.uint8)
    for axis in range(len(steps)):
        step = steps[axis]
        padded = np.zeros(size + step, np.float32)
        for at in range(size):
            padded[np.uint64(at + step)] = planes[axis, at]
        for back in range(2):
            start, other = back * step, (1 - back) * step
            weights, opposite = planes[axis], padded[2 * start :]
            here, there, scores, ways = height[start:], height[other:], best[start:], way[start:]
            code = np.uint8(1 + 2 * axis + back)
            for at in range(size - step):
                drop = here[at] - there[at]
                # Level ground drains backwards, so that a plateau is one basin.
                drains = (drop > 0) | ((drop == 0) & (back == 1))
                score = (drop + _LEAN) * weights[at]
                better = drains & (weights[at] >= _SHARP * opposite[at]) & (score > scores[at])
                ways[at] = code if better else ways[at]
                scores[at] = score if better else scores[at]
    joined = np.zeros(planes.shape, np.uint8)
    for axis in range(len(steps)):
        out, following = joined[axis], way[steps[axis] :]
        for at in range(size - steps[axis]):
            out[at] = (way[at] == 1 + 2 * axis) | (following[at] == 2 + 2 * axis)
    return joined
