"""Agglomeration: merge regions level by level, along the edges with the highest p(i, j).

References
----------
Nunez-Iglesias, Kennedy, Parag, Shi and Chklovskii, "Machine Learning of Hierarchical Clustering to
Segment 2D and 3D Images", PLoS ONE, 2013.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.agglomeration.columns import Region
from typicalcut.agglomeration.region_graph import RegionGraph, merged
from typicalcut.agglomeration.sampling import (
    Sampling,
    joined_shares,
    mean_linkage,
    perturbed,
    side_by_side,
)
from typicalcut.core.hierarchy import rising_order
from typicalcut.core.union_find import find, number_sets, reset, unite
from typicalcut.inference.cycles import cycle_correlations, list_triangles

KNOTS = np.linspace(0, 1, 21)
_Q = 2.0
_PATIENCE = 0.2
_SUREST = 12.0
# The share of regions that are offered a merge at each level, when they are few and many.
_FEW, _MANY = (100, 0.3), (2000, 0.7)

Affinities = Callable[[RegionGraph], np.ndarray]


class Inference(NamedTuple):
    """How edge weights become p(i, j). By default each edge stands alone."""

    # Of GBP on the graph's triangles. It gains nothing, but version 1 models learned with it.
    sweeps: int = 0
    strength: float = 0.125  # of its messages
    sampling: Sampling | None = None  # of the last merges

    def correlations(self, weights: np.ndarray, graph: RegionGraph) -> np.ndarray:
        if not self.sweeps:
            return 1 / (1 + np.exp(-weights))
        triangles = list_triangles(len(graph.sums), graph.first, graph.second)
        return cycle_correlations(np.exp(-weights), triangles, _Q, self.strength, self.sweeps)


class Level(NamedTuple):
    graph: RegionGraph
    weights: np.ndarray
    p: np.ndarray
    chosen: np.ndarray  # the borders that go, surest first
    parents: np.ndarray  # what each region becomes


class Merges(NamedTuple):
    """Pairs of touching superpixels, by rising probability of a boundary."""

    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray
    rounds: int


def merge_levels(
    graph: RegionGraph, affinities: Affinities, inference: Inference
) -> Iterator[Level]:
    while len(graph.first):
        count, first, second = len(graph.sums), graph.first, graph.second
        weights = np.minimum(np.maximum(affinities(graph), -_SUREST), _SUREST)
        p = inference.correlations(weights, graph)
        along = min(max(math.log(count / _FEW[0], _MANY[0] / _FEW[0]), 0), 1)
        # Islands that are done have no part in the share.
        offers = math.ceil(min(count, 2 * len(first)) * (_FEW[1] + along * (_MANY[1] - _FEW[1])))
        chosen, parents = _choose(graph.sums, first, second, p, rising_order(p), offers)
        yield Level(graph, weights, p, chosen, parents)
        graph = merged(graph, parents, count - len(chosen))


@kernel
def _choose(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    p: np.ndarray,
    ranked: np.ndarray,
    offers: int,
) -> tuple[np.ndarray, np.ndarray]:
    # Doubtful merges wait until the surer ones, which may change their features, are done.
    least, sure = p[ranked[-1]] - np.float32(_PATIENCE), 0
    for chance in p:
        sure += chance >= least
    offers = min(offers, sure)
    parent, changed = np.empty(len(sums), np.int32), np.zeros(len(sums), np.uint8)
    reset(parent)
    chosen, found = np.empty(offers, np.int32), 0
    for rank in range(len(ranked) - 1, -1, -1):
        border = np.uint32(ranked[rank])
        a, b = np.uint32(first[border]), np.uint32(second[border])
        if find(parent, a) == find(parent, b):
            continue
        # A sliver may suit the regions on both its sides. It must not become a bridge.
        if not changed[a if sums[a, Region.SIZE] <= sums[b, Region.SIZE] else b]:
            unite(parent, a, b)
            changed[a] = changed[b] = 1
            chosen[found] = border
            found += 1
        offers -= 1
        if offers == 0:
            break
    number_sets(parent)
    return chosen[:found], parent


class Agglomeration(NamedTuple):
    """The last stage of a model."""

    inference: Inference
    calibration: np.ndarray = KNOTS  # the level that each of KNOTS becomes; rising

    def __call__(self, graph: RegionGraph, affinities: Affinities) -> Merges:
        merges = _merge_all(graph, affinities, self.inference)
        return merges._replace(levels=np.interp(merges.levels, KNOTS, self.calibration))


def _merge_all(graph: RegionGraph, affinities: Affinities, inference: Inference) -> Merges:
    contacts, p, sampling = [graph.contacts[:0]], [np.empty(0, np.float32)], inference.sampling
    for level in merge_levels(graph, affinities, inference):
        is_last = sampling is not None and len(level.graph.sums) - 1 <= sampling.regions
        if sampling is not None and is_last:
            chosen, chances = _typical_merges(level.graph, affinities, sampling)
        else:
            chosen, chances = level.chosen, level.p.take(level.chosen)
        contacts.append(level.graph.contacts.take(chosen, axis=0))
        p.append(chances)
        if is_last:
            break
    first, second = np.ascontiguousarray(np.concatenate(contacts).T)
    levels = _never_below_earlier(len(graph.sums), first, second, 1 - np.concatenate(p))
    order = rising_order(levels)
    return Merges(first[order], second[order], levels[order], len(p) - 1)


def _typical_merges(
    graph: RegionGraph, affinities: Affinities, sampling: Sampling
) -> tuple[np.ndarray, np.ndarray]:
    """The borders that go and their p, in the order on which noisy agglomerations agree."""

    def noisy(copies: RegionGraph) -> np.ndarray:
        # Every level has another number of regions, and so other noise.
        return perturbed(affinities(copies), copies.contacts, len(copies.sums), sampling.noise)

    first, second, levels, _ = _merge_all(side_by_side(graph, sampling.samples), noisy, Inference())
    p = joined_shares(len(graph.sums), sampling.samples, first, second, levels)
    return mean_linkage(p, graph.sums[:, Region.SIZE].copy(), graph.first, graph.second)


@kernel
def _never_below_earlier(
    count: int, first: np.ndarray, second: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Raise each merge to the level of those that made its two regions."""
    parent, highest = np.empty(count, np.int32), np.zeros(count, np.float32)
    reset(parent)
    for merge in range(len(levels)):
        a, b = find(parent, first[merge]), find(parent, second[merge])
        levels[merge] = max(levels[merge], highest[a], highest[b])
        highest[unite(parent, a, b)] = levels[merge]
    return levels
