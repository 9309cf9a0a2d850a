"""Precondition (D - W + shift × masses) x = b by algebraic multigrid, with a K-cycle.

References
----------
Notay and Vassilevski, "Recursive Krylov-based multigrid cycles", Numerical Linear Algebra with
Applications, 2008.
"""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES, load, store
from typicalcut.cuts.spectral.coarsening import Level, coarsened, laplacian_row

COARSEST = 160


def dense_eigenpairs(level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Every eigenvalue but the constant's, and columns y with sum(masses × y²) = 1."""
    rows = np.repeat(np.arange(level.size), np.diff(level.starts))
    laplacian = np.zeros((level.size, level.size))
    np.subtract.at(laplacian, (rows, level.neighbours), level.weights)
    np.fill_diagonal(laplacian, -laplacian.sum(axis=1))
    roots = np.sqrt(level.masses, dtype=np.float64)
    # Deflation: the constant's eigenvalue goes above the rest, which end at 2, away from 0.
    lift = 3 * np.outer(roots, roots) / (roots @ roots)
    values, vectors = np.linalg.eigh(laplacian / np.outer(roots, roots) + lift)
    return np.maximum(values[:-1], 0), vectors[:, :-1] / roots[:, None]


class Multigrid:
    """Levels from fine to coarse; `groups[depth]` maps the nodes of one to those of the next."""

    def __init__(self, finest: Level, panels: int) -> None:
        self.levels, self.groups = [finest], []
        while self.levels[-1].size > COARSEST:
            groups, level = coarsened(self.levels[-1])
            self.groups.append(groups)
            self.levels.append(level)
        self.values, self.vectors = dense_eigenpairs(self.levels[-1])
        self._scratch = [aligned_floats((panels, 4, own.size, LANES)) for own in self.levels[1:]]

    def solve(self, depth: int, panel: int, shift: float, b: np.ndarray, x: np.ndarray) -> None:
        """Fill `x`, on the level at `depth`. Calls for different panels may run at once."""
        level = self.levels[depth]
        if depth == len(self.groups):
            x[:] = self.vectors @ (self.vectors.T @ b / (self.values + shift)[:, None])
            return
        coarse, groups = self.levels[depth + 1], self.groups[depth]
        rest, first, pushed, second = self._scratch[depth][panel]
        _sweep_forward(level, shift, b, x, groups, rest)
        self.solve(depth + 1, panel, shift, rest, first)
        if depth + 1 < len(self.groups):
            energy = _step(coarse, shift, first, pushed, rest)
            # A second visit pays only where the levels shrink faster than the visits grow.
            if 2.5 * coarse.size < level.size:
                self.solve(depth + 1, panel, shift, rest, second)
                _conjugate_step(coarse, shift, first, pushed, energy, second, rest)
        _sweep_back(level, shift, b, x, groups, first)


@kernel
def _sweep_forward(
    level: Level, shift: float, b: np.ndarray, x: np.ndarray, groups: np.ndarray, rest: np.ndarray
) -> None:
    """A Gauss-Seidel sweep from x = 0. What remains of `b` is summed by group into `rest`."""
    rest[:] = 0
    for node in range(len(groups)):
        total = load(b, node * LANES)
        for entry in range(level.starts[node], level.middles[node]):
            other = level.neighbours[np.uint64(entry)]
            total = total + load(x, other * LANES) * level.weights[np.uint64(entry)]
        total = total * (1 / (level.degrees[node] + shift * level.masses[node]))
        store(x, node * LANES, total)
        for entry in range(level.starts[node], level.middles[node]):
            at = groups[level.neighbours[np.uint64(entry)]] * LANES
            store(rest, at, load(rest, at) + total * level.weights[np.uint64(entry)])


@kernel
def _sweep_back(
    level: Level, shift: float, b: np.ndarray, x: np.ndarray, groups: np.ndarray, coarse: np.ndarray
) -> None:
    """Add each group's correction to `x`, and sweep in the other direction."""
    for node in range(len(groups) - 1, -1, -1):
        row, total = np.uint64(node), load(b, node * LANES)
        for entry in range(level.starts[row], level.middles[row]):
            other = level.neighbours[np.uint64(entry)]
            corrected = load(x, other * LANES) + load(coarse, groups[other] * LANES)
            total = total + corrected * level.weights[np.uint64(entry)]
        for entry in range(level.middles[row], level.starts[np.uint64(node + 1)]):
            other = level.neighbours[np.uint64(entry)]
            total = total + load(x, other * LANES) * level.weights[np.uint64(entry)]
        store(x, node * LANES, total * (1 / (level.degrees[row] + shift * level.masses[row])))


@kernel
def _step(
    level: Level, shift: float, x: np.ndarray, pushed: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """An exact line search along `x`. A x goes in `pushed` and out of `b`. Returns x A x."""
    sums = np.zeros((3, LANES), np.float32)
    energy = gain = load(sums, 0)
    for node in range(len(x)):
        at = node * LANES
        product = laplacian_row(level, x, node) + load(x, at) * (shift * level.masses[node])
        store(pushed, at, product)
        energy, gain = energy + load(x, at) * product, gain + load(x, at) * load(b, at)
    store(sums, 0, gain)
    store(sums, LANES, energy)
    _divide(sums)
    length = load(sums, 2 * LANES)
    for node in range(len(x)):
        at = node * LANES
        store(x, at, load(x, at) * length)
        store(pushed, at, load(pushed, at) * length)
        store(b, at, load(b, at) - load(pushed, at))
    store(sums, 0, gain * length)
    return sums[0]


@kernel
def _conjugate_step(
    level: Level,
    shift: float,
    x: np.ndarray,
    pushed: np.ndarray,
    x_energy: np.ndarray,
    direction: np.ndarray,
    b: np.ndarray,
) -> None:
    """Move `x` as far as is best along the part of `direction` that is conjugate to it."""
    sums = np.zeros((3, LANES), np.float32)
    energy = gain = overlap = load(sums, 0)
    for node in range(len(x)):
        at = node * LANES
        own = load(direction, at)
        product = laplacian_row(level, direction, node) + own * (shift * level.masses[node])
        energy, gain = energy + own * product, gain + own * load(b, at)
        overlap = overlap + own * load(pushed, at)
    store(sums, 0, overlap)
    store(sums, LANES, load(x_energy, 0))
    _divide(sums)
    share = load(sums, 2 * LANES)
    store(sums, 0, gain)
    store(sums, LANES, energy * 1.0001 - overlap * share)
    _divide(sums)
    length = load(sums, 2 * LANES)
    for node in range(len(x)):
        at = node * LANES
        store(x, at, load(x, at) + (load(direction, at) - load(x, at) * share) * length)


@kernel
def _divide(sums: np.ndarray) -> None:
    for lane in range(LANES):
        sums[2, lane] = sums[0, lane] / sums[1, lane] if sums[1, lane] > 1e-35 else 0
