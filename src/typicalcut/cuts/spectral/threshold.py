"""The threshold on an eigenvector that gives the lowest normalized cut."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.hierarchy import rising_order
from typicalcut.cuts.spectral.coarsening import Level
from typicalcut.cuts.spectral.lobpcg import TOLERANCE, Eigenpairs

_ANGLES = 8
_HALVINGS = 7


def best_threshold(level: Level, pairs: Eigenpairs) -> tuple[float, np.ndarray]:
    """The lowest Ncut along the first of `pairs`, and the side (0 or 1) that each node is on."""
    values, vectors = pairs.values, pairs.vectors
    if len(values) == 1 or values[1] - values[0] > TOLERANCE * values[0]:
        return _search(level, vectors[0])

    # With a double eigenvalue, as on a blank square, every mix is "the" second eigenvector.
    def attempt(angle: float) -> tuple[float, np.ndarray, float]:
        return *_search(level, np.cos(angle) * vectors[0] + np.sin(angle) * vectors[1]), angle

    step = np.pi / _ANGLES
    best = min(map(attempt, step * np.arange(_ANGLES)), key=lambda found: found[0])
    for _ in range(_HALVINGS):
        step /= 2
        best = min(best, attempt(best[2] - step), attempt(best[2] + step), key=lambda f: f[0])
    return best[:2]


def _search(level: Level, vector: np.ndarray) -> tuple[float, np.ndarray]:
    ranks = np.empty(level.size, np.int32)
    ranks[rising_order(_order_keys(vector))] = np.arange(level.size, dtype=np.int32)
    changes, volumes = _changes_by_rank(level, ranks)
    below, above = np.cumsum(volumes)[:-1], np.cumsum(volumes[::-1])[-2::-1]
    # Summing from the lighter end keeps the rounding small beside that end's volume.
    cuts = np.where(below < above, np.cumsum(changes)[:-1], -np.cumsum(changes[::-1])[-2::-1])
    ncuts = np.abs(cuts) * (1 / below + 1 / above)
    last = np.argmin(ncuts)
    return float(ncuts[last]), (ranks > last).astype(np.int32)


def _order_keys(vector: np.ndarray) -> np.ndarray:
    """Unsigned numbers that order as the floats do, whatever their signs."""
    bits = vector.astype(np.float32).view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits).view(np.uint32) ^ np.uint32(1 << 31)


@kernel
def _changes_by_rank(level: Level, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much the cut and the volume grow as the threshold passes each node."""
    changes, volumes = np.empty(len(ranks)), np.empty(len(ranks))
    for node in range(len(ranks)):
        change = 0.0
        for entry in range(level.starts[node], level.starts[node + 1]):
            weight = level.weights[np.uint64(entry)]
            change += weight if ranks[level.neighbours[np.uint64(entry)]] > ranks[node] else -weight
        changes[ranks[node]], volumes[ranks[node]] = change, level.masses[node]
    return changes, volumes
