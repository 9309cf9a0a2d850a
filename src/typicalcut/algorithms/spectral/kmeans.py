"""Weighted k-means. Points are the columns of a float32 array of shape (dimensions, points)."""

import numpy as np

from typicalcut.foundations.compiling import helper, kernel
from typicalcut.foundations.parallel import run_all

_RUNS = 10
_SAMPLE_PER_CENTRE = 200
_MAX_STEPS = 100
_BATCH = 256


def candidate_centres(
    points: np.ndarray, weights: np.ndarray, count: int, workers: int
) -> list[np.ndarray]:
    """The centres that ten seeded runs find, on a sample that stands for all the points."""
    rng = np.random.default_rng(0)
    points, weights = _sample(points, weights, _SAMPLE_PER_CENTRE * max(count, 10), rng)
    draws = rng.random((_RUNS, count, 2 + int(np.log(count))))

    def run(chances: np.ndarray) -> np.ndarray:
        return _settle(points, weights, _spread(points, weights, chances))

    return run_all(run, draws, workers)


def _sample(
    points: np.ndarray, weights: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points drawn by weight and by distance from the mean at 0, so that far specks are seen."""
    if len(weights) <= 2 * size:
        return points, weights
    chances = weights * (len(points) + np.einsum("ij,ij->j", points, points)).astype(np.float64)
    ends = np.cumsum(chances)
    strata = (np.arange(size) + rng.random(size)) / size
    chosen, repeats = np.unique(np.searchsorted(ends, strata * ends[-1]), return_counts=True)
    shares = repeats * weights[chosen] / chances[chosen]
    return points.take(chosen, axis=1), shares.astype(np.float32)


@kernel
def _spread(points: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few points drawn far from the earlier ones."""
    size = len(weights)
    centres = np.empty((len(draws), len(points)), np.float32)
    centre, ends = np.empty(len(points), np.float32), np.empty(size)
    nearest, tried = np.full(size, np.inf, np.float32), np.empty(size, np.float32)
    for index in range(len(draws)):
        total, lowest = 0.0, np.inf
        for at in range(size):
            total += np.float64(weights[at]) * (nearest[at] if index else 1)
            ends[at] = total
        for draw in draws[index, : draws.shape[1] if index else 1]:
            chosen, cost = 0, 0.0
            while ends[chosen] < draw * total:
                chosen += 1
            for axis in range(len(points)):
                centre[axis] = points[axis, chosen]
            _distances(points, 0, centre, tried)
            for at in range(size):
                cost += np.float64(weights[at]) * min(nearest[at], tried[at])
            if cost < lowest:
                lowest = cost
                for axis in range(len(points)):
                    centres[index, axis] = centre[axis]
        _distances(points, 0, centres[index], tried)
        for at in range(size):
            nearest[at] = min(nearest[at], tried[at])
    return centres


@kernel
def _settle(points: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Lloyd's steps on `centres`, in place, until at most one point in a thousand moves."""
    before = np.full(len(weights), -1, np.int32)
    for _ in range(_MAX_STEPS):
        labels, moved = _assign(points, centres)[0], 0
        sums, totals = np.zeros(centres.shape), np.zeros(len(centres))
        for at in range(len(weights)):
            label, weight = np.uint32(labels[at]), np.float64(weights[at])
            moved += labels[at] != before[at]
            totals[label] += weight
            for axis in range(len(points)):
                sums[label, axis] += weight * points[axis, at]
        for index in range(len(centres)):
            for axis in range(len(points) if totals[index] > 0 else 0):
                centres[index, axis] = sums[index, axis] / totals[index]
        if 1000 * moved <= len(weights):
            break
        before = labels
    return centres


@kernel
def _assign(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance."""
    size = points.shape[1]
    labels, nearest = np.zeros(size, np.int32), np.full(size, np.inf, np.float32)
    scratch = np.empty(_BATCH, np.float32)
    for start in range(0, size, _BATCH):
        best, owner = nearest[start : start + _BATCH], labels[start : start + _BATCH]
        tried = scratch[: len(best)]
        for index in range(len(centres)):
            _distances(points, start, centres[index], tried)
            for at in range(len(best)):
                closer = tried[at] < best[at]
                owner[at] = np.int32(index) if closer else owner[at]
                best[at] = tried[at] if closer else best[at]
    return labels, nearest


@helper
def _distances(points: np.ndarray, start: int, centre: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] = 0
    for axis in range(len(points)):
        along, middle = points[axis, start:], centre[axis]
        for at in range(len(out)):
            out[at] += (along[at] - middle) * (along[at] - middle)


def clusters(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each point's nearest centre, except that a centre with no points takes the farthest one."""
    labels, distances = _assign(points, centres)
    sizes = np.bincount(labels, minlength=len(centres))
    for empty in np.flatnonzero(sizes == 0):
        farthest = np.argmax(np.where(sizes[labels] > 1, distances, -1))
        sizes[labels[farthest]] -= 1
        labels[farthest], sizes[empty] = empty, 1
    return labels
