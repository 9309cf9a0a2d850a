"""The smallest eigenpairs of (D - W) y = λ D y, by Knyazev's LOBPCG from coarse to fine.

References
----------
Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
conjugate gradient method", SIAM J. Scientific Computing, 2001.
"""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all, spans
from typicalcut.cuts.spectral.coarsening import Level
from typicalcut.cuts.spectral.multigrid import COARSEST, Multigrid, dense_eigenpairs
from typicalcut.cuts.spectral.panels import (
    inner_products,
    rayleigh_quotients,
    recombine,
    residuals,
    unpack,
)

TOLERANCE = 1e-3  # on the energy of the error in a vector, relative to its shifted eigenvalue
_MAX_ITERATIONS = 500
_COARSE_ITERATIONS = 2
_SMALLEST_SHIFT = 1e-9
_SHIFT = 0.1  # of the largest wanted eigenvalue; it stops weak links from amplifying rounding
_DEPENDENT = 1e-3  # directions less independent than this are rounding error
_SPARE = 2  # vectors beyond the wanted ones speed up the last of those
_JOB = 16384  # rows; sums are split the same way for any number of threads


class Eigenpairs(NamedTuple):
    """Without the constant vector. Each row of `vectors` has a weighted mean square of 1."""

    values: np.ndarray
    vectors: np.ndarray
    converged: bool = True
    iterations: int = 0

    def first(self, count: int) -> "Eigenpairs":
        return self._replace(values=self.values[:count], vectors=self.vectors[:count])


def lowest_eigenpairs(finest: Level, count: int, workers: int) -> Eigenpairs:
    """The `count` smallest eigenpairs after the constant one, of a connected graph."""
    panels = -(-(count + max(_SPARE, count // 8)) // LANES)
    width = panels * LANES
    scale = np.sqrt(finest.masses.sum(dtype=np.float64))
    dense_limit = max(COARSEST, 6 * width)
    if finest.size <= dense_limit:
        values, vectors = dense_eigenpairs(finest)
        return Eigenpairs(values[:count], (scale * vectors.T[:count]).astype(np.float32, order="C"))
    multigrid = Multigrid(finest, panels)
    start = max(depth for depth, level in enumerate(multigrid.levels) if level.size > 2 * width)
    level = multigrid.levels[start]
    if level is multigrid.levels[-1]:
        values, vectors = multigrid.values, multigrid.vectors
    elif level.size <= dense_limit:
        values, vectors = dense_eigenpairs(level)
    else:  # Hubs make a graph collapse in one step.
        values = np.ones(width)
        vectors = np.random.default_rng(0).normal(size=(level.size, width))
    values = values[:width]
    # Four sets of panels: the vectors, their corrections, their last steps and their residuals.
    basis = aligned_floats((4, panels, level.size, LANES))
    basis[0] = vectors[:, :width].reshape(-1, panels, LANES).swapaxes(0, 1)
    for depth in range(start, -1, -1):
        level = multigrid.levels[depth]
        if depth < start:
            coarse, basis = basis[0], aligned_floats((4, panels, level.size, LANES))
            np.take(coarse, multigrid.groups[depth], axis=1, out=basis[0], mode="clip")
            del coarse
        elif level.size <= dense_limit:
            continue
        _seed_weak_nodes(level, basis[2])
        iterations, error = 0, np.inf
        while error > TOLERANCE and iterations < (_COARSE_ITERATIONS if depth else _MAX_ITERATIONS):
            values, error = _lobpcg_step(multigrid, depth, basis, values, count, workers)
            iterations += 1
    del multigrid
    # Values taken from the vectors themselves are free of the rounding in the last mix.
    values = np.concatenate([rayleigh_quotients(finest, panel) for panel in basis[0]])
    order = np.argsort(values, kind="stable")[:count]
    vectors = np.empty((count, finest.size), np.float32)
    unpack(basis[0], order, scale, vectors)
    return Eigenpairs(values[order], vectors, bool(error <= TOLERANCE), iterations)


def _seed_weak_nodes(level: Level, steps: np.ndarray) -> None:
    """Add the nodes of lowest degree to the search space, since coarser levels have lost them."""
    width = len(steps) * LANES
    nodes = np.sort(np.argpartition(level.degrees / level.masses, width)[:width])
    columns = np.arange(width)
    steps[:] = 0
    steps[columns // LANES, nodes, columns % LANES] = 1 / np.sqrt(level.masses[nodes])


def _lobpcg_step(
    multigrid: Multigrid,
    depth: int,
    basis: np.ndarray,
    values: np.ndarray,
    count: int,
    workers: int,
) -> tuple[np.ndarray, float]:
    """One step, in place. Returns the new eigenvalues, and the error before the step."""
    level, width = multigrid.levels[depth], len(values)
    shift = max(_SHIFT * values[count - 1], _SMALLEST_SHIFT)

    def correct(panel: int) -> None:
        own = values[panel * LANES :][:LANES].astype(np.float32)
        residuals(level, basis[0, panel], own, basis[3, panel])
        multigrid.solve(depth, panel, shift, basis[3, panel], basis[1, panel])

    jobs = spans(level.size, min(64, level.size // _JOB))
    run_all(correct, range(basis.shape[1]), workers if len(jobs) > 1 else 1)
    panels = basis[:3].reshape(-1, level.size, LANES)
    parts = run_all(lambda span: inner_products(level, panels, *span), jobs, workers)
    energy, mass, sums = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
    means = sums / level.masses.sum(dtype=np.float64)
    wanted = np.arange(count)
    errors = energy[width + wanted, wanted] - values[:count] * mass[width + wanted, wanted]
    error = float(np.max(np.abs(errors) / (values[:count] + shift)))
    values, mix = _rayleigh_ritz(energy, mass, np.outer(means, sums), shift, width)
    offsets = np.array([means @ mix, means[width:] @ mix[width:]], np.float32)
    mix = mix.astype(np.float32, order="C")
    run_all(lambda span: recombine(panels, mix, offsets, *span), jobs, workers)
    return values, error


def _rayleigh_ritz(
    energy: np.ndarray, mass: np.ndarray, constant: np.ndarray, shift: float, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The Ritz values and vectors, without the constant and numerically dependent directions."""
    scales = 1 / np.sqrt(np.maximum(np.diag(energy + shift * mass), 1e-30))
    mass = np.tril(mass) + np.tril(mass, -1).T - constant
    sizes, axes = np.linalg.eigh((energy + shift * mass) * np.outer(scales, scales), UPLO="L")
    kept = sizes > _DEPENDENT
    axes = scales[:, None] * axes[:, kept] / np.sqrt(sizes[kept])
    inverses, mix = np.linalg.eigh(axes.T @ mass @ axes)
    inverses, mix = inverses[::-1][:width], mix[:, ::-1][:, :width]
    return np.maximum(1 / inverses - shift, 0), axes @ mix / np.sqrt(inverses)
