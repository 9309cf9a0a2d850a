"""p(i, j) between all of the last regions, touching or not, from sampled agglomerations.

References
----------
Gdalyahu, Weinshall and Werman, "Self-organization in vision: stochastic clustering for image
segmentation, perceptual grouping, and image database organization", IEEE TPAMI, 2001.
"""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.agglomeration.columns import Region
from typicalcut.agglomeration.region_graph import RegionGraph
from typicalcut.core.union_find import find, reset, unite

MOST_REGIONS, MOST_SAMPLES = 512, 64  # in a model file, since all pairs are held at once


class Sampling(NamedTuple):
    samples: int = 8
    regions: int = 128  # Merging is greedy until no more than these are left.
    noise: float = 0.5  # the standard deviation of what is added to each weight


def side_by_side(graph: RegionGraph, copies: int) -> RegionGraph:
    """Copies in one graph, which cost far less than one by one. Contacts name its own regions."""
    count, width = graph.sums.shape
    sums = np.zeros((copies * count + 1, width), np.float32)
    sums[:-1].reshape(copies, count, width)[:, 1:] = graph.sums[1:]
    # A last region, which touches none, cancels the added area: each keeps its share of the image.
    sums[-1, Region.SIZE] = (1 - copies) * graph.sums[1:, Region.SIZE].sum()
    starts = np.arange(copies, dtype=np.int32)[:, None] * np.int32(count)
    first, second = (starts + graph.first).ravel(), (starts + graph.second).ravel()
    borders, contacts = np.tile(graph.borders, (copies, 1)), np.stack([first, second], axis=1)
    return RegionGraph(sums, first, second, borders, contacts, graph.groups)


@kernel
def perturbed(weights: np.ndarray, contacts: np.ndarray, seed: int, noise: float) -> np.ndarray:
    """With logistic noise from a hash, since NumPy's random streams may change between versions."""
    out = np.empty(len(weights), np.float32)
    scale = np.float32(noise * np.sqrt(3) / np.pi)
    for edge in range(len(weights)):
        bits = _mixed(seed)
        for side in range(2):
            bits = _mixed(bits + np.uint64(contacts[edge, side]))
        uniform = (np.float32(bits >> np.uint64(48)) + np.float32(0.5)) * np.float32(2**-16)
        out[edge] = weights[edge] + scale * np.log(uniform / (np.float32(1) - uniform))
    return out


@helper
def _mixed(number: int) -> np.uint64:
    """Multiplying by 2⁶⁴ over the golden ratio stirs the high bits, and the shift the low ones."""
    bits = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)


@kernel
def joined_shares(
    count: int, copies: int, first: np.ndarray, second: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """For each two of `count` regions, the share of all copies and levels at which they are joined.

    The merges are those of `side_by_side`, by rising level.
    """
    shares = np.zeros((count, count), np.float32)
    parent, ring = np.empty(copies * count, np.int32), np.empty(copies * count, np.int32)
    reset(parent)
    reset(ring)  # Each set's members form a cycle.
    for merge in range(len(levels)):
        a, b = find(parent, first[merge]), find(parent, second[merge])
        start, share, i, j = a // count * count, (1 - levels[merge]) / np.float32(copies), a, b
        while True:
            shares[np.uint32(i - start), np.uint32(j - start)] += share
            j = ring[np.uint32(j)]
            if j == b:
                i = ring[np.uint32(i)]
                if i == a:
                    break
        ring[a], ring[b] = ring[b], ring[a]
        unite(parent, a, b)
    for i in range(count):
        for j in range(i):
            shares[i, j] = shares[j, i] = shares[i, j] + shares[j, i]
    return shares


@kernel
def mean_linkage(
    p: np.ndarray, sizes: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Merge the touching regions whose pixels have the highest mean `p`, until none touch.

    It gives the edge and the mean of each merge, and overwrites `p` and `sizes`.
    """
    ends = np.empty((len(first), 2), np.uint32)
    for edge in range(len(first)):
        ends[edge, 0], ends[edge, 1] = first[edge], second[edge]
    edges, means = np.empty(len(p), np.int32), np.empty(len(p), np.float32)
    for merge in range(len(p)):
        edges[merge], means[merge] = -1, -1
        for edge in range(len(ends)):
            a, b = ends[edge, 0], ends[edge, 1]
            if a != b and p[a, b] > means[merge]:
                edges[merge], means[merge] = edge, p[a, b]
        if edges[merge] < 0:
            break
        a, b = ends[edges[merge], 0], ends[edges[merge], 1]
        sizes[a] += sizes[b]
        for other in range(len(p)):
            p[a, other] += (p[b, other] - p[a, other]) * (sizes[b] / sizes[a])
            p[other, a] = p[a, other]
        for edge in range(len(ends)):
            for side in range(2):
                ends[edge, side] = a if ends[edge, side] == b else ends[edge, side]
    return edges[:merge], means[:merge]
