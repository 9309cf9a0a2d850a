"""The appendix: a small square on a background that grows."""

import numpy as np

import typicalcut as tc
from experiments.pictures import painted, panels, save, show

SQUARE = 10
SIDES = (16, 24, 32, 48, 64, 96, 128, 192, 256)
SHOWN = (24, 256)
TEMPERATURE = 0.72
REPORT = (
    "  n = {}: Ncut of the square {:.4f}, of halves {:.4f}; p across the square {:.3f} "
    "(sampler {:.3f}), in the background {:.3f}; found by normalized {}, by typical {}"
)


def square_on(side):
    inside = np.zeros((side, side), bool)
    start = (side - SQUARE) // 2
    inside[start : start + SQUARE, start : start + SQUARE] = True
    weights = [np.where(np.diff(inside, axis=axis), 0.25, 1) for axis in (0, 1)]
    return inside, tc.Graph.from_grid(weights)


def growing_background():
    figure, axes = panels(2, 3, 3.5, 3.0)
    rows = []
    for side in SIDES:
        inside, graph = square_on(side)
        halves = np.indices(inside.shape)[1] < side // 2
        normalized = tc.normalized_cut(graph, n_segments=2)
        typical = tc.typical_cut(graph, temperature=TEMPERATURE, q=6)
        sampled = tc.typical_cut(graph, temperature=TEMPERATURE, method="mcmc", max_iterations=1000)
        across = graph.edges().weights < 1
        p, true_p = (result.correlations.edges().weights for result in (typical, sampled))
        background = ~inside.flat[graph.edges().first] & ~across
        values = [graph.ncut_value(1 + labels) for labels in (inside, halves)]
        rows.append([*values, p[across].mean(), true_p[across].mean(), p[background].mean()])
        finds = [tc.metrics.compare(one, inside).instance_f1 == 1 for one in (normalized, typical)]
        print(REPORT.format(side, *rows[-1], *finds))
        if side in SHOWN:
            column = SHOWN.index(side)
            show(axes[0, column], painted(normalized.labels), f"normalized cut, n = {side}")
            show(axes[1, column], painted(typical.labels), f"typical cut, n = {side}")
    curves = np.transpose(rows)
    axes[0, 2].semilogx(SIDES, curves[:2].T, ".-", label=["the square", "two halves"])
    names = ["across the square", "the same, sampled", "in the background"]
    axes[1, 2].semilogx(SIDES, curves[2:].T, ".-", label=names)
    plots = ("Ncut", "upper right"), ("mean p(i, j)", "lower right")
    for panel, (name, corner) in zip(axes[:, 2], plots, strict=True):
        panel.set(xlabel="side of the background, n", ylabel=name, ylim=(0, None))
        panel.set_xticks(SIDES[::2], SIDES[::2])
        panel.minorticks_off()
        panel.legend(loc=corner, fontsize=8)
    save(figure, "appendix.png")
