"""Single linkage along the edges of highest p, to absorb small segments and build a hierarchy."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.graph import Graph
from typicalcut.core.hierarchy import Hierarchy, rising_order, spanning_hierarchy
from typicalcut.core.labels import label_sizes, relabel
from typicalcut.core.partition import components, crossing_edges
from typicalcut.core.union_find import number_sets, pool_sizes, reset, unite

_HALF = np.float32(0.5)
_ONE_BITS = np.float32(1).view(np.uint32)


def typical_labels(correlations: Graph, min_size: int) -> np.ndarray:
    """The components of the edges with p ≥ 1/2, with those under `min_size` absorbed."""
    labels, count = components(correlations, 0.5)
    if min_size > 1:
        sizes = label_sizes(labels, count)
        table = absorb(sizes, *crossing_edges(correlations, labels, sizes < min_size), min_size)
        relabel(labels, table, labels)
    return labels.reshape(correlations.shape)


@kernel
def absorb(
    sizes: np.ndarray, first: np.ndarray, second: np.ndarray, p: np.ndarray, min_size: int
) -> np.ndarray:
    """Each label's new label. In every round, each small region joins along its surest edge."""
    count, n_edges = len(sizes), len(p)
    table, parent = np.empty(count, np.int32), np.empty(count, np.int32)
    reset(table)
    # Positive floats sort as their bits do; the low half says which edge it was.
    bits, best = p.view(np.uint32), np.empty(count, np.int64)
    while n_edges:
        for region in range(count):
            best[region] = 0
        for edge in range(n_edges):
            offer = np.int64(bits[edge]) << 32 | edge
            a, b = np.uint32(first[edge]), np.uint32(second[edge])
            best[a] = max(best[a], offer)
            best[b] = max(best[b], offer)
        renamed = parent[:count]
        reset(renamed)
        for region in range(count):
            if sizes[region] < min_size and best[region]:
                edge = best[region] & 0xFFFFFFFF
                unite(renamed, first[edge], second[edge])
        count = number_sets(renamed)
        pool_sizes(sizes, renamed)
        relabel(table, renamed, table)
        kept = 0
        for edge in range(n_edges):
            a = np.uint32(renamed[np.uint32(first[edge])])
            b = np.uint32(renamed[np.uint32(second[edge])])
            to = np.uint64(kept)
            first[to], second[to], bits[to] = a, b, bits[edge]
            kept += (a != b) & (min(sizes[a], sizes[b]) < min_size)
        n_edges = kept
    return table


def single_linkage(correlations: Graph, min_size: int) -> Hierarchy:
    """Nodes joined in order of falling p, at level 1 - p, with the typical cut at level 1/2."""
    segments = typical_labels(correlations, min_size).ravel()
    first, second, p = correlations.edges()
    p = np.abs(p, dtype=np.float32).clip(max=1)
    # Absorbed specks were joined early, so edges within segments go first whatever their p,
    # and the levels on each side of 1/2 are held there.
    between = segments[first] != segments[second]
    order = rising_order(_ONE_BITS - p.view(np.uint32) + between * np.uint32(1 << 31))
    first, second, levels = first[order], second[order], 1 - p[order]
    del order
    within, apart = np.split(levels, [len(levels) - np.count_nonzero(between)])
    np.minimum(within, _HALF, out=within)
    np.maximum(apart, np.nextafter(_HALF, np.float32(1)), out=apart)
    leaves = np.cumsum(segments > 0, dtype=np.int32) * (segments > 0)
    n_leaves = int(leaves.max())
    for nodes in (first, second):
        relabel(nodes, leaves, nodes)
    sizes = np.ones(n_leaves + 1, np.int32)
    leaves = leaves.reshape(correlations.shape)
    return spanning_hierarchy(leaves, sizes, first, second, levels, min_size)
