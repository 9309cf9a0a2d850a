"""Weighted k-means. Points are the columns of a float32 array of shape (dimensions, points).

Kernels take them as tiles, each of which stays in the cache while it meets every centre.

References
----------
Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA 2007.
"""

from collections.abc import Callable

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES, load, multiply_add, store
from typicalcut._numba.threads import run_all

_RUNS = 10
_SAMPLE_PER_CENTRE = 200
_MAX_STEPS = 100
_TILE = 4 * LANES


def best_clusters(
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    cost: Callable[[np.ndarray], float],
    workers: int,
) -> np.ndarray:
    """The labels of least `cost` from ten seeded runs, on a sample that stands for all points."""
    rng = np.random.default_rng(0)
    sample, shares = _sample(points, weights, _SAMPLE_PER_CENTRE * max(count, 10), rng)
    draws = rng.random((_RUNS, count, 2 + int(np.log(count))))
    tiles, sample = _tiled(points), _tiled(sample)

    def run(chances: np.ndarray) -> tuple[float, np.ndarray]:
        centres = _lloyd(sample, shares, _kmeans_plus_plus(sample, shares, chances))
        labels = _clusters(tiles, len(weights), centres)
        return cost(labels), labels

    return min(run_all(run, draws, workers), key=lambda found: found[0])[1]


def _sample(
    points: np.ndarray, weights: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A coreset: points drawn by weight and by distance from the mean, so outliers are seen."""
    if len(weights) <= 2 * size:
        return points, weights
    chances = weights * (len(points) + np.einsum("ij,ij->j", points, points)).astype(np.float64)
    ends = np.cumsum(chances)
    strata = (np.arange(size) + rng.random(size)) / size
    chosen, repeats = np.unique(np.searchsorted(ends, strata * ends[-1]), return_counts=True)
    shares = repeats * weights[chosen] / chances[chosen]
    return points.take(chosen, axis=1), shares.astype(np.float32)


def _tiled(points: np.ndarray) -> np.ndarray:
    """The points as (tiles, dimensions, _TILE), padded with zeros."""
    whole, rest = divmod(points.shape[1], _TILE)
    tiles = aligned_floats((whole + 1, len(points), _TILE))
    tiles[:-1] = points[:, : whole * _TILE].reshape(len(points), whole, _TILE).swapaxes(0, 1)
    tiles[-1, :, :rest], tiles[-1, :, rest:] = points[:, whole * _TILE :], 0
    return tiles


@kernel
def _kmeans_plus_plus(tiles: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few points drawn far from the earlier ones."""
    size, dimensions = len(weights), tiles.shape[1]
    centres = np.empty((len(draws), dimensions), np.float32)
    drawn, ends = np.empty((draws.shape[1], dimensions), np.float32), np.empty(size)
    nearest = np.full(size, np.inf, np.float32)
    tried = np.empty((len(drawn), len(tiles) * _TILE), np.float32)
    for index in range(len(draws)):
        total, lowest, best, tries = 0.0, np.inf, 0, len(drawn) if index else 1
        for at in range(size):
            total += np.float64(weights[at]) * (nearest[at] if index else 1)
            ends[at] = total
        for draw in range(tries):
            chosen = 0
            while ends[chosen] < draws[index, draw] * total:
                chosen += 1
            for axis in range(dimensions):
                drawn[draw, axis] = tiles[chosen // _TILE, axis, chosen % _TILE]
        for tile in range(len(tiles)):
            for draw in range(tries):
                _distances(tiles[tile], drawn[draw], tried[draw], tile * _TILE)
        for draw in range(tries):
            cost = 0.0
            for at in range(size):
                cost += np.float64(weights[at]) * min(nearest[at], tried[draw, at])
            if cost < lowest:
                lowest, best = cost, draw
        for axis in range(dimensions):
            centres[index, axis] = drawn[best, axis]
        for at in range(size):
            nearest[at] = min(nearest[at], tried[best, at])
    return centres


@kernel
def _lloyd(tiles: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Lloyd's steps on `centres`, in place, until at most one point in a thousand moves."""
    before, dimensions = np.full(len(weights), -1, np.int32), tiles.shape[1]
    for _ in range(_MAX_STEPS):
        labels, moved = _assign(tiles, centres)[0], 0
        sums, totals = np.zeros(centres.shape), np.zeros(len(centres))
        for at in range(len(weights)):
            label, weight = np.uint32(labels[at]), np.float64(weights[at])
            moved += labels[at] != before[at]
            totals[label] += weight
            tile, column = np.uint32(at // _TILE), np.uint32(at % _TILE)
            for axis in range(dimensions):
                sums[label, axis] += weight * tiles[tile, axis, column]
        for index in range(len(centres)):
            for axis in range(dimensions if totals[index] > 0 else 0):
                centres[index, axis] = sums[index, axis] / totals[index]
        if 1000 * moved <= len(weights):
            break
        before = labels
    return centres


@kernel
def _assign(tiles: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest centre of each point and of the padding, and its squared distance."""
    size = len(tiles) * _TILE
    labels, nearest = np.zeros(size, np.int32), np.full(size, np.inf, np.float32)
    tried = np.empty(_TILE, np.float32)
    for tile in range(len(tiles)):
        points, best, owner = tiles[tile], nearest[tile * _TILE :], labels[tile * _TILE :]
        for index in range(len(centres)):
            _distances(points, centres[index], tried, 0)
            for at in range(len(tried)):
                closer = tried[at] < best[at]
                owner[at] = np.int32(index) if closer else owner[at]
                best[at] = tried[at] if closer else best[at]
    return labels, nearest


@helper
def _distances(tile: np.ndarray, centre: np.ndarray, out: np.ndarray, start: int) -> None:
    a = b = c = d = load(tile, 0) * 0
    for axis in range(len(centre)):
        at, middle = axis * _TILE, centre[axis]
        e, f = load(tile, at) - middle, load(tile, at + LANES) - middle
        g, h = load(tile, at + 2 * LANES) - middle, load(tile, at + 3 * LANES) - middle
        a, b = multiply_add(e, e, a), multiply_add(f, f, b)
        c, d = multiply_add(g, g, c), multiply_add(h, h, d)
    for quarter, total in enumerate((a, b, c, d)):
        store(out, start + quarter * LANES, total)


def _clusters(tiles: np.ndarray, size: int, centres: np.ndarray) -> np.ndarray:
    """Each point's nearest centre, except that a centre with no points takes the farthest one."""
    labels, distances = (found[:size] for found in _assign(tiles, centres))
    sizes = np.bincount(labels, minlength=len(centres))
    for empty in np.flatnonzero(sizes == 0):
        farthest = np.argmax(np.where(sizes[labels] > 1, distances, -1))
        sizes[labels[farthest]] -= 1
        labels[farthest], sizes[empty] = empty, 1
    return labels
