"""Fit the contour network to labelled pictures by maximum likelihood."""

from collections.abc import Callable, Sequence

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.nn.augmentation import Scene
from typicalcut.nn.optimizer import Optimiser, mean_gradient
from typicalcut.nn.tensor import Layer, Tape, Tensor
from typicalcut.nn.unet import MAPS, OBJECT, REACHES, THICK, look, to_cells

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


def targets(labels: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """For each of the network's maps, the share of people who say yes, and who say anything.

    Both are (z, y, x, MAPS). A pixel is on a boundary if a neighbour has another label.
    """
    known, marked, objects = np.zeros((3, *labels.shape[1:]), np.uint8)
    # Between thick slices, a change of label says little about either one.
    axes = [axis - len(spacing) for axis, size in enumerate(spacing) if size < THICK]
    for bit, person in enumerate(labels):
        flag = np.uint8(1 << bit)
        known |= (person >= 0) * flag
        objects |= (person > 0) * flag
        for axis in axes:
            line, marks = person.swapaxes(axis, -1), marked.swapaxes(axis, -1)
            a, b = line[..., :-1], line[..., 1:]
            differ = ((a != b) & ((a | b) >= 0)) * flag
            marks[..., :-1] |= differ
            marks[..., 1:] |= differ
    yes, reached = np.empty((*known.shape, MAPS), np.uint8), 0
    for at, reach in enumerate(REACHES):
        for step in range(reached, reach):
            # Alternating crosses and squares grow an octagon, which is nearly a disc.
            source = marked if step % 2 else marked.copy()
            for axis in axes:
                line, marks = source.copy().swapaxes(axis, -1), marked.swapaxes(axis, -1)
                marks[..., :-1] |= line[..., 1:]
                marks[..., 1:] |= line[..., :-1]
        yes[..., at], reached = marked & known, reach
    yes[..., OBJECT] = objects
    asked, share = np.repeat(known[..., None], MAPS, 3), np.float32(1 / len(labels))
    return np.bitwise_count(yes) * share, np.bitwise_count(asked) * share
