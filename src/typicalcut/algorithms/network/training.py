"""Fit the contour network to labelled pictures by maximum likelihood."""

from collections.abc import Callable, Sequence

import numpy as np

from typicalcut.algorithms.network.contours import look, to_cells
from typicalcut.algorithms.network.optimiser import Optimiser, mean_gradient
from typicalcut.algorithms.network.patches import Scene, targets
from typicalcut.algorithms.network.tensor import Layer, Tape, Tensor
from typicalcut.foundations.parallel import run_all

_BATCH = 4
_RATE = 0.01
_BOUNDARY_IMPORTANCE = (2.0, 1.0, 0.5)  # of each of REACHES
_OBJECT_IMPORTANCE = 2.0


def fit_contours(
    start: list[Layer],
    draw: Callable[[np.random.Generator], Scene],
    spacing: Sequence[float],
    background: bool,
    steps: int,
    decay: float,
    workers: int,
    report: Callable[[int], object],
) -> list[Layer]:
    """Train a copy of `start` on whitened patches from `draw`. `decay` shrinks the weights."""
    layers = [Layer(layer.weights.copy(), layer.bias.copy()) for layer in start]
    optimiser = Optimiser(layers, steps, _RATE, decay)
    channels = len(layers[-1].bias)
    importance = np.array([*_BOUNDARY_IMPORTANCE, background * _OBJECT_IMPORTANCE], np.float32)

    def gradient(number: int) -> list[Layer]:
        patch = draw(np.random.default_rng([steps, number]))
        tape = Tape()
        maps = look(layers, patch.pixels, spacing, tape, patch.features).maps
        yes, asked = (to_cells(x, spacing, channels).data for x in targets(patch.labels, spacing))
        error = asked * (0.5 + 0.5 * np.tanh(0.5 * maps.data)) - yes
        error *= np.resize(importance, channels)
        maps.slope = Tensor(error, maps.shape, maps.pad)
        return tape.gradients(layers)

    for step in range(steps):
        numbers = range(step * _BATCH, (step + 1) * _BATCH)
        optimiser.step(mean_gradient(run_all(gradient, numbers, workers)))
        report(step + 1)
    return layers
