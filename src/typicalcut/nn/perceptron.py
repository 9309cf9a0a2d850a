"""A small multilayer perceptron that gives log-odds, and its fit by maximum likelihood."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from typicalcut._numba.simd import LANES
from typicalcut.nn.optimizer import Optimizer, random_layer
from typicalcut.nn.tensor import Layer, Runner, Tape, Tensor

_RATE = 0.01
_DECAY = 0.05
_BATCH = 512


def perceptron_shapes(inputs: int, widths: Sequence[int]) -> list[tuple[int, ...]]:
    """The last layer fills a SIMD vector, of which only the first lane is used."""
    return [(1, 1, 1, *pair) for pair in pairwise([inputs, *widths, LANES])]


def _forward(layers: list[Layer], rows: np.ndarray, runner: Runner) -> Tensor:
    out = Tensor.zeros((1, 1, len(rows)), (0, 0, 0), rows.shape[1])
    out.values[0, 0] = rows
    for layer in layers:
        out = runner.convolve(out, layer, rectify=layer is not layers[-1])
    return out


def log_odds(layers: list[Layer], rows: np.ndarray) -> np.ndarray:
    return _forward(layers, rows, Runner()).values[0, 0, :, 0]


def fit_perceptron(
    rows: np.ndarray,
    chances: np.ndarray,
    widths: Sequence[int],
    steps: int,
    start: list[Layer] | None = None,
) -> list[Layer]:
    """Given a `start` of the same depth, it learns a correction, and gives their sum."""
    known = np.zeros(len(rows), np.float32) if start is None else log_odds(start, rows)
    rng = np.random.default_rng(0)
    sample = rows[:: max(1, len(rows) // 20_000)]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    # An input that hardly varies here could be far out of range elsewhere.
    scale = (spread / (spread**2 + 0.02**2)).astype(np.float32)
    shapes, gains = perceptron_shapes(rows.shape[1], widths), [0.5, *[1] * (len(widths) - 1), 0.1]
    layers = [random_layer(shape, rng, gain) for shape, gain in zip(shapes, gains, strict=True)]
    optimizer = Optimizer(layers, steps, _RATE, _DECAY)
    for _ in range(steps):
        batch, tape = rng.integers(len(rows), size=_BATCH), Tape(layers)
        out = _forward(layers, (rows[batch] - centre) * scale, tape)
        p = 0.5 + 0.5 * np.tanh(0.5 * (out.values[0, 0, :, 0] + known[batch]))
        out.grad = Tensor.zeros(out.shape, out.pad, LANES)
        out.grad.values[0, 0, :, 0] = p - chances[batch]
        optimizer.step(tape.gradients())
    weights = layers[0].weights * scale[:, None]
    layers[0] = Layer(weights, layers[0].bias - centre @ weights[0, 0, 0])
    layers[-1].weights[..., 1:] = 0
    return layers if start is None else _summed(start, layers)


def _summed(first: list[Layer], second: list[Layer]) -> list[Layer]:
    """One perceptron whose hidden units are those of both, and whose output is their sum."""
    from scipy.linalg import block_diag

    layers = []
    for at, (a, b) in enumerate(zip(first, second, strict=True)):
        weights, bias = block_diag(a.weights[0, 0, 0], b.weights[0, 0, 0]), np.r_[a.bias, b.bias]
        if at == 0:
            weights = sum(np.split(weights, 2))
        if at == len(first) - 1:
            weights, bias = sum(np.split(weights, 2, axis=1)), a.bias + b.bias
        layers.append(Layer(weights[None, None, None], bias))
    return layers
