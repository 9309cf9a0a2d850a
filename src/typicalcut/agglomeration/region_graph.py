"""A graph of touching regions, described by sums that add up when regions merge."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES, load, store
from typicalcut._numba.threads import run_all
from typicalcut.core.adjacency import distinct_pairs
from typicalcut.core.graph import GridGraph
from typicalcut.nn.kernels import Triple
from typicalcut.nn.tensor import Tensor
from typicalcut.nn.unet import MAPS, NEAR, Band, first_cell

# The columns of a region's row. Each group of LANES is handled as one vector.
SIZE, ON_FRAME, PLACE, PLACE_SQUARED, MAP_SUMS = 0, 1, 2, 5, 8
COLORS, MOST_COLORS = LANES, LANES // 2  # the sums of the channels, then of their squares
HISTOGRAMS, MOST_HISTOGRAMS = 2 * LANES, 3
TEXTURE, CONTEXT, REGION_COLUMNS = 5 * LANES, 7 * LANES, 8 * LANES
# The columns of a border's row.
LENGTH, LIKENESS, BORDER_MAPS, STRENGTH_SQUARED, UPRIGHT, STRENGTHS = 0, 1, 2, 6, 7, 8
BORDER_CONTEXT, BORDER_COLUMNS = LANES, 2 * LANES
_RECENT = 1 << 13


class Regions(NamedTuple):
    """Row 0 of `sums` stands for the masked pixels, and has no borders."""

    sums: np.ndarray
    first: np.ndarray
    second: np.ndarray
    borders: np.ndarray
    contacts: np.ndarray  # for each border, two of the finest regions that touch along it
    features: np.ndarray | None = None  # sums of pretrained embeddings


def first_regions(
    leaves: np.ndarray,
    count: int,
    values: np.ndarray,
    chances: np.ndarray,
    affinities: GridGraph,
    textures: Iterable[Band],
    context: Tensor,
    cell: Triple,
    workers: int,
) -> Regions:
    """`leaves` is (z, y, x); `values` has the channels, and `chances` the network's maps."""
    shift, hidden, pad = tuple(size - 1 for size in cell), context.data, context.pad

    def regions() -> tuple[np.ndarray, ...]:
        sums = _zero_rows(count + 1, REGION_COLUMNS)
        for band in textures:
            _add_pixels(leaves, values, chances, *band, hidden, pad, shift, sums)
        return (sums,)

    def borders() -> tuple[np.ndarray, ...]:
        weights, steps = affinities.planes().reshape(len(affinities.steps), -1), affinities.steps
        # Pages of these that are never written take no memory.
        nodes, pairs = np.empty(weights.size + 1, np.uint32), np.empty(weights.size, np.uint32)
        stops, first, second = _list_crossings(leaves.ravel(), weights, steps, nodes, pairs)
        first, second, numbers = distinct_pairs(count + 1, first, second)
        sums = _zero_rows(len(first), BORDER_COLUMNS)
        crossings = stops, nodes, pairs, numbers
        _add_crossings(*crossings, weights, steps, chances, hidden, pad, shift, sums)
        return first, second, sums

    (sums,), (first, second, totals) = run_all(lambda task: task(), [regions, borders], workers)
    return Regions(sums, first, second, totals, np.stack([first, second], axis=1))


def _zero_rows(count: int, columns: int) -> np.ndarray:
    rows = aligned_floats((count, columns))
    rows.fill(0)
    return rows


