"""Segment each tile with its margin, and join the tiles' regions in order of falling p(i, j)."""

import json
from functools import partial

import numpy as np

from typicalcut.core.graph import GridGraph
from typicalcut.core.hierarchy import Hierarchy, rising_order, spanning_hierarchy
from typicalcut.core.labels import label_sizes, label_table
from typicalcut.core.partition import components, crossing_edges
from typicalcut.cuts.linkage import absorb
from typicalcut.models.blocks import Cut, Options
from typicalcut.tiling.joining import Outcome, Part, join, seam_ends, store_part
from typicalcut.tiling.regions import LOWEST_LEVEL, Regions
from typicalcut.tiling.running import Arrays, Source, TileStore
from typicalcut.tiling.survey import Reader
from typicalcut.tiling.tiles import Tile, cut_tiles

# A tile absorbs its own specks up to this size, which keeps them out of the joined graph.
_LOCAL_SPECK = 256
_SURE = 1 - LOWEST_LEVEL
_LEAST_P = np.float32(1e-6)  # A p of 0 would mean no edge.
_MOST_MARGIN_3D = 32  # With it, a tile of a volume already costs 3.4 times its own voxels.


def cut_and_stitch(
    source: Source, reader: Reader, store: TileStore, cut: Cut, options: Options, margin: int
) -> Outcome:
    if len(source.shape) == 3:
        margin = min(margin, _MOST_MARGIN_3D)
    tiles, task = cut_tiles(source.shape, margin), partial(_part, reader, cut, options)
    source.map("segmenting", partial(store_part, store, task), store.missing("graph", tiles))
    joined = join(store, tiles)
    real, notes, sizes = joined.real, joined.notes, joined.sizes
    edges = joined.first[real], joined.second[real], notes["levels"][real]
    regions = Regions.of(_linkage(sizes, *edges, options.min_size or 0), sizes)
    runs = zip(*map(json.loads, notes["run"]), strict=True)
    methods, iterations, converged, temperatures, have_background, have_confidence = runs
    if any(have_confidence):
        np.maximum.at(regions.inner, joined.regions, notes["inner"])
        regions = regions.with_confidence(joined.regions, notes["pieces"], notes["confidence"])
    else:
        regions = regions._replace(trust=regions.trust[:0])
    run = methods[0], max(iterations), all(converged), temperatures[0]
    return Outcome(joined.tables, regions, *run, any(have_background))


def _linkage(
    sizes: np.ndarray, first: np.ndarray, second: np.ndarray, levels: np.ndarray, min_size: int
) -> Hierarchy:
    order = rising_order(levels)
    merges = first[order], second[order], levels[order]
    return spanning_hierarchy(first[:0], sizes, *merges, min_size)


def _part(reader: Reader, cut: Cut, options: Options, tile: Tile, window: np.ndarray) -> Part:
    speck = min(options.min_size or 0, _LOCAL_SPECK)
    # Left to itself, a small tile at the edge could choose another inference than the rest.
    method = options.method or ("gbp" if len(tile.core) == 2 else "regions")
    result = cut(reader(window), options._replace(method=method, n_segments=None, min_size=speck))
    whole = result.correlations
    assert isinstance(whole, GridGraph)
    planes = np.maximum(whole.planes()[:, *tile.inner], _LEAST_P, order="C")
    planes *= whole.present()[:, *tile.inner]
    faces = [planes[axis].take(-1, axis).ravel() for axis in tile.seams]
    across = np.concatenate([np.empty(0, np.float32), *faces])
    for axis, plane in enumerate(planes):
        plane.swapaxes(0, axis)[-1] = 0
    mask = None if whole.mask is None else whole.mask[tile.inner].copy()
    graph = GridGraph(planes, whole.offsets, mask)
    labels, within = _leaves(tile, graph, speck)

    ends, apart = seam_ends(tile, labels), (across > 0) & (across < _SURE)
    edges = np.hstack([np.stack([within.first, within.second]), ends[:, apart]])
    confidence, count = result.confidence, within.n_leaves
    run = [result.method, result.iterations, bool(result.converged), result.temperature]
    run.append(result._evidence.background is not None)
    notes: Arrays = {
        "levels": np.concatenate([within.levels, 1 - across[apart]]),
        "run": np.array([json.dumps([*run, confidence is not None])]),
        "pieces": label_sizes(labels.ravel(), count),
        "inner": np.zeros(count + 1, np.float32),
        "confidence": np.zeros(count + 1, np.float32),
    }
    if confidence is not None:
        segments = label_table(labels.ravel(), result.labels[tile.inner].ravel(), count)
        notes["confidence"][:] = np.r_[0, confidence][segments]
        for nodes, p in [*((labels, plane) for plane in planes), (ends[0], across)]:
            merged = (p >= _SURE) & (p < 1)
            np.maximum.at(notes["inner"], nodes[merged], 1 - p[merged])
    return Part(labels, count, ends[:, across >= _SURE], edges, notes)


def _leaves(tile: Tile, graph: GridGraph, speck: int) -> tuple[np.ndarray, Hierarchy]:
    """The regions that are sure, less the specks, and the order in which those merge."""
    labels, count = components(graph, _SURE)
    sizes = label_sizes(labels, count)
    for axis, place in enumerate(tile.place):
        # What touches a seam may be larger than it looks, or have a surer edge beyond.
        sides = [0] * (place > 0) + [-1] * (axis in tile.seams)
        sizes[labels.reshape(graph.shape).take(sides, axis)] = speck
    first, second, p = crossing_edges(graph, labels)
    table = absorb(sizes, first.copy(), second.copy(), p.copy(), speck)
    first, second = table[first], table[second]
    apart, ones = first != second, np.ones(table.max() + 1, np.int32)
    within = _linkage(ones, first[apart], second[apart], 1 - p[apart], 0)
    return table[labels].reshape(graph.shape), within
