"""Figures 3 and 4: GBP's correlations against the sampler's."""

import numpy as np

import typicalcut as tc
from experiments.pictures import panels, photo, save, show

COUPLINGS = (0.2, 0.5, 0.8, 1.0, 1.1, 1.2, 1.3, 1.4, 1.6, 2.0)
SWEEPS = 4000


def both_ways(graph, temperature):
    """p(i, j) from the sampler, from GBP and from 10 sweeps of it, and the sweeps GBP took."""
    results = [
        tc.typical_cut(graph, temperature=temperature, q=6, method=method, max_iterations=sweeps)
        for method, sweeps in (("mcmc", SWEEPS), ("gbp", None), ("gbp", 10))
    ]
    return *(result.correlations.edges().weights for result in results), results[1].iterations


def scatter(axes, sampled, believed, title, **style):
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1, zorder=0)
    axes.set(xlabel="p(i, j) by the sampler", ylabel="p(i, j) by GBP", title=title, aspect=1)
    return axes.scatter(sampled, believed, s=2, linewidths=0, **style)


def figure3():
    graph = tc.Graph.from_grid([np.ones((29, 30)), np.ones((30, 29))])
    rows = [both_ways(graph, 1 / coupling) for coupling in COUPLINGS]
    sampled, full, brief, sweeps = map(np.array, zip(*rows, strict=True))
    errors = [np.abs(found - sampled).mean(axis=1) for found in (full, brief)]
    for row in zip(COUPLINGS, *errors, sweeps, strict=True):
        print("  W/T {}: mean error {:.4f}, after 10 sweeps {:.4f}; {} sweeps".format(*row))

    figure, axes = panels(1, 3, 3.6, 3.4)
    colors = np.repeat(COUPLINGS, graph.n_edges)
    scatter(axes[0], sampled, full, "GBP to convergence", c=colors)
    dots = scatter(axes[1], sampled, brief, "10 sweeps", c=colors)
    figure.colorbar(dots, label="W / T")
    for name, p in (("sampler", sampled), ("GBP", full), ("10 sweeps", brief)):
        axes[2].plot(COUPLINGS, p.mean(axis=1), ".-", label=name)
    axes[2].axvline(np.log(1 + np.sqrt(6)), color="0.7", linewidth=1, label="transition")
    axes[2].set(xlabel="W / T", ylabel="mean p(i, j)")
    axes[2].legend()
    save(figure, "figure3.png")


def figure4():
    image = photo("coffee", (120, 80))
    sampled, full, brief, sweeps = both_ways(tc.color_affinity(image), 0.05)
    figure, axes = panels(1, 3, 3.6, 3.4)
    show(axes[0], image, "120×80")
    for panel, name, p in zip(
        axes[1:], (f"{sweeps} sweeps", "10 sweeps"), (full, brief), strict=True
    ):
        scatter(panel, sampled, p, name)
        agree = np.mean((p < 0.5) == (sampled < 0.5))
        print(f"  {name}: mean error {np.abs(p - sampled).mean():.4f}, same side of ½ {agree:.2%}")
    save(figure, "figure4.jpg")
