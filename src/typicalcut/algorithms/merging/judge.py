"""The small network that weighs a pair's cues into a signed affinity."""

import numpy as np

from typicalcut.algorithms.merging.cues import pair_cues
from typicalcut.algorithms.merging.sums import Regions
from typicalcut.algorithms.network.optimiser import Optimiser, random_layer
from typicalcut.algorithms.network.tensor import Layer, Runner, Tape, Tensor
from typicalcut.foundations.lanes import LANES

_RATE = 0.01
_DECAY = 0.05
_BATCH = 512


def shapes(n_cues: int) -> list[tuple[int, ...]]:
    return [(1, 1, 1, n_cues, 2 * LANES), (1, 1, 1, 2 * LANES, LANES), (1, 1, 1, LANES, LANES)]


def affinities(layers: list[Layer], regions: Regions) -> np.ndarray:
    """W for each border: on its own, the log-odds that the pair belongs together."""
    return _apply(layers, pair_cues(regions), Runner()).values[0, 0, :, 0]


def _apply(layers: list[Layer], features: Tensor, runner: Runner) -> Tensor:
    for layer in layers:
        features = runner.convolve(features, layer, rectify=layer is not layers[-1])
    return features


def fit_judge(
    cues: np.ndarray, messages: np.ndarray, together: np.ndarray, steps: int
) -> list[Layer]:
    """Fit W so that, with the log-odds that `messages` add, p(i, j) predicts `together`."""
    rng = np.random.default_rng(0)
    sample = cues[:: max(1, len(cues) // 20_000)]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    # A cue that hardly varies here could be far out of range elsewhere.
    scale = (spread / (spread**2 + 0.02**2)).astype(np.float32)
    layers = [
        random_layer(shape, rng, gain)
        for shape, gain in zip(shapes(cues.shape[1]), (0.5, 1, 0.1), strict=True)
    ]
    optimiser = Optimiser(layers, steps, _RATE, _DECAY)
    inputs = Tensor.zeros((1, 1, _BATCH), (0, 0, 0), cues.shape[1])
    for _ in range(steps):
        rows = rng.integers(len(cues), size=_BATCH)
        np.multiply(cues[rows] - centre, scale, out=inputs.values[0, 0])
        tape = Tape()
        out = _apply(layers, inputs, tape)
        p = 0.5 + 0.5 * np.tanh(0.5 * (out.values[0, 0, :, 0] + messages[rows]))
        out.slope = Tensor.zeros(out.shape, out.pad, LANES)
        out.slope.values[0, 0, :, 0] = p - together[rows]
        optimiser.step(tape.gradients(layers))
    weights = layers[0].weights * scale[:, None]
    layers[0] = Layer(weights, layers[0].bias - centre @ weights[0, 0, 0])
    layers[-1].weights[..., 1:] = 0  # Only the first lane is used.
    return layers
