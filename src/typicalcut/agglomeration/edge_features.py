"""The features of an edge of the region graph, which are the same whichever end comes first."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES, absolute, float_bits, load, square_root, store, total
from typicalcut.agglomeration import columns as at
from typicalcut.agglomeration.centre_features import CENTRE_FEATURES, centre_features
from typicalcut.agglomeration.columns import Border, Pair, Region, Side
from typicalcut.agglomeration.embedding_features import (
    EMBEDDING_COLUMNS,
    EMBEDDING_FEATURES,
    embedding_features,
)
from typicalcut.agglomeration.region_graph import Groups, RegionGraph

_OPTIONAL = (at.HIDDEN_FEATURES, EMBEDDING_FEATURES, CENTRE_FEATURES)  # in the order of `Groups`


def feature_names(groups: Groups) -> tuple[str, ...]:
    """The columns that a graph with these sums gives."""
    optional = (names for names, present in zip(_OPTIONAL, groups, strict=True) if present)
    return at.PLAIN_FEATURES + tuple(name for names in optional for name in names)


def groups_for(names: Collection[str]) -> Groups:
    """The sums that these features are made from."""
    hidden, *others = (not set(group).isdisjoint(names) for group in _OPTIONAL)
    return Groups(hidden or not set(at.HIDDEN_DISTANCES).isdisjoint(names), *others)


class Sources(NamedTuple):
    """What `fill_features` works from. It is far smaller than the features of every edge."""

    profiles: np.ndarray
    area: float
    first: np.ndarray
    second: np.ndarray
    borders: np.ndarray
    ready: np.ndarray  # the last features of each edge, which other kernels make


def feature_sources(graph: RegionGraph, share_of_image: float = 1.0) -> Sources:
    """A tile's graph is only a share of the image, to whose area one feature refers."""
    sums, first, second, borders, _, groups = graph
    width = at.HIDDEN_REGION if groups.hidden else at.PLAIN_REGION
    profiles = aligned_floats((len(sums), width))
    area = _fill_profiles(sums, first, second, borders, profiles) / share_of_image
    ready = [np.empty((len(first), 0), np.float32)]
    if groups.embeddings:
        embeddings = sums[:, width : width + EMBEDDING_COLUMNS]
        ready.append(embedding_features(embeddings, sums[:, Region.SIZE], first, second))
    if groups.centres:
        ready.append(centre_features(sums, first, second, borders))
    return Sources(profiles, area, first, second, borders, np.hstack(ready))


def edge_features(graph: RegionGraph, chosen: np.ndarray) -> np.ndarray:
    """A row for each `chosen` edge."""
    features = np.empty((len(chosen), len(feature_names(graph.groups))), np.float32)
    _fill_chosen(feature_sources(graph), chosen, features)
    return features


@kernel
def _fill_chosen(sources: Sources, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(chosen)):
        fill_features(sources, chosen[row], out[row : row + 1])


@helper
def _soft_log(lanes: Any) -> Any:
    """Nearly log2(lanes + 0.005): a float's bits are a piecewise linear logarithm."""
    return float_bits(lanes + 0.005) * 2.0**-23 - 127


@kernel
def _fill_profiles(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    borders: np.ndarray,
    profiles: np.ndarray,
) -> float:
    """Each region's sums as means and spreads, with what its borders say of it. Gives the area."""
    area, width = -np.float64(sums[0, Region.SIZE]), profiles.shape[1]
    for region in range(len(sums)):
        share = 1 / max(sums[region, Region.SIZE], np.float32(1))
        for column in range(0, width, LANES):
            mean = load(sums, region * sums.shape[1] + column) * share
            # Square roots make the distance between two histograms Hellinger's.
            value = square_root(mean) if column >= at.HISTOGRAMS else mean
            store(profiles, region * width + column, value)
        area += sums[region, Region.SIZE]
        mine, spread = profiles[region], np.float32(0)
        mine[Region.SIZE] = sums[region, Region.SIZE]
        mine[Region.ON_FRAME] = sums[region, Region.ON_FRAME]
        for axis in range(3):
            variance = mine[Region.Z_SQUARED + axis] - mine[Region.Z + axis] ** 2
            mine[Region.Z_SQUARED + axis] = max(variance, 0) + 0.1
        for color in range(at.COLORS, at.COLORS + at.MOST_COLORS):
            variance = max(mine[color + at.MOST_COLORS] - mine[color] ** 2, np.float32(0))
            mine[color + at.MOST_COLORS] = np.sqrt(variance)
            spread += variance
        mine[Region.COLOR_SPREAD] = np.sqrt(spread)
    for border in range(len(first)):
        for side in (np.uint32(first[border]), np.uint32(second[border])):
            profiles[side, Region.PERIMETER] += borders[border, Border.LENGTH]
            profiles[side, Region.RIM_STRENGTH] += borders[border, Border.BOUNDARY_2]
            profiles[side, Region.NEIGHBOURS] += 1
    return area


