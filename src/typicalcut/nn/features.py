"""Pretrained features on a coarse grid, which follow a picture as it is turned and scaled."""

from typing import NamedTuple

import numpy as np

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
        import cv2

        size = -(-shape[-1] // STRIDE), -(-shape[-2] // STRIDE)
        matrix = (self.placement @ _scaling(STRIDE, STRIDE))[[1, 0]][:, [1, 0, 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

    def hint_tensor(self, shape: tuple[int, ...]) -> Tensor:
        values = self.sampled(self.hints, shape)
        tensor = Tensor.zeros((1, len(values), values.shape[1]), (0, 1, 1), HINTS)
        tensor.values[0] = values
        return tensor


def _scaling(down: float, across: float) -> np.ndarray:
    return np.array([[down, 0, (down - 1) / 2], [0, across, (across - 1) / 2], [0, 0, 1]])
