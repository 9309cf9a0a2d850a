"""Figure 1: three cuts of one noisy edge."""

import numpy as np

import typicalcut as tc
from experiments.pictures import painted, panels, save, show

TRUTH = 1 + np.indices((40, 40))[1] // 20
TEMPERATURE = 0.06
TRIALS = 20


def three_cuts(seed):
    image = np.where(TRUTH == 1, 70.0, 180.0) + np.random.default_rng(seed).normal(
        0, 10, TRUTH.shape
    )
    graph = tc.color_affinity(image)
    return image, {
        "minimum cut": tc.minimum_cut(graph),
        "normalized cut": tc.normalized_cut(graph, n_segments=2),
        "typical cut": tc.typical_cut(graph, temperature=TEMPERATURE),
    }


def figure1():
    trials = [three_cuts(seed) for seed in range(TRIALS)]
    image, results = trials[0]
    figure, axes = panels(1, 4)
    show(axes[0], image, "a noisy edge", vmin=0, vmax=255)
    for panel, (name, result) in zip(axes[1:], results.items(), strict=True):
        show(panel, painted(result.labels), name)
        every = [cuts[name] for _, cuts in trials]
        found = sum(tc.metrics.compare(one, TRUTH).covering >= 0.95 for one in every)
        smallest = np.median([np.bincount(one.labels.ravel())[1:].min() for one in every])
        print(f"  {name}: finds the edge in {found} of {TRIALS}; smallest segment {smallest:g}")
    save(figure, "figure1.png")
