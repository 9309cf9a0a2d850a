"""The cues that pretrained features add to a pair of touching regions."""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, load, total
from typicalcut.agglomeration.region_graph import SIZE, Regions, add_lanes
from typicalcut.nn.features import EMBEDDING_WIDTH, EMBEDDINGS, STRIDE, FeatureMap

N_FEATURE_CUES = 2 * LANES
_EACH = 6  # cues from each embedding
_COLUMNS = EMBEDDINGS * EMBEDDING_WIDTH


def feature_sums(features: FeatureMap, leaves: np.ndarray, count: int) -> np.ndarray:
    """Each region's sum of the embeddings over its pixels."""
    squares = np.dstack([features.sampled(x, leaves.shape) for x in features.embeddings])
    return _add_squares(leaves, count, squares)


@kernel
def _add_squares(leaves: np.ndarray, count: int, squares: np.ndarray) -> np.ndarray:
    sums = np.zeros((count + 1, _COLUMNS), np.float32)
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            square = y // STRIDE * squares.shape[1] + x // STRIDE
            add_lanes(sums, leaves[y, x] * _COLUMNS, squares, square * _COLUMNS, _COLUMNS)
    return sums


def feature_cues(regions: Regions) -> np.ndarray:
    """A row of N_FEATURE_CUES for each border, the same whichever region comes first."""
    assert regions.features is not None
    sizes = np.maximum(regions.sums[:, SIZE], 1)
    cues = _compare(regions.features / sizes[:, None], sizes, regions.first, regions.second)
    return np.log(cues + np.float32(0.002))


@helper
def _product(means: np.ndarray, a: int, b: int, embedding: int) -> float:
    here, there = (a * _COLUMNS, b * _COLUMNS)
    start = embedding * EMBEDDING_WIDTH
    products = load(means, here + start) * load(means, there + start)
    products = products + load(means, here + start + LANES) * load(means, there + start + LANES)
    return total(products)


@kernel
def _compare(
    means: np.ndarray, sizes: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """It uses up `means`."""
    cues = np.zeros((len(first), N_FEATURE_CUES), np.float32)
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
            cues[border, _EACH * k] = distance
            cosine = product / np.sqrt(squares[a, k] * squares[b, k] + 1e-6)
            cues[border, _EACH * k + 1] = max(1 - cosine, 0) + 0.02
            nearest[a, k] = min(nearest[a, k], distance)
            nearest[b, k] = min(nearest[b, k], distance)
    for border in range(len(first)):
        a, b = first[border], second[border]
        for side, region in enumerate((b, a) if sizes[a] > sizes[b] else (a, b)):
            for k in range(EMBEDDINGS):
                cues[border, _EACH * k + 2 + side] = spreads[region, k]
                # Whether this partner is the best that the region has.
                rival = (cues[border, _EACH * k] + 0.01) / (nearest[region, k] + 0.01)
                cues[border, _EACH * k + 4 + side] = rival
            # How far the region stands out from the whole picture, at the network's last depth.
            cues[border, _EACH * EMBEDDINGS + side] = squares[region, EMBEDDINGS - 2]
    return cues
