"""Segment each tile with its margin, and join the tiles along the edges with p(i, j) ≥ 1/2."""

import json
from functools import partial

import numpy as np

from typicalcut.core.adjacency import distinct_pairs
from typicalcut.core.graph import GridGraph
from typicalcut.core.hierarchy import rising_order, spanning_hierarchy
from typicalcut.core.labels import label_sizes
from typicalcut.core.partition import components, crossing_edges
from typicalcut.cuts.linkage import absorb
from typicalcut.models.blocks import Cut, Options
from typicalcut.tiling.joining import Outcome, Part, join, seam_ends, store_part, tables
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.survey import Reader
from typicalcut.tiling.tiles import Tile, cut_tiles

# A tile absorbs its own specks up to this size, which keeps them out of the joined graph.
_LOCAL_SPECK = 256
_SURE = 0.8  # For a given number of segments, tiles join only along edges with such a p.
_LEAST_P = np.float32(1e-6)  # A p of 0 would mean no edge.


def cut_and_stitch(
    source: Source, reader: Reader, store: TileStore, cut: Cut, options: Options, margin: int
) -> Outcome:
    tiles, task = cut_tiles(source.shape, margin), partial(_part, reader, cut, options)
    source.map("segmenting", partial(store_part, store, task), store.missing("graph", tiles))
    joined = join(store, tiles)
    real, notes, min_size = joined.real, joined.notes, options.min_size or 0
    first, second, p = joined.first[real], joined.second[real], notes["p"][real]
    if options.n_segments:
        order = rising_order(levels := 1 - p)
        merges = first[order], second[order], levels[order]
        hierarchy = spanning_hierarchy(first[:0], joined.sizes, *merges, min_size)
        segments = hierarchy.segments(options.n_segments)
    else:
        segments = absorb(joined.sizes.copy(), first, second, p, min_size)
    methods, iterations, converged, temperatures = zip(*map(json.loads, notes["run"]), strict=True)
    return Outcome(
        tables(joined, segments), methods[0], max(iterations), all(converged), temperatures[0]
    )


def _part(reader: Reader, cut: Cut, options: Options, tile: Tile, window: np.ndarray) -> Part:
    speck, threshold = (
        min(options.min_size or 0, _LOCAL_SPECK),
        _SURE if options.n_segments else 0.5,
    )
    # Left to itself, a small tile at the edge could choose another inference than the rest.
    method = options.method or ("gbp" if len(tile.core) == 2 else "regions")
    result = cut(reader(window), options._replace(method=method, n_segments=None, min_size=speck))
    whole = result.correlations
    assert isinstance(whole, GridGraph)
    planes = whole.planes()
    if options.n_segments:
        planes = np.maximum(planes, _LEAST_P * whole.present())
    across = np.concatenate(
        [np.empty(0, np.float32), *(planes[axis][tile.face(axis)].ravel() for axis in tile.seams)]
    )
    inner = planes[:, *tile.inner].copy()
    for axis, plane in enumerate(inner):
        plane.swapaxes(0, axis)[-1] = 0
    graph = GridGraph(
        inner, whole.offsets, None if whole.mask is None else whole.mask[tile.inner].copy()
    )
    labels, count = components(graph, threshold)
    edges, p = np.empty((2, 0), np.int32), np.empty(0, np.float32)
    needs_edges = speck > 1 or options.n_segments is not None
    if needs_edges:
        labels, count, edges, p = _less_specks(tile, graph, labels, count, speck)
    labels = labels.reshape(graph.shape)
    ends, apart = seam_ends(tile, labels), (across > 0) & (across < threshold) & needs_edges
    run = [result.method, result.iterations, bool(result.converged), result.temperature]
    notes = {"p": np.concatenate([p, across[apart]]), "run": np.array([json.dumps(run)])}
    return Part(
        labels, count, ends[:, across >= threshold], np.hstack([edges, ends[:, apart]]), notes
    )


def _less_specks(
    tile: Tile, graph: GridGraph, labels: np.ndarray, count: int, limit: int
) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """New labels, their count, and the surest edge between each two with its p."""
    sizes = label_sizes(labels, count)
    for axis, place in enumerate(tile.place):
        # What touches a seam may be larger than it looks, or have a surer edge beyond.
        sides = [0] * (place > 0) + [-1] * (axis in tile.seams)
        sizes[labels.reshape(graph.shape).take(sides, axis)] = limit
    first, second, p = crossing_edges(graph, labels)
    table = absorb(sizes, first.copy(), second.copy(), p.copy(), limit)
    count = int(table.max())
    first, second, numbers = distinct_pairs(count + 1, table[first], table[second])
    surest = np.zeros(len(first) + 1, np.float32)
    np.maximum.at(surest, numbers, p)
    return table[labels], count, np.stack([first, second]), surest[:-1]
