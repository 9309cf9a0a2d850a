"""A graph of touching regions, described by sums that add up when regions merge."""

from typing import NamedTuple

import numpy as np

from typicalcut.algorithms.network.contours import MAPS, NEAR, Sight
from typicalcut.algorithms.network.kernels import Triple
from typicalcut.foundations.adjacency import distinct_pairs
from typicalcut.foundations.compiling import helper, kernel
from typicalcut.foundations.graph import GridGraph
from typicalcut.foundations.lanes import LANES, load, store
from typicalcut.foundations.parallel import run_all

# The columns of a region's row. Each group of LANES is handled as one vector.
SIZE, ON_FRAME, PLACE, PLACE_SQUARED, MAP_SUMS = 0, 1, 2, 5, 8
COLORS, MOST_COLORS = LANES, LANES // 2  # the sums of the channels, then of their squares
HISTOGRAMS, MOST_HISTOGRAMS = 2 * LANES, 3
TEXTURE, CONTEXT, REGION_COLUMNS = 5 * LANES, 7 * LANES, 8 * LANES
# The columns of a border's row.
LENGTH, LIKENESS, BORDER_MAPS, STRENGTH_SQUARED, UPRIGHT, STRENGTHS = 0, 1, 2, 6, 7, 8
BORDER_CONTEXT, BORDER_COLUMNS = LANES, 2 * LANES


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
    sight: Sight,
    cell: Triple,
    workers: int,
) -> Regions:
    """`leaves` is (z, y, x); `values` has the channels, and `chances` the network's maps."""
    shift, pad = tuple(size - 1 for size in cell), sight.context.pad
    texture, context = sight.texture.data, sight.context.data

    def regions() -> tuple[np.ndarray, ...]:
        return (_region_sums(leaves, count, values, chances, texture, context, shift, pad),)

    def borders() -> tuple[np.ndarray, ...]:
        planes = affinities.planes().reshape(-1, *leaves.shape)
        return _border_sums(leaves, count, planes, chances, context, shift, pad)

    (sums,), (first, second, totals) = run_all(lambda task: task(), [regions, borders], workers)
    return Regions(sums, first, second, totals, np.stack([first, second], axis=1))


@helper
def _cell(data: np.ndarray, z: int, y: int, x: int, shift: Triple, pad: Triple) -> int:
    row = ((z >> shift[0]) + pad[0]) * data.shape[1] + (y >> shift[1]) + pad[1]
    return (row * data.shape[2] + (x >> shift[2]) + pad[2]) * data.shape[3]


@helper
def add_lanes(out: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    for lane in range(0, count, LANES):
        store(out, to + lane, load(out, to + lane) + load(source, at + lane))


@kernel
def _region_sums(
    leaves: np.ndarray,
    count: int,
    values: np.ndarray,
    chances: np.ndarray,
    texture: np.ndarray,
    context: np.ndarray,
    shift: Triple,
    pad: Triple,
) -> np.ndarray:
    sums = np.zeros((count + 1, REGION_COLUMNS), np.float32)
    depth, height, width = leaves.shape
    channels = values.shape[3]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                leaf = np.uint32(leaves[z, y, x])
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
                row = leaf * REGION_COLUMNS
                add_lanes(
                    sums, row + TEXTURE, texture, _cell(texture, z, y, x, shift, pad), 2 * LANES
                )
                add_lanes(sums, row + CONTEXT, context, _cell(context, z, y, x, shift, pad), LANES)
    return sums


@kernel
def _border_sums(
    leaves: np.ndarray,
    count: int,
    planes: np.ndarray,
    chances: np.ndarray,
    context: np.ndarray,
    shift: Triple,
    pad: Triple,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    depth, height, width = leaves.shape
    labels, maps = leaves.ravel(), chances.reshape(MAPS, -1)
    weights = planes.reshape(len(planes), -1)
    steps = np.array([height * width, width, 1])[3 - len(planes) :]
    # Pages of these that are never written take no memory.
    nodes, cells = np.empty(planes.size + 1, np.uint32), np.empty(planes.size + 1, np.int64)
    stops, found = np.zeros(len(planes) + 1, np.int64), 0
    for axis in range(len(planes)):
        for z in range(depth):
            for y in range(height):
                start = (z * height + y) * width
                mine, theirs = labels[start:], labels[start + steps[axis] :]
                present = weights[axis, start:]
                for x in range(min(width, len(theirs))):
                    nodes[np.uint64(found)] = start + x
                    cells[np.uint64(found)] = _cell(context, z, y, x, shift, pad)
                    found += (mine[x] != theirs[x]) & (present[x] > 0)
        stops[axis + 1] = found
    first, second = np.empty(found, np.int32), np.empty(found, np.int32)
    for axis in range(len(planes)):
        for at in range(stops[axis], stops[axis + 1]):
            first[at], second[at] = labels[nodes[at]], labels[np.uint64(nodes[at] + steps[axis])]
    first, second, border_of = distinct_pairs(count + 1, first, second)
    sums = np.zeros((len(first), BORDER_COLUMNS), np.float32)
    for axis in range(len(planes)):
        for at in range(stops[axis], stops[axis + 1]):
            border, here, there = (
                np.uint32(border_of[at]),
                nodes[at],
                np.uint64(nodes[at] + steps[axis]),
            )
            sums[border, LENGTH] += 1
            sums[border, LIKENESS] += weights[axis, here]
            sums[border, UPRIGHT] += axis == 0
            for kind in range(MAPS):
                sums[border, BORDER_MAPS + kind] += max(maps[kind, here], maps[kind, there])
            strength = max(maps[NEAR, here], maps[NEAR, there])
            sums[border, STRENGTH_SQUARED] += strength * strength
            sums[border, np.uint32(STRENGTHS + min(np.sqrt(strength) * 8, 7))] += 1
            add_lanes(sums, border * BORDER_COLUMNS + BORDER_CONTEXT, context, cells[at], LANES)
    return first, second, sums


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
    first, second, numbers = distinct_pairs(count, groups[regions.first], groups[regions.second])
    source = np.empty(len(first) + 1, np.intp)
    source[numbers] = np.arange(len(numbers))
    sums, borders = (
        add_rows(regions.sums, groups, count),
        add_rows(regions.borders, numbers, len(first)),
    )
    contacts = regions.contacts.take(source[:-1], axis=0)
    features = None if regions.features is None else add_rows(regions.features, groups, count)
    return Regions(sums, first, second, borders, contacts, features)
