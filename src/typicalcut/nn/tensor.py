"""Arrays of features, the two operations on them, and the record that gives their gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from typicalcut._numba.matmul import affine
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.threads import run_all, spans
from typicalcut.nn import kernels, winograd
from typicalcut.nn.kernels import Triple
from typicalcut.nn.winograd import TILE

_ZERO = np.empty((0, 0, 0, 0), np.float32)
_PRODUCTS_WORTH_A_THREAD = 8_000_000


class _Parameters(NamedTuple):
    weights: np.ndarray  # (z, y, x, in, out), float32; `out` is a multiple of LANES
    bias: np.ndarray


class Layer(_Parameters):
    """It keeps what it works out from its arrays, so they must not change once it has been used."""

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        return winograd.to_points(*self)

    @cached_property
    def transposed(self) -> "Layer":
        """The layer that sends a gradient back through this one."""
        mirrored = np.ascontiguousarray(self.weights[::-1, ::-1, ::-1].swapaxes(3, 4))
        return Layer(mirrored, np.zeros(mirrored.shape[4], np.float32))

    @property
    def is_pointwise(self) -> bool:
        return self.weights.shape[2] == 1


@dataclass(eq=False)
class Tensor:
    """`data` is (z, y, x, channels), with `pad` zeros before `shape` and at least as many after."""

    data: np.ndarray
    shape: Triple
    pad: Triple
    grad: "Tensor | None" = None  # the gradient of the loss, once a `Tape` has reached it

    @staticmethod
    def empty(shape: Triple, pad: Triple, channels: int) -> "Tensor":
        # Convolutions, which need the padding, work on whole tiles.
        height, width = (_tiles(side) * TILE + 2 if pad[2] else side for side in shape[1:])
        size = (shape[0] + 2 * pad[0], height, width, channels)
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


def _tiles(length: int) -> int:
    return -(-length // TILE)


class Runner:
    """Applies operations, sharing the rows of large ones between threads."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers

    def convolve(self, source: Tensor, layer: Layer, rectify: bool = True) -> Tensor:
        out = Tensor.empty(source.shape, source.pad, len(layer.bias))
        into = 0.0 if rectify else -np.inf, out.data, out.shape, out.pad
        depth, height, width = out.shape
        if layer.is_pointwise:
            fill = partial(kernels.pointwise, source.data, *layer, *into)
            return self._fill(out, fill, depth * height, layer.weights.size)

        def fill_tiles(rows: tuple[int, int]) -> None:
            tiles = rows[0] * _tiles(width), rows[1] * _tiles(width)
            work = winograd.workspace(layer.points[0])
            winograd.convolve(source.data, *layer.points, *into, tiles, work)

        return self._fill(out, fill_tiles, depth * _tiles(height), layer.weights.size // 3)

    def resample(
        self, source: Tensor, shape: Triple, change: Triple, gain: float, base: Tensor | None = None
    ) -> Tensor:
        channels = source.data.shape[3]
        out = Tensor.empty(shape, source.pad, channels)
        added = _ZERO if base is None else base.data
        arguments = source.data, source.shape, change, gain, added, out.data, shape, out.pad
        fill = partial(kernels.resample, *arguments)
        return self._fill(out, fill, shape[0] * shape[1], 32 * channels)

    def _fill(
        self, out: Tensor, fill: Callable[[tuple[int, int]], None], rows: int, cost: int
    ) -> Tensor:
        depth, height, width = out.shape
        parts = min(self.workers, depth * height * width * cost // _PRODUCTS_WORTH_A_THREAD)
        if parts < 2:
            fill((0, rows))
        else:
            run_all(fill, spans(rows, parts), parts)
        return out


class Tape(Runner):
    """A runner that remembers its operations, to send a gradient back through them."""

    def __init__(self, trained: list[Layer]) -> None:
        super().__init__()
        self._trained = trained
        self._undo: list[Callable[[], None]] = []
        self._gradients: dict[int, Layer] = {}

    def convolve(self, source: Tensor, layer: Layer, rectify: bool = True) -> Tensor:
        out = super().convolve(source, layer, rectify)
        is_first = not self._undo

        def undo() -> None:
            assert out.grad is not None
            bias = np.zeros_like(layer.bias)
            kernels.gate(out.grad.data, out.data, rectify, bias)
            if any(layer is other for other in self._trained):
                self._gradients[id(layer)] = Layer(_weight_gradient(source, out.grad, layer), bias)
            if not is_first:
                _add_grad(source, Runner().convolve(out.grad, layer.transposed, rectify=False))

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

    def gradients(self) -> list[Layer]:
        """Of the trained layers, once the last tensor's `grad` is set. It uses up the tape."""
        while self._undo:
            self._undo.pop()()
        return [self._gradients[id(layer)] for layer in self._trained]


def _weight_gradient(source: Tensor, grad: Tensor, layer: Layer) -> np.ndarray:
    if layer.is_pointwise:
        found = np.empty_like(layer.weights)
        left, right = (x.data.reshape(-1, x.data.shape[3]) for x in (source, grad))
        affine(left, True, right, np.zeros_like(layer.bias), -np.inf, found[0, 0, 0])
        return found
    (depth, height, width), found = grad.shape, aligned_floats(layer.points[0].shape)
    found.fill(0)
    count, work = depth * _tiles(height) * _tiles(width), winograd.workspace(found)
    winograd.add_gradient(source.data, grad.data, grad.shape, grad.pad, count, found, work)
    return winograd.to_taps(found, len(layer.weights))


def _add_grad(tensor: Tensor, grad: Tensor) -> None:
    if tensor.grad is None:
        tensor.grad = grad
    else:
        tensor.grad.data += grad.data
