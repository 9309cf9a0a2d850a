"""Fit a U-Net by stochastic gradient descent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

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
        self, start: UNet, steps: int, decay: float, batch: int = 4, rate: float = 0.01
    ) -> None:
        layers = list(start.layers)
        self.network, self._batch = start._replace(layers=layers), batch
        self.optimizer = Optimizer(layers, steps, rate, decay)
        outputs = [OUTPUTS[name] for name in start.architecture.outputs]
        is_log_odds, _, importance = np.resize(outputs, (len(layers[-1].bias), 3)).T
        self._is_log_odds, self._importance = is_log_odds > 0, importance.astype(np.float32)

    def step(self, draw: Callable[[np.random.Generator], Patch], workers: int) -> None:
        first = self.optimizer.done * self._batch
        seeds = [[self.optimizer.steps, number] for number in range(first, first + self._batch)]
        found = run_all(
            lambda seed: self._gradient(draw(np.random.default_rng(seed))), seeds, workers
        )
        self.optimizer.step(mean_layers(found))

    def _gradient(self, patch: Patch) -> list[Layer]:
        """Of the cross-entropy for log-odds, and of the Huber loss for other outputs."""
        tape, spacing = Tape(), self.network.architecture.spacing
        out = self.network.forward(patch.values, tape, patch.features).outputs
        wanted, weights = (to_cells(x, spacing, len(self._importance)).data for x in patch.targets)
        error = np.where(self._is_log_odds, 0.5 + 0.5 * np.tanh(0.5 * out.data), out.data) - wanted
        error = error.clip(-1, 1, out=error) * weights * self._importance
        out.grad = Tensor(error, out.shape, out.pad)
        return tape.gradients(self.network.layers)
