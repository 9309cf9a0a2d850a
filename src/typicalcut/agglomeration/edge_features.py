"""The cues that say whether two touching regions belong together."""

from typing import Any, NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import (
    LANES,
    absolute,
    float_bits,
    load,
    square_root,
    store,
    total,
)
from typicalcut.agglomeration import region_graph as at
from typicalcut.agglomeration.embedding_features import N_FEATURE_CUES, feature_cues
from typicalcut.agglomeration.region_graph import BORDER_COLUMNS, REGION_COLUMNS, Regions
from typicalcut.nn.unet import MAPS, NEAR

N_CUES = 10 * LANES
PLAIN_CUES = 6 * LANES  # the rest come from the network's hidden layers
_LOGGED = 5 * LANES  # this many cues are positive, and taken as logarithms
_SMALLER, _LARGER, _BORDER, _PAIR, _COLOR_GAPS = range(0, _LOGGED, LANES)
_PERIMETER, _RIM_STRENGTH, _NEIGHBOURS, _COLOR_SPREAD = range(at.MAP_SUMS + MAPS, LANES)


def cue_count(pretrained: bool) -> int:
    return N_CUES + pretrained * N_FEATURE_CUES


class Sources(NamedTuple):
    """What `fill_cues` works from. It is far smaller than the cues of every border."""

    profiles: np.ndarray
    area: float
    first: np.ndarray
    second: np.ndarray
    borders: np.ndarray
    pretrained: np.ndarray  # each border's cues after the first N_CUES


def cue_sources(regions: Regions) -> Sources:
    sums, first, second, borders, _, features = regions
    profiles = aligned_floats(sums.shape)
    area = _fill_profiles(sums, first, second, borders, profiles)
    pretrained = np.empty((0, 0), np.float32) if features is None else feature_cues(regions)
    return Sources(profiles, area, first, second, borders, pretrained)


def pair_cues(regions: Regions, chosen: np.ndarray) -> np.ndarray:
    """A row of cues for each `chosen` border, the same whichever region comes first."""
    cues = np.empty((len(chosen), cue_count(regions.features is not None)), np.float32)
    _fill_chosen(cue_sources(regions), chosen, cues)
    return cues


@kernel
def _fill_chosen(sources: Sources, chosen: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(chosen)):
        fill_cues(sources, chosen[row], out[row : row + 1])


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
    area = -np.float64(sums[0, at.SIZE])
    for region in range(len(sums)):
        row, share = region * REGION_COLUMNS, 1 / max(sums[region, at.SIZE], np.float32(1))
        for column in range(0, REGION_COLUMNS, LANES):
            mean = load(sums, row + column) * share
            store(profiles, row + column, square_root(mean) if column >= at.HISTOGRAMS else mean)
        area += sums[region, at.SIZE]
        mine, spread = profiles[region], np.float32(0)
        mine[at.SIZE], mine[at.ON_FRAME] = sums[region, at.SIZE], sums[region, at.ON_FRAME]
        for axis in range(3):
            variance = mine[at.PLACE_SQUARED + axis] - mine[at.PLACE + axis] ** 2
            mine[at.PLACE_SQUARED + axis] = max(variance, 0) + 0.1
        for color in range(at.COLORS, at.COLORS + at.MOST_COLORS):
            variance = max(mine[color + at.MOST_COLORS] - mine[color] ** 2, np.float32(0))
            mine[color + at.MOST_COLORS] = np.sqrt(variance)
            spread += variance
        mine[_COLOR_SPREAD] = np.sqrt(spread)
    for border in range(len(first)):
        for side in (np.uint32(first[border]), np.uint32(second[border])):
            profiles[side, _PERIMETER] += borders[border, at.LENGTH]
            profiles[side, _RIM_STRENGTH] += borders[border, at.BORDER_MAPS + NEAR]
            profiles[side, _NEIGHBOURS] += 1
    return area


