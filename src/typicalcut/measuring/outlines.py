"""The length of each object's outline, or the area of its surface.

Counting happens on the grid. The spacing comes in afterwards, as a weight for each direction.
"""

import itertools
from functools import lru_cache

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.measuring.objects import Objects, holds, label_of, run_at

# One of each opposite pair among a voxel's 26 neighbours.
_DIRECTIONS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if d > (0, 0, 0)])
_SPHERE_SAMPLES = 4096


def outline_counts(objects: Objects, ndim: int) -> np.ndarray:
    if ndim == 2:
        return objects.each(_count_steps, (3,), objects.volume)
    return objects.each(_count_exits, (len(_DIRECTIONS),), objects.volume, _DIRECTIONS)


def outline_sizes(counts: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    weights = (*spacing, np.hypot(*spacing)) if len(spacing) == 2 else _crofton_weights(spacing)
    return (counts * weights).sum(axis=1)


@helper
def _is_rim(volume: np.ndarray, y: int, x: int, label: int) -> bool:
    if not holds(volume, 0, y, x, label):
        return False
    for side in (-1, 1):
        if not (holds(volume, 0, y + side, x, label) and holds(volume, 0, y, x + side, label)):
            return True
    return False


@kernel
def _count_steps(runs: np.ndarray, bounds: np.ndarray, volume: np.ndarray, out: np.ndarray) -> None:
    """The steps along Y, along X and diagonal of a path through the centres of the rim's pixels.

    What a pixel adds depends on its neighbours in the rim, as in scikit-image's `perimeter`.
    """
    for k in range(len(out)):
        label = label_of(volume, runs, bounds[k])
        for at in range(bounds[k], bounds[k + 1]):
            _, y, first, last = run_at(runs, at)
            for x in range(first, last + 1):
                if not _is_rim(volume, y, x, label):
                    continue
                along_y = along_x = corners = 0
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        if (dy or dx) and _is_rim(volume, y + dy, x + dx, label):
                            along_y += dx == 0
                            along_x += dy == 0
                            corners += dx != 0 and dy != 0
                sides = along_y + along_x
                if 2 <= sides <= 3 and corners <= 2:
                    straight = 1.0
                elif sides == 1 and 1 <= corners <= 2:
                    straight = 0.5
                elif sides <= 1 and corners == sides + 2:
                    straight = 0.0
                else:
                    continue
                out[k, 0] += straight * along_y / max(sides, 1)
                out[k, 1] += straight * along_x / max(sides, 1)
                out[k, 2] += 1 - straight


@kernel
def _count_exits(
    runs: np.ndarray, bounds: np.ndarray, volume: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    """How often the lines of voxels in each direction leave the object."""
    for k in range(len(out)):
        label = label_of(volume, runs, bounds[k])
        for at in range(bounds[k], bounds[k + 1]):
            z, y, first, last = run_at(runs, at)
            for way in range(len(steps)):
                dz, dy, dx, exits = steps[way, 0], steps[way, 1], steps[way, 2], 0
                for x in range(first, last + 1):
                    exits += not holds(volume, z + dz, y + dy, x + dx, label)
                out[k, way] += exits


@lru_cache(16)
def _crofton_weights(spacing: tuple[float, ...]) -> np.ndarray:
    """By Crofton's formula, a surface is four times its mean shadow, counted layer by layer.

    Each direction stands for the part of the sphere that is nearest to it.
    """
    steps = _DIRECTIONS * spacing
    lengths = np.linalg.norm(steps, axis=1)
    samples = np.arange(_SPHERE_SAMPLES) + 0.5
    z, angle = samples / _SPHERE_SAMPLES, samples * np.pi * (3 - 5**0.5)  # an even spiral
    sphere = np.stack([z, *(np.sqrt(1 - z**2) * [np.sin(angle), np.cos(angle)])], axis=1)
    nearest = np.abs(sphere @ (steps.T / lengths)).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(steps)) / _SPHERE_SAMPLES
    # Mirror images get the same weight, so that flipping a volume changes nothing.
    mirrored = (np.abs(_DIRECTIONS)[:, None] == np.abs(_DIRECTIONS)).all(axis=-1)
    return 4 * np.prod(spacing) * (mirrored @ shares / mirrored.sum(axis=1)) / lengths
