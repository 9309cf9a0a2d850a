"""Arrays of features, the two operations on them, and the record that gives their gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.threads import run_all, spans
from typicalcut.nn import kernels
from typicalcut.nn.kernels import TILE, Triple

_ZERO = np.empty((0, 0, 0, 0), np.float32)
_PRODUCTS_WORTH_A_THREAD = 8_000_000


class Layer(NamedTuple):
    weights: np.ndarray  # (z, y, x, in, out), float32; `out` is a multiple of LANES
    bias: np.ndarray


@dataclass(eq=False)
class Tensor:
    """`data` is (z, y, x, channels), with `pad` zeros before `shape` and at least as many after."""

    data: np.ndarray
    shape: Triple
    pad: Triple
    grad: "Tensor | None" = None  # the gradient of the loss, once a `Tape` has reached it

    @staticmethod
    def empty(shape: Triple, pad: Triple, channels: int) -> "Tensor":
        # Kernels overrun the end of a row by up to a tile.
        width = -(-(shape[2] + 1) // TILE) * TILE + 2 * pad[2]
        size = (shape[0] + 2 * pad[0], shape[1] + 2 * pad[1], width, channels)
        return Tensor(aligned_floats(size), shape, pad)

    @staticmethod
    def zeros(shape: Triple, pad: Triple, channels: int) -> "Tensor":
        tensor = Tensor.empty(shape, pad, channels)
        tensor.data.fill(0)
        return tensor

    @property
    def values(self) -> np.ndarray:
        (z, y, x), (depth, height, width) = self.pad, self.shape
        return self.data[z : z + depth, y : y + height, x : x + width]


class Runner:
    """Applies operations, sharing the rows of large ones between threads."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers

    def convolve(self, source: Tensor, layer: Layer, rectify: bool = True) -> Tensor:
        out = Tensor.empty(source.shape, source.pad, len(layer.bias))
        arguments = source.data, *layer, 0.0 if rectify else -np.inf, out.data
        return self._fill(out, kernels.convolve, arguments, layer.weights.size)

    def resample(
        self, source: Tensor, shape: Triple, change: Triple, gain: float, base: Tensor | None = None
    ) -> Tensor:
        channels = source.data.shape[3]
        out = Tensor.empty(shape, source.pad, channels)
        added = _ZERO if base is None else base.data
        arguments = source.data, source.shape, change, gain, added, out.data
        return self._fill(out, kernels.resample, arguments, 32 * channels)

    def _fill(
        self, out: Tensor, kernel: Callable[..., None], arguments: tuple, cost: int
    ) -> Tensor:
        rows = out.shape[0] * out.shape[1]
        parts = min(self.workers, rows * out.shape[2] * cost // _PRODUCTS_WORTH_A_THREAD)
        if parts < 2:
            kernel(*arguments, out.shape, out.pad, (0, rows))
        else:
            run_all(
                lambda span: kernel(*arguments, out.shape, out.pad, span), spans(rows, parts), parts
            )
        return out


class Tape(Runner):
    """A runner that remembers its operations, to send a gradient back through them."""

    def __init__(self) -> None:
        super().__init__()
        self._undo: list[Callable[[], None]] = []
        self._gradients: dict[int, Layer] = {}

    def convolve(self, source: Tensor, layer: Layer, rectify: bool = True) -> Tensor:
        out = super().convolve(source, layer, rectify)
        is_first = not self._undo

        def undo() -> None:
            assert out.grad is not None
            depth, height, width, ins, outs = layer.weights.shape
            bias = np.zeros(outs, np.float32)
            kernels.gate(out.grad.data, out.data, rectify, bias)
            found = np.zeros((depth, height, -(-width * ins // TILE) * TILE, outs), np.float32)
            kernels.add_weight_gradient(
                source.data, out.grad.data, out.shape, out.pad, width, found
            )
            weights = found[:, :, : width * ins].reshape(layer.weights.shape)
            self._gradients[id(layer)] = Layer(weights, bias)
            if not is_first:
                mirrored = np.ascontiguousarray(layer.weights[::-1, ::-1, ::-1].swapaxes(3, 4))
                back = Layer(mirrored, np.zeros(ins, np.float32))
                _add_grad(source, Runner().convolve(out.grad, back, rectify=False))

        self._undo.append(undo)
        return out

    def resample(
        self, source: Tensor, shape: Triple, change: Triple, gain: float, base: Tensor | None = None
    ) -> Tensor:
        out = super().resample(source, shape, change, gain, base)

        def undo() -> None:
            assert out.grad is not None
            reverse = (-change[0], -change[1], -change[2])
            source.grad = Runner().resample(out.grad, source.shape, reverse, gain, source.grad)
            if base is not None:
                _add_grad(base, out.grad)

        self._undo.append(undo)
        return out

    def gradients(self, layers: list[Layer]) -> list[Layer]:
        """Each layer's gradient, once the last tensor's `grad` is set. It uses up the tape."""
        while self._undo:
            self._undo.pop()()
        return [self._gradients[id(layer)] for layer in layers]


def _add_grad(tensor: Tensor, grad: Tensor) -> None:
    if tensor.grad is None:
        tensor.grad = grad
    else:
        tensor.grad.data += grad.data