@helper
def add_lanes(out: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    for lane in range(0, count, LANES):
        store(out, to + lane, load(out, to + lane) + load(source, at + lane))


@kernel
def _add_pixels(
    leaves: np.ndarray,
    values: np.ndarray,
    chances: np.ndarray,
    box: tuple[int, int, int, int],
    texture: np.ndarray,
    origin: Triple,
    context: np.ndarray,
    pad: Triple,
    shift: Triple,
    sums: np.ndarray,
) -> None:
    _, height, width = leaves.shape
    channels = values.shape[3]
    for z in range(np.uint32(box[0]), np.uint32(box[1])):
        for y in range(np.uint32(box[2]), np.uint32(box[3])):
            textures = first_cell(texture, z, y, shift, origin)
            contexts = first_cell(context, z, y, shift, pad)
            for x in range(width):
                leaf = np.uint32(leaves[z, y, x])
                if leaf == 0:
                    continue
                sums[leaf, SIZE] += 1
                sums[leaf, ON_FRAME] += (y == 0) | (x == 0) | (y == height - 1) | (x == width - 1)
                for axis, place in enumerate((np.float32(z), np.float32(y), np.float32(x))):
                    sums[leaf, PLACE + axis] += place
                    sums[leaf, PLACE_SQUARED + axis] += place * place
                for kind in range(MAPS):
                    sums[leaf, MAP_SUMS + kind] += chances[kind, z, y, x]
                for channel in range(min(channels, MOST_COLORS)):
                    value = values[z, y, x, channel]
                    sums[leaf, COLORS + channel] += value
                    sums[leaf, COLORS + MOST_COLORS + channel] += value * value
                    if channel < MOST_HISTOGRAMS:
                        # Bins are narrowest at the centre, where most colours lie.
                        knee = np.float32(2.0 if channel == 0 else 0.4)
                        squeezed = (
                            value / (abs(value) + knee) * np.float32(14 if channel == 0 else 9)
                        )
                        level = np.uint32(min(max(squeezed + np.float32(8), 0), LANES - 1))
                        sums[leaf, np.uint32(HISTOGRAMS + channel * LANES + level)] += 1
                row, along = leaf * REGION_COLUMNS, (x >> shift[2]) * LANES
                add_lanes(sums, row + TEXTURE, texture, textures + 2 * along, 2 * LANES)
                add_lanes(sums, row + CONTEXT, context, contexts + along, LANES)


@kernel
def _list_crossings(
    labels: np.ndarray, weights: np.ndarray, steps: np.ndarray, nodes: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill `nodes` with where edges between regions start, axis by axis. Return where each axis
    stops, and a list of pairs of regions; `pairs` gets each edge's place in it, from its end."""
    stops, found = np.zeros(len(steps) + 1, np.int64), 0
    for axis in range(len(steps)):
        theirs, present = labels[steps[axis] :], weights[axis]
        for node in range(len(theirs)):
            nodes[np.uint64(found)] = node
            found += (labels[node] != theirs[node]) & (present[node] > 0)
        stops[axis + 1] = found
    first, second = np.empty(found + 1, np.int32), np.empty(found + 1, np.int32)
    # Most edges repeat a recent pair, and a small table of those keeps the list short.
    recent, places, listed = np.zeros(_RECENT, np.int64), np.zeros(_RECENT, np.uint32), 0
    for axis in range(len(steps) - 1, -1, -1):
        theirs = labels[steps[axis] :]
        for backwards in range(stops[axis + 1] - 1, stops[axis] - 1, -1):
            at = np.uint64(backwards)
            a, b = np.int64(labels[nodes[at]]), np.int64(theirs[nodes[at]])
            slot, to = np.uint32((a * 2731 + b) & (_RECENT - 1)), np.uint64(found - listed)
            fresh = recent[slot] != a << 32 | b
            first[to], second[to], recent[slot] = a, b, a << 32 | b
            pairs[at] = places[slot] = listed if fresh else places[slot]
            listed += fresh
    return stops, first[found + 1 - listed :], second[found + 1 - listed :]


@kernel
def _add_crossings(
    stops: np.ndarray,
    nodes: np.ndarray,
    pairs: np.ndarray,
    numbers: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    chances: np.ndarray,
    context: np.ndarray,
    pad: Triple,
    shift: Triple,
    sums: np.ndarray,
) -> None:
    _, _, height, width = chances.shape
    maps = chances.reshape(MAPS, -1)
    for axis in range(len(steps)):
        line = contexts = -width
        for at in range(np.uint64(stops[axis]), np.uint64(stops[axis + 1])):
            border = np.uint32(numbers[np.uint32(len(numbers) - 1 - pairs[at])])
            here, there = nodes[at], np.uint64(nodes[at] + steps[axis])
            if here >= line + width:
                row = here // width
                line, contexts = (
                    row * width,
                    first_cell(context, row // height, row % height, shift, pad),
                )
            sums[border, LENGTH] += 1
            sums[border, LIKENESS] += weights[axis, here]
            sums[border, UPRIGHT] += axis == 0
            for kind in range(MAPS):
                sums[border, BORDER_MAPS + kind] += max(maps[kind, here], maps[kind, there])
            strength = max(maps[NEAR, here], maps[NEAR, there])
            sums[border, STRENGTH_SQUARED] += strength * strength
            sums[border, np.uint32(STRENGTHS + min(np.sqrt(strength) * 8, 7))] += 1
            cell = contexts + ((here - line) >> shift[2]) * LANES
            add_lanes(sums, border * BORDER_COLUMNS + BORDER_CONTEXT, context, cell, LANES)


@kernel
def add_rows(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of each group's rows, whose length is a multiple of LANES. Group -1 is dropped."""
    columns = rows.shape[1]
    sums = np.zeros((count, columns), np.float32)
    for row in range(len(rows)):
        if groups[row] >= 0:
            add_lanes(sums, groups[row] * columns, rows, row * columns, columns)
    return sums


def merged(regions: Regions, groups: np.ndarray, count: int) -> Regions:
    """The graph in which region i has become region `groups[i]`."""
    *graph, features = regions
    features = None if features is None else add_rows(features, groups, count)
    return Regions._make((*_merged(*graph, groups, count), features))


@kernel
def _merged(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    borders: np.ndarray,
    contacts: np.ndarray,
    groups: np.ndarray,
    count: int,
) -> tuple[np.ndarray, ...]:
    ends = np.empty((2, len(first)), np.int32)
    for at in range(len(first)):
        ends[0, at], ends[1, at] = groups[np.uint32(first[at])], groups[np.uint32(second[at])]
    low, high, numbers = distinct_pairs(count, ends[0], ends[1])
    kept = np.empty((len(low) + 1, 2), np.int32)  # The borders that go end up in the last row.
    for at in range(len(first)):
        kept[numbers[at], 0], kept[numbers[at], 1] = contacts[at, 0], contacts[at, 1]
    return add_rows(sums, groups, count), low, high, add_rows(borders, numbers, len(low)), kept[:-1]