@helper
def _gap(profiles: np.ndarray, a: int, b: int, column: int) -> Any:
    return absolute(
        load(profiles, a * REGION_COLUMNS + column) - load(profiles, b * REGION_COLUMNS + column)
    )


@helper
def _distance(profiles: np.ndarray, a: int, b: int, column: int) -> float:
    gap = _gap(profiles, a, b, column)
    return total(gap * gap)


@helper
def fill_cues(sources: Sources, start: int, out: np.ndarray) -> None:
    """Fill the rows of `out` with the cues of the borders from `start` on, while there are any."""
    profiles, first, second = sources.profiles, sources.first[start:], sources.second[start:]
    borders, pretrained = sources.borders[start:], sources.pretrained[start:]
    area, tiny = np.float32(sources.area), np.float32(0.01)
    for border in range(min(len(out), len(first))):
        a, b = np.uint32(first[border]), np.uint32(second[border])
        if profiles[a, at.SIZE] > profiles[b, at.SIZE]:
            a, b = b, a
        row, length = border * out.shape[1], borders[border, at.LENGTH]
        strength = borders[border, at.BORDER_MAPS + NEAR]
        for region, side in ((a, _SMALLER), (b, _LARGER)):
            store(out, row + side, load(profiles, region * REGION_COLUMNS))
            rest = profiles[region, _PERIMETER] - length
            # Where a region lies matters less than how it meets its partner.
            out[border, side + at.PLACE] = length / profiles[region, _PERIMETER]
            out[border, side + at.PLACE + 1] = 100 * profiles[region, at.SIZE] / area
            out[border, side + at.PLACE + 2] = rest / (
                length + rest + profiles[region, at.ON_FRAME]
            )
            others = max(profiles[region, _RIM_STRENGTH] - strength, 0)
            out[border, side + _RIM_STRENGTH] = others / (rest + 1)
        means = load(borders, border * BORDER_COLUMNS) / length
        store(out, row + _BORDER, means)
        out[border, _BORDER + at.LENGTH] = length
        store(out, row + _COLOR_GAPS, _gap(profiles, a, b, at.COLORS))

        pair = _PAIR
        for column in range(at.HISTOGRAMS, REGION_COLUMNS, LANES):
            out[border, pair] = _distance(profiles, a, b, column)
            pair += 1
        for axis in range(3):
            apart = (profiles[a, at.PLACE + axis] - profiles[b, at.PLACE + axis]) ** 2
            extent = profiles[a, at.PLACE_SQUARED + axis] + profiles[b, at.PLACE_SQUARED + axis]
            out[border, pair + axis] = apart / extent
        colors = _distance(profiles, a, b, at.COLORS)
        spreads = profiles[a, _COLOR_SPREAD] + profiles[b, _COLOR_SPREAD]
        out[border, pair + 3] = colors
        out[border, pair + 4] = colors / (spreads + tiny) ** 2
        out[border, pair + 5] = 1 - min(strength / length, 1)
        out[border, pair + 6] = abs(
            profiles[a, at.MAP_SUMS + MAPS - 1] - profiles[b, at.MAP_SUMS + MAPS - 1]
        )
        for region, column in ((a, pair + 7), (b, pair + 8)):
            out[border, column] = 1 - min(profiles[region, at.MAP_SUMS + MAPS - 1], 1)
        out[border, pair + 9] = length * length / profiles[a, at.SIZE]

        for column in range(0, _LOGGED, LANES):
            store(out, row + column, _soft_log(load(out, row + column)))
        store(out, row + _LOGGED, means)
        out[border, _LOGGED + at.LENGTH] = 0
        for k, column in enumerate((at.TEXTURE, at.TEXTURE + LANES, at.CONTEXT)):
            store(out, row + _LOGGED + (1 + k) * LANES, _gap(profiles, a, b, column))
        context = load(borders, border * BORDER_COLUMNS + at.BORDER_CONTEXT)
        store(out, row + _LOGGED + 4 * LANES, square_root(context / length))
        for column in range(pretrained.shape[1]):
            out[border, N_CUES + column] = pretrained[border, column]