@helper
def _gap(profiles: np.ndarray, a: int, b: int, column: int) -> Any:
    width = profiles.shape[1]
    return absolute(load(profiles, a * width + column) - load(profiles, b * width + column))


@helper
def _distance(profiles: np.ndarray, a: int, b: int, column: int) -> float:
    gap = _gap(profiles, a, b, column)
    return total(gap * gap)


@helper
def fill_features(sources: Sources, start: int, out: np.ndarray) -> None:
    """Fill the rows of `out` with the features of the edges from `start` on, while any are left."""
    profiles, first, second = sources.profiles, sources.first[start:], sources.second[start:]
    borders, ready, width = sources.borders[start:], sources.ready[start:], profiles.shape[1]
    area, tiny = np.float32(sources.area), np.float32(0.01)
    for edge in range(min(len(out), len(first))):
        a, b = np.uint32(first[edge]), np.uint32(second[edge])
        if profiles[a, Region.SIZE] > profiles[b, Region.SIZE]:
            a, b = b, a
        row, length = edge * out.shape[1], borders[edge, Border.LENGTH]
        strength = borders[edge, Border.BOUNDARY_2]
        for region, side in ((a, at.SMALLER), (b, at.LARGER)):
            store(out, row + side, load(profiles, region * width))
            rest = profiles[region, Region.PERIMETER] - length
            outline = length + rest + profiles[region, Region.ON_FRAME]
            others = max(profiles[region, Region.RIM_STRENGTH] - strength, 0)
            out[edge, side + Side.SHARE_OF_PERIMETER] = length / profiles[region, Region.PERIMETER]
            out[edge, side + Side.PERCENT_OF_IMAGE] = 100 * profiles[region, Region.SIZE] / area
            out[edge, side + Side.SHARE_OF_OTHER_BORDERS] = rest / outline
            out[edge, side + Side.STRENGTH_OF_OTHER_BORDERS] = others / (rest + 1)
        means = load(borders, edge * borders.shape[1]) / length
        store(out, row + at.LOG_BORDER, means)
        out[edge, at.LOG_BORDER + Border.LENGTH] = length
        store(out, row + at.COLOR_GAPS, _gap(profiles, a, b, at.COLORS))

        for vector in range((at.HIDDEN_REGION - at.HISTOGRAMS) // LANES):
            column = at.HISTOGRAMS + vector * LANES
            distance = _distance(profiles, a, b, column) if column < width else np.float32(0)
            out[edge, at.PAIR + Pair.HISTOGRAM_DISTANCE_0 + vector] = distance
        for axis in range(3):
            apart = (profiles[a, Region.Z + axis] - profiles[b, Region.Z + axis]) ** 2
            extent = profiles[a, Region.Z_SQUARED + axis] + profiles[b, Region.Z_SQUARED + axis]
            out[edge, at.PAIR + Pair.SEPARATION_Z + axis] = apart / extent
        colors = _distance(profiles, a, b, at.COLORS)
        spreads = profiles[a, Region.COLOR_SPREAD] + profiles[b, Region.COLOR_SPREAD]
        object_a, object_b = profiles[a, Region.OBJECT], profiles[b, Region.OBJECT]
        out[edge, at.PAIR + Pair.COLOR_DISTANCE] = colors
        out[edge, at.PAIR + Pair.COLOR_DISTANCE_IN_SPREADS] = colors / (spreads + tiny) ** 2
        out[edge, at.PAIR + Pair.BORDER_WEAKNESS] = 1 - min(strength / length, 1)
        out[edge, at.PAIR + Pair.OBJECT_GAP] = abs(object_a - object_b)
        out[edge, at.PAIR + Pair.SMALLER_BACKGROUND] = 1 - min(object_a, 1)
        out[edge, at.PAIR + Pair.LARGER_BACKGROUND] = 1 - min(object_b, 1)
        out[edge, at.PAIR + Pair.CONTACT] = length * length / profiles[a, Region.SIZE]

        for column in range(0, at.BORDER, LANES):
            store(out, row + column, _soft_log(load(out, row + column)))
        store(out, row + at.BORDER, means)
        out[edge, at.BORDER + Border.LENGTH] = 0
        if width == at.HIDDEN_REGION:
            for half in (0, LANES):
                store(out, row + at.TEXTURE_GAPS + half, _gap(profiles, a, b, at.TEXTURE + half))
            store(out, row + at.CONTEXT_GAPS, _gap(profiles, a, b, at.CONTEXT))
            context = load(borders, edge * borders.shape[1] + at.PLAIN_BORDER)
            store(out, row + at.BORDER_CONTEXT, square_root(context / length))
        for column in range(0, ready.shape[1], LANES):
            to = row + out.shape[1] - ready.shape[1] + column
            store(out, to, load(ready, edge * ready.shape[1] + column))
