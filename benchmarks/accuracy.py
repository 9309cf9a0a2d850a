"""How far each method's p(i, j) is from exact sums, and from a long run of the sampler."""

import itertools
import time
from importlib.resources import files

import numpy as np
from scipy import sparse, spatial

import typicalcut as tc

LONG_RUN = 40_000


def p_of(result):
    return result.correlations.edges().weights


def random_volume(side, low, high, seed=1):
    rng = np.random.default_rng(seed)
    return tc.Graph.from_grid([rng.uniform(low, high, n) for n in side - np.eye(3, dtype=int)])


def nearest_neighbours(size, k=10, seed=1):
    """Three overlapping clouds of points, with Gaussian weights."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(size, 3)) + 4 * np.eye(3)[rng.integers(3, size=size)]
    lengths, others = (
        found[:, 1:].ravel() for found in spatial.KDTree(points).query(points, k + 1)
    )
    weights = np.exp(-0.5 * (lengths / lengths.mean()) ** 2)
    matrix = sparse.csr_array((weights, (np.arange(size).repeat(k), others)), shape=(size, size))
    return tc.Graph.from_sparse(matrix.maximum(matrix.T))


def small_graphs(seed=2):
    """Sparse and complete graphs whose weights attract, repel or do both, from hot to frozen."""
    rng = np.random.default_rng(seed)
    draws = [
        lambda shape: rng.uniform(0, 1, shape),
        lambda shape: rng.uniform(-1, 0, shape),
        lambda shape: rng.normal(0, 1, shape),
        lambda shape: rng.choice([-1.0, 1.0], shape),
    ]
    for draw, density, q, temperature in itertools.product(
        draws, [0.3, 1], [2, 3, 6], [1, 0.3, 0.1, 0.01]
    ):
        upper = np.triu(draw((14, 14)) * (rng.random((14, 14)) < density), 1)
        yield tc.Graph.from_sparse(upper + upper.T), {"temperature": temperature, "q": q}


def against_exact():
    errors, converged, start = [], 0, time.perf_counter()
    for graph, options in small_graphs():
        result = tc.typical_cut(graph, method="mcmc", **options)
        truth = tc.typical_cut(graph, method="exact", **options)
        errors.append(np.abs(p_of(result) - p_of(truth)).max())
        converged += result.converged
    print(
        f"\n### mcmc against exact\n\n{len(errors)} graphs of 14 nodes: the worst edge is off by "
        f"{max(errors):.4f}; {converged} converged; {time.perf_counter() - start:.0f} s in all"
    )


def against_long_run(title, graph, temperatures, sweeps=LONG_RUN):
    print(f"\n### {title}: mean error in p\n")
    print("| T | Mean p | Long run settled | mcmc | Converged | Time | regions | gbp |")
    print("|---" * 8 + "|")
    for temperature in temperatures:
        truth = tc.typical_cut(
            graph, temperature=temperature, method="mcmc", max_iterations=sweeps, rng=1
        )
        start = time.perf_counter()
        results = [tc.typical_cut(graph, temperature=temperature, method="mcmc")]
        seconds = time.perf_counter() - start
        results += [
            tc.typical_cut(graph, temperature=temperature, method=method)
            for method in ("regions", "gbp")
        ]
        mcmc, *others = (f"{np.abs(p_of(run) - p_of(truth)).mean():.3f}" for run in results)
        print(
            f"| {temperature} | {p_of(truth).mean():.2f} | {truth.converged} | {mcmc} | "
            f"{results[0].converged} | {seconds:.1f} s | {' | '.join(others)} |",
            flush=True,
        )


def main():
    against_exact()
    across = [0.8, 1.1, 1.2, 1.23, 1.26, 1.3, 1.4, 2]
    against_long_run("12³, weights from 0 to 2", random_volume(12, 0, 2), across)
    points = nearest_neighbours(1000)
    against_long_run("1,000 points", points, [0.5, 1, 1.4, 1.6, 1.7, 1.8, 2, 3])
    signed = random_volume(12, -0.5, 2)
    against_long_run("12³, weights from -0.5 to 2", signed, [0.5, 0.8, 0.9, 1, 1.5], 15_000)
    across = [1.1, 1.25, 1.3, 1.33, 1.36, 1.5]
    against_long_run("32³, weights from 0 to 2", random_volume(32, 0, 2), across, 3000)
    against_long_run("48³, the same", random_volume(48, 0, 2), [1.3, 1.34, 1.36, 1.38], 2500)
    against_long_run("15,000 points", nearest_neighbours(15_000), [1, 1.6, 1.9, 2.1, 2.3, 3], 3000)
    photo = tc.read_image(files("typicalcut") / "data" / "coffee.jpg")[::3, ::3]
    eight = tc.color_affinity(photo, radius=1.5)
    against_long_run("A photo, 8-connected", eight, [0.03, 0.06, 0.12, 0.25], 3000)
