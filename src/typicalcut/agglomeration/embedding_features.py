"""Edge features from a pretrained network's embeddings of two touching regions."""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, load, total
from typicalcut.nn.features import EMBEDDING_WIDTH, EMBEDDINGS, STRIDE, FeatureMap
from typicalcut.nn.kernels import add_lanes

_NAMES = ("distance", "angle", "spread_smaller", "spread_larger", "rank_smaller", "rank_larger")
_DISTANCE, _ANGLE, _SPREAD, _, _RANK, _ = range(_EACH := len(_NAMES))
_SALIENCE = EMBEDDINGS * _EACH
EMBEDDING_FEATURES = (
    *(f"embedding_{number}.{name}" for number in range(EMBEDDINGS) for name in _NAMES),
    "embedding.salience_smaller",
    "embedding.salience_larger",
)
EMBEDDING_COLUMNS = EMBEDDINGS * EMBEDDING_WIDTH


def add_embeddings(features: FeatureMap, leaves: np.ndarray, sums: np.ndarray, start: int) -> None:
    """Add each pixel's embeddings to its region's row of `sums`, from column `start`."""
    squares = np.dstack([features.sampled(x, leaves.shape) for x in features.embeddings])
    _add_squares(leaves, squares, sums, start)


@kernel
def _add_squares(leaves: np.ndarray, squares: np.ndarray, sums: np.ndarray, start: int) -> None:
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            square = y // STRIDE * squares.shape[1] + x // STRIDE
            to = leaves[y, x] * sums.shape[1] + start
            add_lanes(sums, to, squares, square * EMBEDDING_COLUMNS, EMBEDDING_COLUMNS)


def embedding_features(
    sums: np.ndarray, sizes: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """A row of EMBEDDING_FEATURES for each border, from the regions' `sums` of embeddings."""
    sizes = np.maximum(sizes, 1)
    return np.log(_compare(sums / sizes[:, None], sizes, first, second) + np.float32(0.002))


@helper
def _product(means: np.ndarray, a: int, b: int, embedding: int) -> float:
    here, there = (a * EMBEDDING_COLUMNS, b * EMBEDDING_COLUMNS)
    start = embedding * EMBEDDING_WIDTH
    products = load(means, here + start) * load(means, there + start)
    products = products + load(means, here + start + LANES) * load(means, there + start + LANES)
    return total(products)


@kernel
def _compare(
    means: np.ndarray, sizes: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """It overwrites `means`."""
    out = np.zeros((len(first), _SALIENCE + 2), np.float32)
    squares, spreads, nearest = np.empty((3, len(means), EMBEDDINGS), np.float32)
    nearest[:] = np.inf
    for region in range(len(means)):
        for k in range(EMBEDDINGS):
            last = (k + 1) * EMBEDDING_WIDTH - 1
            mean_square, means[region, last] = means[region, last], 0
            squares[region, k] = _product(means, region, region, k)
            spreads[region, k] = max(mean_square - squares[region, k], 0)
    for border in range(len(first)):
        a, b = first[border], second[border]
        for k in range(EMBEDDINGS):
            product = _product(means, a, b, k)
            distance = max(squares[a, k] + squares[b, k] - 2 * product, 0)
            out[border, _EACH * k + _DISTANCE] = distance
            cosine = product / np.sqrt(squares[a, k] * squares[b, k] + 1e-6)
            out[border, _EACH * k + _ANGLE] = max(1 - cosine, 0) + 0.02
            nearest[a, k] = min(nearest[a, k], distance)
            nearest[b, k] = min(nearest[b, k], distance)
    for border in range(len(first)):
        a, b = first[border], second[border]
        for side, region in enumerate((b, a) if sizes[a] > sizes[b] else (a, b)):
            for k in range(EMBEDDINGS):
                out[border, _EACH * k + _SPREAD + side] = spreads[region, k]
                # Whether this partner is the best that the region has.
                rival = (out[border, _EACH * k + _DISTANCE] + 0.01) / (nearest[region, k] + 0.01)
                out[border, _EACH * k + _RANK + side] = rival
            # How far the region stands out from the whole picture, at the network's last depth.
            out[border, _SALIENCE + side] = squares[region, EMBEDDINGS - 2]
    return out
