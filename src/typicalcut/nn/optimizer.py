"""Stochastic gradient descent for layers, with step sizes that do not depend on the data."""

from collections.abc import Sequence

import numpy as np

from typicalcut.nn.tensor import Layer

_MOMENTUM = 0.9
_WARM_UP = 20


def random_layer(shape: tuple[int, ...], rng: np.random.Generator, gain: float = 1.0) -> Layer:
    """Weights that keep the size of a rectified signal, times `gain`."""
    spread = gain * np.sqrt(2 / np.prod(shape[:-1]))
    return Layer(rng.normal(0, spread, shape).astype(np.float32), np.zeros(shape[-1], np.float32))


class Optimizer:
    """Steps along each weight matrix's momentum with its singular values evened out (Muon).

    On these small networks that needs several times fewer steps than Adam. Each step replaces
    the entries of `layers`.
    """

    def __init__(self, layers: list[Layer], steps: int, rate: float, decay: float) -> None:
        self.layers, self.steps, self.rate, self.decay = layers, steps, rate, decay
        self.momenta = [Layer(*map(np.zeros_like, layer)) for layer in layers]
        self.bias_powers = [np.zeros_like(layer.bias) for layer in layers]
        self.done = 0

    def step(self, gradients: list[Layer]) -> None:
        self.done += 1
        left = 1 - (self.done - 1) / self.steps
        rate = self.rate * min(self.done / _WARM_UP, 1, left / 0.7)
        states = zip(self.layers, gradients, self.momenta, self.bias_powers, strict=True)
        for at, ((weights, bias), gradient, momentum, power) in enumerate(states):
            for average, latest in zip(momentum, gradient, strict=True):
                average += (1 - _MOMENTUM) * (latest - average)
            ahead = _MOMENTUM * momentum.weights + (1 - _MOMENTUM) * gradient.weights
            weights = weights * (1 - rate * self.decay)
            weights -= rate * _evened(ahead.reshape(-1, len(bias))).reshape(weights.shape)
            power += max(0.01, 1 / self.done) * (gradient.bias**2 - power)
            bias = bias - 0.3 * rate * momentum.bias / (np.sqrt(power) + 1e-12)
            self.layers[at] = Layer(weights, bias)


def _evened(matrix: np.ndarray) -> np.ndarray:
    """`matrix` with its singular values set to 1, except for the very smallest."""
    powers, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    scales = 1 / np.sqrt(np.abs(powers) + 1e-5 * powers[-1] + 1e-30)
    return matrix @ ((axes * scales) @ axes.T).astype(np.float32)


def mean_layers(networks: Sequence[list[Layer]]) -> list[Layer]:
    def mean(*arrays: np.ndarray) -> np.ndarray:
        return sum(arrays[1:], arrays[0]) / np.float32(len(arrays))

    return [Layer(*map(mean, *layers)) for layers in zip(*networks, strict=True)]
