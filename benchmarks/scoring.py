"""Scoring, beside scikit-image's variation of information and SciPy's maximum flow."""

import math

import numpy as np
from scipy import ndimage, sparse, spatial

import typicalcut as tc
from benchmarks.measuring import compare
from typicalcut.metrics.outlines import outline


def cells(shape, count, jitter):
    """A result and its truth, stacked: cells around seeds, and around the same seeds shaken."""
    rng = np.random.default_rng(0)
    centres = rng.random((count, len(shape))) * shape
    pair = []
    for points in (centres + rng.normal(0, jitter, centres.shape), centres):
        seeds = np.zeros(shape, np.int32)
        seeds[tuple((points % shape).astype(int).T)] = np.arange(1, count + 1)
        _, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
        pair.append(seeds[tuple(nearest)])
    return np.stack(pair)


def skimage_vi(pair):
    import skimage.metrics

    return skimage.metrics.variation_of_information(*pair)


def regions(pair):
    return tc.metrics.compare(*pair)


def scipy_flow(pair):
    found, true = (spatial.KDTree(np.argwhere(outline(labels))) for labels in pair)
    radius = 0.0075 * math.hypot(*pair[0].shape)
    near = found.sparse_distance_matrix(true, radius, output_type="ndarray")
    source, sink = found.n + true.n, found.n + true.n + 1
    tails = np.concatenate([near["i"], np.full(found.n, source), np.arange(found.n, source)])
    heads = np.concatenate([near["j"] + found.n, np.arange(found.n), np.full(true.n, sink)])
    capacities = sparse.coo_array((np.ones(len(tails), np.int32), (tails, heads)), (sink + 1,) * 2)
    matched = sparse.csgraph.maximum_flow(capacities.tocsr(), source, sink).flow_value
    return 2 * matched / max(source, 1)


def boundaries(pair):
    return tc.metrics.compare(*pair).boundary_f


def main():
    for shape, count, jitter, repeats in [
        ((321, 481), 30, 5, 9),
        ((3000, 4000), 300, 10, 1),
        ((128, 128, 128), 300, 1, 1),
    ]:
        title, inputs = (
            f"{count} cells in {'×'.join(map(str, shape))}",
            [cells(shape, count, jitter)],
        )
        contenders = {"scikit-image, VI alone": skimage_vi, "`compare`, all regions": regions}
        compare(f"Region scores, {title}", contenders, inputs, repeats)
        contenders = {"SciPy `maximum_flow`": scipy_flow, "`compare`, `boundary_f`": boundaries}
        compare(f"Boundary F, {title}", contenders, inputs, repeats)
