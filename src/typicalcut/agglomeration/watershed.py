"""The watershed of a boundary map, by steepest descent: each pixel drains to a lower neighbour.

References
----------
Cousty, Bertrand, Najman and Couprie, "Watershed Cuts", IEEE TPAMI, 2009.
"""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.graph import GridGraph
from typicalcut.core.partition import components

# A pixel never drains across an edge this much weaker than the opposite one, so that
# sharp steps stay exact.
_SHARP = np.float32(0.2)
_LEAN = np.float32(0.1)  # how much colour alone counts on nearly level ground
_BLOCK = 2048


def watershed(
    height: np.ndarray, affinities: GridGraph, axes: list[int], by_color: bool
) -> tuple[np.ndarray, int]:
    """Flat labels 1..n of the basins, and n. Pixels drain only along `axes`."""
    planes, ways = affinities.planes().reshape(height.ndim, -1), np.zeros(height.size, np.uint8)
    _drains(_smoothed(height).ravel(), planes, affinities.steps, np.array(axes), by_color, ways)
    joined = np.zeros((height.ndim, *height.shape), bool)
    for axis, (plane, step) in enumerate(zip(joined, affinities.steps, strict=True)):
        forwards, backwards = ways[:-step] == 1 + 2 * axis, ways[step:] == 2 + 2 * axis
        np.logical_or(forwards, backwards, out=plane.ravel()[:-step])
    return components(GridGraph(joined.view(np.uint8), affinities.offsets, affinities.mask), 1)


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
def _drains(
    height: np.ndarray,
    planes: np.ndarray,
    steps: np.ndarray,
    axes: np.ndarray,
    by_color: bool,
    out: np.ndarray,
) -> None:
    """Set `out` to 1 + 2 × axis where a pixel drains forwards, and one more where backwards."""
    size = len(height)
    best, behind = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, size, _BLOCK):
        stop = min(start + _BLOCK, size)
        for at in range(_BLOCK):
            best[at] = 0
        for axis in axes:
            step = steps[axis]
            ahead, lacking = planes[axis, start:], min(max(step - start, 0), stop - start)
            earlier, known = planes[axis, start + lacking - step :], behind[lacking:]
            for at in range(lacking):
                behind[at] = 0
            for at in range(stop - start - lacking):
                known[at] = earlier[at]
            for back in range(2):
                skip = back * lacking
                weights, opposite = (known, ahead[skip:]) if back else (ahead, behind)
                here, there = height[start + skip :], height[start + skip + step * (1 - 2 * back) :]
                scores, ways = best[skip:], out[start + skip :]
                code = np.uint8(1 + 2 * axis + back)
                for at in range(min(stop - start - skip, len(there))):
                    drop = here[at] - there[at]
                    # Level ground drains backwards, so that a plateau is one basin.
                    drains = (drop > 0) | ((drop == 0) & (back == 1))
                    weight = weights[at] if by_color else np.float32(weights[at] > 0)
                    sharp = by_color & (weight < _SHARP * opposite[at])
                    score = (drop + _LEAN) * weight
                    better = drains & ~sharp & (score > scores[at])
                    # Codes rise. AVX2 has no quick way to store only some lanes.
                    ways[at] = max(ways[at], np.uint8(code * better))
                    scores[at] = max(scores[at], score * np.float32(drains & ~sharp))
