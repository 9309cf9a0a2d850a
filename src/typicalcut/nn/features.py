"""Pretrained features on a coarse grid, which follow a picture as it is turned and scaled."""

import math
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES
from typicalcut.nn.tensor import Tensor

HINTS = LANES
EMBEDDINGS, EMBEDDING_WIDTH = 5, 2 * LANES
STRIDE = 4  # features are sampled once in a square of this many pixels


class FeatureMap(NamedTuple):
    hints: np.ndarray  # (rows, columns, HINTS): signs of a boundary, for the contour network
    embeddings: list[np.ndarray]  # each (rows, columns, EMBEDDING_WIDTH), for comparing regions
    placement: np.ndarray  # takes a pixel's (y, x, 1) to its place on the grid

    @staticmethod
    def over(
        shape: tuple[int, ...], hints: np.ndarray, embeddings: list[np.ndarray]
    ) -> "FeatureMap":
        """Features whose grid covers a picture of this shape."""
        return FeatureMap(hints, embeddings, _scaling(*np.divide(hints.shape[:2], shape)))

    def moved(self, turn: np.ndarray, origin: np.ndarray) -> "FeatureMap":
        """The features of a patch whose pixel p shows the picture at `origin + turn @ p`."""
        motion = np.vstack([np.column_stack([turn, origin]), [0, 0, 1]])
        return self._replace(placement=self.placement @ motion)

    def sampled(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """`hints` or an embedding, in each square of a picture of this shape."""
        rows, columns = (-(-side // STRIDE) for side in shape[-2:])
        out = np.empty((rows, columns, values.shape[-1]), np.float32)
        matrix = self.placement @ _scaling(STRIDE, STRIDE)
        _warp_affine(np.ascontiguousarray(values, np.float32), matrix, out)
        return out

    def hint_tensor(self, shape: tuple[int, ...]) -> Tensor:
        values = self.sampled(self.hints, shape)
        tensor = Tensor.zeros((1, len(values), values.shape[1]), (0, 1, 1), HINTS)
        tensor.values[0] = values
        return tensor


def _scaling(down: float, across: float) -> np.ndarray:
    return np.array([[down, 0, (down - 1) / 2], [0, across, (across - 1) / 2], [0, 0, 1]])


@kernel
def _warp_affine(values: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Bilinear samples of `values` at `matrix @ (y, x, 1)`."""
    height, width, channels = values.shape
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            top, bottom, down = _between(matrix[0, 0] * y + matrix[0, 1] * x + matrix[0, 2], height)
            left, right, along = _between(matrix[1, 0] * y + matrix[1, 1] * x + matrix[1, 2], width)
            a, b = values[top, left], values[top, right]
            c, d = values[bottom, left], values[bottom, right]
            for k in range(channels):
                upper, lower = a[k] + along * (b[k] - a[k]), c[k] + along * (d[k] - c[k])
                out[y, x, k] = upper + down * (lower - upper)


@helper
def _between(position: float, length: int) -> tuple[int, int, np.float32]:
    """The cells on either side of a position, mirrored at the ends, and the second's share."""
    position = math.floor(position * 32 + 0.5) / 32  # as coarsely as `photo-deep` learned with
    before, last = math.floor(position), 2 * length - 1
    first, second = before % (last + 1), (before + 1) % (last + 1)
    return min(first, last - first), min(second, last - second), np.float32(position - before)
