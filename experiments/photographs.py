"""Figures 5 and 6: the paper's affinity on photographs."""

import timeit
from functools import partial

import numpy as np

import typicalcut as tc
from experiments.pictures import outlined, painted, panels, photo, save, show

# Set by eye, as in the paper.
TEMPERATURES = {"rocket": 0.1, "coffee": 0.05, "astronaut": 0.05}
SEGMENTS = 15
Q = 6


def largest(labels):
    """The largest segments numbered by size, and 0 for the rest."""
    sizes = np.bincount(labels.ravel())
    ranks = 1 + np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(ranks <= SEGMENTS, ranks, 0)[labels]


def timed(cut):
    return cut(), 1000 * min(timeit.repeat(cut, number=1, repeat=3))


def figure5():
    figure, rows = panels(len(TEMPERATURES), 4, 3.0, 2.25)
    for axes, (name, temperature) in zip(rows, TEMPERATURES.items(), strict=True):
        image = photo(name)
        graph = tc.color_affinity(image)
        typical, fast = timed(partial(tc.typical_cut, graph, temperature=temperature, q=Q))
        normalized, slow = timed(partial(tc.normalized_cut, graph, n_segments=SEGMENTS))
        kept = largest(typical.labels)
        show(axes[0], outlined(image, kept), f"typical cut, T = {temperature}")
        show(axes[1], painted(kept), f"its {SEGMENTS} largest segments")
        show(axes[2], outlined(image, normalized.labels), f"normalized cut, k = {SEGMENTS}")
        show(axes[3], painted(normalized.labels), "its segments")
        print(
            f"  {name}: typical {fast:.0f} ms, {typical.iterations} sweeps, "
            f"{typical.n_segments:,} segments, the largest hold {np.mean(kept > 0):.0%}; "
            f"normalized {slow:.0f} ms, {slow / fast:.0f} times as long"
        )
    save(figure, "figure5.jpg")


def edge_map(down, right):
    cut = np.zeros((len(right), down.shape[1]), bool)
    cut[:-1] = down < 0.5
    cut[:, :-1] |= right < 0.5
    return cut


def figure6():
    figure, rows = panels(2, 3, 3.7, 2.75)
    for axes, name in zip(rows, ("coffee", "astronaut"), strict=True):
        image, temperature = photo(name), TEMPERATURES[name]
        graph = tc.color_affinity(image)
        local = [1 / (1 + (Q - 1) * np.exp(-weights / temperature)) for weights in graph.to_grid()]
        inferred = tc.typical_cut(graph, temperature=temperature, q=Q).correlations.to_grid()
        before, after = edge_map(*local), edge_map(*inferred)
        show(axes[0], image)
        show(axes[1], before, "p < ½ for each edge alone")
        show(axes[2], after, "p < ½ after GBP")
        print(
            f"  {name}: edges at {before.mean():.0%} of pixels before and {after.mean():.0%} "
            f"after; {np.count_nonzero(after & ~before)} are new"
        )
    save(figure, "figure6.jpg")
