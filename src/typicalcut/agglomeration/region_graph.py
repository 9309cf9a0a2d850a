"""The region adjacency graph, described by sums that add up when regions merge."""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all
from typicalcut.agglomeration import columns
from typicalcut.agglomeration.centre_features import add_flow, vote_sums
from typicalcut.agglomeration.columns import (
    COLORS,
    HISTOGRAMS,
    MOST_COLORS,
    MOST_HISTOGRAMS,
    Border,
    Region,
)
from typicalcut.agglomeration.embedding_features import EMBEDDING_COLUMNS, add_embeddings
from typicalcut.core.adjacency import distinct_pairs
from typicalcut.core.graph import GridGraph
from typicalcut.nn.cells import first_cell
from typicalcut.nn.kernels import Triple, add_lanes
from typicalcut.nn.outputs import BASIC_OUTPUTS, NEAR
from typicalcut.nn.prediction import Hidden, Prediction
from typicalcut.nn.tensor import Tensor
from typicalcut.nn.unet import Band

_RECENT = 1 << 13
_FIRST_BIN, _MAPS = len(Border), len(BASIC_OUTPUTS)
_NONE = np.empty((0, 0, 0, 0), np.float32)


class Groups(NamedTuple):
    """The optional sums, in the order in which they follow the plain ones in a row."""

    hidden: bool = False
    embeddings: bool = False
    centres: bool = False


class RegionGraph(NamedTuple):
    """Row 0 of `sums` stands for the masked pixels, and has no borders."""

    sums: np.ndarray
    first: np.ndarray
    second: np.ndarray
    borders: np.ndarray
    contacts: np.ndarray  # for each border, two superpixels that touch along it
    groups: Groups


def region_graph(
    leaves: np.ndarray,
    count: int,
    prediction: Prediction,
    likeness: GridGraph,
    groups: Groups,
    workers: int,
) -> RegionGraph:
    """Of superpixels 1..count, as (z, y, x). The prediction's maps have become probabilities."""
    chances, values, centres = prediction.maps, prediction.values, _NONE
    whole = Band((0, len(leaves), 0, leaves.shape[1]), _NONE, (0, 0, 0))
    hidden = Hidden([whole], Tensor(_NONE, (0, 0, 0), (0, 0, 0)), (1, 1, 1))
    if groups.hidden and prediction.hidden:
        hidden = prediction.hidden
    if groups.centres and prediction.centres is not None:
        centres = prediction.centres
    context = hidden.context.data, hidden.context.pad, tuple(size - 1 for size in hidden.cell)

    def regions() -> tuple[np.ndarray, ...]:
        start = columns.HIDDEN_REGION if groups.hidden else columns.PLAIN_REGION
        width = start + groups.embeddings * EMBEDDING_COLUMNS + groups.centres * LANES
        sums = _zero_rows(count + 1, width)
        for band in hidden.textures:
            _add_pixels(leaves, values, chances, *band, *context, sums)
        if groups.embeddings and prediction.pretrained:
            add_embeddings(prediction.pretrained, leaves[0], sums, start)
        if groups.centres:
            vote_sums(centres, prediction.spacing, leaves, sums[:, -LANES:])
        return (sums,)

    def borders() -> tuple[np.ndarray, ...]:
        weights, steps = likeness.planes().reshape(len(likeness.steps), -1), likeness.steps
        # Pages of these that are never written take no memory.
        nodes, pairs = np.empty(weights.size + 1, np.uint32), np.empty(weights.size, np.uint32)
        stops, first, second = _list_crossings(leaves.ravel(), weights, steps, nodes, pairs)
        first, second, numbers = distinct_pairs(count + 1, first, second)
        sums = _zero_rows(len(first), LANES * (1 + groups.hidden + groups.centres))
        crossings, flat = (stops, nodes, pairs, numbers), centres.reshape(4, -1)
        _add_crossings(*crossings, weights, steps, chances, flat, *context, sums)
        return first, second, sums

    (sums,), (first, second, totals) = run_all(lambda task: task(), [regions, borders], workers)
    return RegionGraph(sums, first, second, totals, np.stack([first, second], axis=1), groups)


def _zero_rows(count: int, width: int) -> np.ndarray:
    rows = aligned_floats((count, width))
    rows.fill(0)
    return rows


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
                sums[leaf, Region.SIZE] += 1
                sums[leaf, Region.ON_FRAME] += (
                    (y == 0) | (x == 0) | (y == height - 1) | (x == width - 1)
                )
                for axis, place in enumerate((np.float32(z), np.float32(y), np.float32(x))):
                    sums[leaf, Region.Z + axis] += place
                    sums[leaf, Region.Z_SQUARED + axis] += place * place
                for kind in range(_MAPS):
                    sums[leaf, Region.BOUNDARY + kind] += chances[kind, z, y, x]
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
                if context.size:
                    row, cell = leaf * sums.shape[1], x >> shift[2]
                    at = textures + cell * texture.shape[3]
                    add_lanes(sums, row + columns.TEXTURE, texture, at, 2 * LANES)
                    at = contexts + cell * context.shape[3]
                    add_lanes(sums, row + columns.CONTEXT, context, at, LANES)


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
    centres: np.ndarray,
    context: np.ndarray,
    pad: Triple,
    shift: Triple,
    sums: np.ndarray,
) -> None:
    _, _, height, width = chances.shape
    maps = chances.reshape(_MAPS, -1)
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
            sums[border, Border.LENGTH] += 1
            sums[border, Border.LIKENESS] += weights[axis, here]
            sums[border, Border.ACROSS_FIRST_AXIS] += axis == 0
            for kind in range(_MAPS):
                sums[border, Border.BOUNDARY + kind] += max(maps[kind, here], maps[kind, there])
            strength = max(maps[NEAR, here], maps[NEAR, there])
            sums[border, Border.BOUNDARY_2_SQUARED] += strength * strength
            level = min(np.sqrt(strength) * columns.BINS, columns.BINS - 1)
            sums[border, np.uint32(_FIRST_BIN + level)] += 1
            if context.size:
                cell = contexts + ((here - line) >> shift[2]) * context.shape[3]
                add_lanes(sums, border * sums.shape[1] + columns.PLAIN_BORDER, context, cell, LANES)
            if centres.size:
                add_flow(centres, axis + 3 - len(steps), here, there, sums, border)


@kernel
def add_rows(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of each group's rows, whose length is a multiple of LANES. Group -1 is dropped."""
    width = rows.shape[1]
    sums = np.zeros((count, width), np.float32)
    for row in range(len(rows)):
        if groups[row] >= 0:
            add_lanes(sums, groups[row] * width, rows, row * width, width)
    return sums


def merged(graph: RegionGraph, parents: np.ndarray, count: int) -> RegionGraph:
    """The graph in which region i has become region `parents[i]`."""
    return RegionGraph._make((*_merged(*graph[:-1], parents, count), graph.groups))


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
