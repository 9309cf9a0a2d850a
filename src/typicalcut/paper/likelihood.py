"""The paper's equation 9: maximum likelihood α, at which expected cuts equal labelled cuts."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.core.graph import GridGraph
from typicalcut.core.wording import Report
from typicalcut.cuts.typical import typical_cut
from typicalcut.inference.rules import edge_ratios, same_segment
from typicalcut.paper.bfgs import Optimum, maximize
from typicalcut.paper.samples import Sample

Q = 6
MAX_SWEEPS = 256
_PRIOR_GROWTH = 2.0
_GAIN_PER_EDGE = 1e-7
_LEAST_GAIN = 1e-3

# From a graph and a number of threads to the planes of p(i, j).
Expectation = Callable[[GridGraph, int], np.ndarray]


def fit(
    samples: Sequence[Sample],
    prior_precisions: Sequence[float],
    workers: int,
    report: Report,
) -> Optimum:
    """The most probable α, under a Gaussian prior.

    Where regions are ordered, GBP is certain: an α that barely gets them right has no gradient,
    and a few mislabelled edges drag α to that brink. So the prior is centred not on 0 but on the
    fit of each edge alone, which leaves a wide margin. Its precision grows as the square root of
    the number of labelled cuts, so that enough data still outweighs it.
    """
    n_kept = sum(float(sample.kept.sum(dtype=np.float64)) for sample in samples)
    n_cut = sum(float(sample.cut.sum(dtype=np.float64)) for sample in samples)
    if not n_cut:
        raise ValueError(
            "the labels show no boundary: somewhere, two different labels must touch, "
            "with no ignored pixel between them"
        )
    if not n_kept:
        raise ValueError("no two neighbours share a label; are the images and labels swapped?")
    # The mean product of each two basis functions, over the kept edges and over the cut ones.
    kept, cut = np.sum(run_all(_products, samples, workers), axis=0) / [[[n_kept]], [[n_cut]]]
    # The prior is in units of each basis function's size, so that its scale does not matter.
    sizes = np.maximum(kept.diagonal(), cut.diagonal())
    unit = np.diag(np.where(sizes > 0, sizes, 1) * prior_precisions)
    curvature = (kept + cut) / 2 * n_cut * n_kept / (n_cut + n_kept)
    tolerance = max(_LEAST_GAIN, _GAIN_PER_EDGE * (n_cut + n_kept))

    def optimize(stage: str, expectation: Expectation, centre: np.ndarray, prior: float) -> Optimum:
        def gradient(alpha: np.ndarray) -> np.ndarray:
            pull = prior * unit.diagonal() * (alpha - centre)
            return likelihood_gradient(samples, alpha, expectation, workers) - pull

        def on_step(step: int) -> None:
            report(f"{stage}: step {step}")

        return maximize(gradient, centre, curvature + prior * unit, tolerance, on_step)

    local = optimize("fitting each edge alone", _unconnected, np.zeros(len(sizes)), 1.0)
    prior = _PRIOR_GROWTH * math.sqrt(n_cut)
    return optimize("maximising the likelihood", _inferred, local.position, prior)


def likelihood_gradient(
    samples: Sequence[Sample], alpha: np.ndarray, expectation: Expectation, workers: int
) -> np.ndarray:
    """Equation 9. Every edge takes part in inference, and the labelled ones in the sum."""

    def one(sample: Sample) -> np.ndarray:
        p = expectation(sample.graph(alpha), max(1, workers // len(samples)))
        return _weighted_sums(sample.basis, sample.kept * (1 - p) - sample.cut * p)

    return np.sum(run_all(one, samples, workers), axis=0)


def _inferred(graph: GridGraph, workers: int) -> np.ndarray:
    result = typical_cut(graph, q=Q, max_iterations=MAX_SWEEPS, workers=workers)
    assert isinstance(result.correlations, GridGraph)
    return result.correlations.planes()


def _unconnected(graph: GridGraph, workers: int) -> np.ndarray:
    ratios = np.empty_like(graph.planes())
    edge_ratios(graph.planes(), 1.0, Q, out=ratios)
    return same_segment.py_func(ratios, Q)  # type: ignore[attr-defined]


def _products(sample: Sample) -> list[list[np.ndarray]]:
    shares = (sample.kept, sample.cut)
    return [
        [_weighted_sums(sample.basis, function * share) for function in sample.basis]
        for share in shares
    ]


def _weighted_sums(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each basis function times `weights`, summed in float32 along rows and in float64 beyond."""
    rows = np.einsum("k...x,...x->k...", basis, weights)
    return rows.reshape(len(basis), -1).sum(axis=1, dtype=np.float64)
