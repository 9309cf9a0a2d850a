"""From a photo to its feature map, through a pretrained network and a learned linear probe."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from typicalcut._numba.blas import one_blas_thread
from typicalcut._numba.threads import run_all
from typicalcut.core.extras import require
from typicalcut.core.resampling import resize_area, resize_cubic, resize_linear
from typicalcut.nn.features import EMBEDDINGS, FeatureMap
from typicalcut.nn.pretrained.embeddings import changes, principal, spectral, with_squares
from typicalcut.nn.tensor import Layer

if TYPE_CHECKING:
    from typicalcut.nn.pretrained.backbone import Backbone

DEPTHS = EMBEDDINGS - 1
QUARTERS = 4
_PATCH = 14  # the photo's pixels along a token's side
_MOST_TOKENS, _LONGEST_SIDE = 800, 100
_RIDGE = 0.1

# The tokens of the photo, and of its mirror image with the grid moved by half a token.
# Together they describe blocks of a quarter of a token.
Views = Sequence[np.ndarray]


class Encoder(NamedTuple):
    source: str  # a name on the model hub, or a folder
    digest: str  # of the weights that the model learned with
    probe: Layer  # from a token to the share of boundary in each of its quarters

    def __call__(self, pixels: np.ndarray, workers: int) -> FeatureMap:
        backbone = backbone_from(self.source)
        if backbone.digest != self.digest:
            raise ValueError(
                f"the weights in {self.source} are not those that the model learned with, "
                f"whose SHA-256 is {self.digest}"
            )
        if DEPTHS * backbone.width != len(self.probe.weights):
            raise ValueError(f"the model is damaged: its probe does not fit {self.source}")
        with one_blas_thread():
            views = take_views(backbone, pixels, workers)
            return feature_map(views, self.probe, pixels.shape[:2], workers)


def backbone_from(source: str) -> Backbone:
    require("torch", "torch", "transformers")
    from typicalcut.nn.pretrained.backbone import load_backbone

    return load_backbone(source)


def take_views(backbone: Backbone, pixels: np.ndarray, workers: int) -> Views:
    step = max(_PATCH, math.sqrt(math.prod(pixels.shape[:2]) / _MOST_TOKENS))
    rows, columns = (min(max(round(side / step), 1), _LONGEST_SIDE) for side in pixels.shape[:2])
    plain = resize_cubic(pixels, (rows * backbone.patch, columns * backbone.patch))
    margins = backbone.patch // 2, (backbone.patch + 1) // 2
    moved = np.pad(plain[:, ::-1], [margins, margins, (0, 0)], mode="symmetric")
    # Half precision halves the memory that learning needs.
    return run_all(
        lambda view: backbone.tokens(view, DEPTHS).astype(np.float16), [plain, moved], workers
    )


def feature_map(views: Views, probe: Layer, shape: tuple[int, ...], workers: int) -> FeatureMap:
    plain, moved = (view.astype(np.float32) for view in views)

    def embed(depth: int) -> np.ndarray:
        reduced = principal([plain[:, :, depth], moved[:, :, depth]])
        return _combined(*(resize_linear(view, _in_blocks(view)) for view in reduced))

    def boundary(tokens: np.ndarray) -> np.ndarray:
        rows, columns = tokens.shape[:2]
        quarters = tokens.reshape(rows * columns, -1) @ probe.weights + probe.bias
        return quarters.reshape(rows, columns, 2, 2).swapaxes(1, 2).reshape(2 * rows, -1, 1)

    embeddings = run_all(embed, range(DEPTHS), workers)
    embeddings.append(spectral(embeddings[-1]))
    hints = [*map(changes, embeddings), 4 * _combined(boundary(plain), boundary(moved)) - 1]
    return FeatureMap.over(shape, np.dstack(hints), [with_squares(x) for x in embeddings])


def _in_blocks(tokens: np.ndarray) -> tuple[int, int]:
    return 2 * tokens.shape[0], 2 * tokens.shape[1]


def _combined(plain: np.ndarray, moved: np.ndarray) -> np.ndarray:
    return (plain + moved[1:-1, -2:0:-1]) / 2


def fit_probe(views: Sequence[Views], boundaries: Sequence[np.ndarray]) -> Layer:
    """Ridge regression from each token to the mean of `boundaries` in each of its quarters."""
    width = math.prod(views[0][0].shape[2:])
    products, moments = np.zeros((width + 1, width + 1)), np.zeros((width + 1, QUARTERS))
    for (plain, moved), boundary in zip(views, boundaries, strict=True):
        blocks = resize_area(boundary[..., None], _in_blocks(plain))[..., 0]
        for tokens, target in ((plain, blocks), (moved, np.pad(blocks[:, ::-1], 1, "symmetric"))):
            rows, columns = tokens.shape[:2]
            inputs = np.ones((rows * columns, width + 1), np.float32)
            inputs[:, :-1] = tokens.reshape(-1, width)
            products += inputs.T @ inputs
            moments += inputs.T @ target.reshape(rows, 2, -1, 2).swapaxes(1, 2).reshape(-1, 4)
    penalty = np.append(np.full(width, _RIDGE * products[-1, -1] * DEPTHS / width), 0)
    solution = np.linalg.solve(products + np.diag(penalty), moments).astype(np.float32)
    return Layer(solution[:-1], solution[-1])
