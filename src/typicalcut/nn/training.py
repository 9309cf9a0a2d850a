"""Fit a U-Net by stochastic gradient descent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.simd import LANES, larger, load, smaller, store
from typicalcut._numba.threads import run_all
from typicalcut.nn.cells import to_cells
from typicalcut.nn.features import FeatureMap
from typicalcut.nn.optimizer import Optimizer, mean_layers
from typicalcut.nn.outputs import OUTPUTS
from typicalcut.nn.targets import Targets
from typicalcut.nn.tensor import Layer, Tape, Tensor
from typicalcut.nn.unet import UNet


class Patch(NamedTuple):
    values: np.ndarray  # as `UNet.forward` takes them
    targets: Targets
    features: FeatureMap | None = None


class Trainer:
    """Trains a copy of `start`. Each step's patches depend only on its number, so it can resume."""

    def __init__(
        self,
        start: UNet,
        steps: int,
        decay: float,
        batch: int = 4,
        rate: float = 0.01,
        most_weights: float = math.inf,
    ) -> None:
        """Layers with more than `most_weights` stay as they are."""
        self._start, self._batch, layers = start, batch, start.layers
        self._trained = [at for at, x in enumerate(layers) if x.weights.size <= most_weights]
        self.optimizer = Optimizer([layers[at] for at in self._trained], steps, rate, decay)
        outputs = [OUTPUTS[name] for name in start.architecture.outputs]
        is_log_odds, _, importance = np.resize(outputs, (len(layers[-1].bias), 3)).T
        self._is_log_odds, self._importance = (
            is_log_odds.astype(np.float32),
            importance.astype(np.float32),
        )

    @property
    def network(self) -> UNet:
        layers = dict(enumerate(self._start.layers))
        layers.update(zip(self._trained, self.optimizer.layers, strict=True))
        return self._start._replace(layers=list(layers.values()))

    def step(self, draw: Callable[[np.random.Generator], Patch], workers: int) -> None:
        first = self.optimizer.done * self._batch
        seeds = [[self.optimizer.steps, number] for number in range(first, first + self._batch)]
        found = run_all(
            lambda seed: self._gradient(draw(np.random.default_rng(seed))), seeds, workers
        )
        self.optimizer.step(mean_layers(found))

    def _gradient(self, patch: Patch) -> list[Layer]:
        """Of the cross-entropy for log-odds, and of the Huber loss for other outputs."""
        tape, spacing = Tape(self.optimizer.layers), self._start.architecture.spacing
        out = self.network.forward(patch.values, tape, patch.features).outputs
        wanted, weights = (to_cells(x, spacing, len(self._importance)).data for x in patch.targets)
        error = np.tanh(0.5 * out.data)
        _to_gradient(error, out.data, wanted, weights, self._is_log_odds, self._importance)
        out.grad = Tensor(error, out.shape, out.pad)
        return tape.gradients()


@kernel
def _to_gradient(
    tanhs: np.ndarray,
    outputs: np.ndarray,
    wanted: np.ndarray,
    weights: np.ndarray,
    is_log_odds: np.ndarray,
    importance: np.ndarray,
) -> None:
    """In place of `tanhs`, which are those of half the outputs."""
    for cell in range(0, tanhs.size, len(importance)):
        for channel in range(0, len(importance), LANES):
            at, share = cell + channel, load(is_log_odds, channel)
            found = share * (0.5 + 0.5 * load(tanhs, at)) + (1 - share) * load(outputs, at)
            error = smaller(larger(found - load(wanted, at), -1), 1)
            store(tanhs, at, error * load(weights, at) * load(importance, channel))
