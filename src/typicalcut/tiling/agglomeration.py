"""Level-by-level models: sure merges in each tile, and the rest on the joined graph of regions."""

import math
from functools import partial

import numpy as np

from typicalcut.agglomeration.region_graph import (
    PLACE,
    PLACE_SQUARED,
    SIZE,
    Regions,
    add_rows,
    merged,
)
from typicalcut.core.hierarchy import spanning_hierarchy
from typicalcut.core.union_find import join_pairs
from typicalcut.models.model import Options
from typicalcut.models.staged import METHOD, StagedModel
from typicalcut.preprocessing.normalization import measure_soft_stretch
from typicalcut.tiling.joining import (
    Joined,
    Outcome,
    Part,
    on_seams,
    seam_ends,
    survey_tiles,
    tables,
)
from typicalcut.tiling.normalization import Normalization
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.tiles import MARGINS, Tile, cut_tiles, shape_of

# A tile makes the merges whose probability of a boundary is at most this.
SURE = 0.2
_PLACES, _SQUARES = slice(PLACE, PLACE + 3), slice(PLACE_SQUARED, PLACE_SQUARED + 3)


def regions_in_tiles(
    model: StagedModel,
    source: Source,
    normalization: Normalization,
    store: TileStore,
    options: Options,
) -> Outcome:
    task = partial(_part, model, normalization.exposed(measure_soft_stretch), options)
    tiles = cut_tiles(source.shape, MARGINS[len(source.shape)])
    joined = survey_tiles(source, store, tiles, task)
    members, regions = _graph(joined, tiles)
    first, second, levels, rounds = model.merges(regions)
    min_size = model.min_size(source.shape, source.shape, options)
    hierarchy = spanning_hierarchy(
        members[:0], joined.sizes, members[first], members[second], levels, min_size
    )
    return Outcome(tables(joined, hierarchy.segments(options.n_segments)), METHOD, rounds)


class _Splitter:
    """Splits a window's leaves at the core's edge, so that each pixel counts in one tile only.

    The parts in the core come first, then each pixel just beyond a seam, and then the rest.
    """

    def __init__(self, tile: Tile) -> None:
        self.tile = tile

    def __call__(self, leaves: np.ndarray, count: int) -> tuple[np.ndarray, int]:
        tile, whole = self.tile, leaves.reshape(shape_of(self.tile.window))
        self.beyond = on_seams(tile, whole, beyond=True)
        outside = np.ones(whole.shape, bool)
        outside[tile.inner] = False
        (inner, inner_ids), (outer, outer_ids) = (
            _present(part, count) for part in (whole[tile.inner], whole[outside])
        )
        self.n_inner = start = len(inner) - 1
        outer_ids[1:] += start + len(self.beyond)
        split = outer_ids[whole]
        split[tile.inner] = inner_ids[whole[tile.inner]]
        for axis in tile.seams:
            face = split[tile.face(axis, beyond=True)]
            face[:] = (face > 0) * (start + 1 + np.arange(face.size).reshape(face.shape))
            start += face.size
        self.origins, self.count = np.concatenate([inner, self.beyond, outer[1:]]), count
        return split.ravel(), len(self.origins) - 1


def _present(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of 0..count that occur, with 0 always, and for each its place among them."""
    seen = np.zeros(count + 1, bool)
    seen[0] = seen[labels] = True
    return np.flatnonzero(seen).astype(np.int32), seen.cumsum(dtype=np.int32) - 1


def _part(
    model: StagedModel,
    normalization: Normalization,
    options: Options,
    tile: Tile,
    pixels: np.ndarray,
) -> Part:
    splitter = _Splitter(tile)
    leaves, split = model.surveyor.survey(
        model.adapted(normalization(pixels), options), 1, split=splitter
    )
    # A cue compares each region with the area of all. A last, lone one stands for those unseen.
    window = merged(split, splitter.origins, splitter.count + 2)
    unseen = math.prod(tile.image_shape) / leaves.size - 1
    window.sums[-1, SIZE] = window.sums[1:, SIZE].sum() * unseen
    first, second, levels, _ = model.merges(
        window._replace(contacts=np.stack([window.first, window.second], axis=1))
    )
    sure = levels <= SURE
    groups = join_pairs(splitter.count + 2, first[sure], second[sure])[splitter.origins]

    n_inner, n_beyond = splitter.n_inner + 1, len(splitter.beyond)
    kept, numbers = _present(groups[:n_inner], splitter.count + 1)
    count = len(kept) - 1
    nodes = np.zeros(len(groups), np.int32)
    nodes[:n_inner] = numbers[groups[:n_inner]]
    labels = nodes[leaves[tile.inner]]
    ends = seam_ends(tile, labels)
    welded = (kept[ends[0]] == groups[n_inner : n_inner + n_beyond]) & (ends[0] > 0)
    nodes[n_inner : n_inner + n_beyond] = (count + 1 + np.arange(n_beyond)) * ~welded
    core = merged(split, nodes, count + 1 + n_beyond)
    wanted = (core.first > 0) & (core.first <= count)
    first, second = core.first[wanted], core.second[wanted]
    edges = np.stack([first, np.where(second > count, count - second, second)])

    # An object that stands alone is finished, and its sums are most of what it would cost.
    is_open = np.zeros(count + 1, bool)
    faces = (labels.take([0, -1], axis) for axis in range(labels.ndim))
    for touched in (edges[edges > 0], *faces):
        is_open[touched] = True
    is_open[0] = False
    notes = {
        "open": is_open,
        "sums": core.sums[: count + 1][is_open],
        "borders": core.borders[wanted],
    }
    return Part(labels, count, ends[:, welded], edges, notes)


def _graph(joined: Joined, tiles: list[Tile]) -> tuple[np.ndarray, Regions]:
    """The regions that touch another, after 0, and their graph."""
    real, count = joined.real, len(joined.sizes) - 1
    first, second = joined.first[real], joined.second[real]
    members, numbers = _present(np.concatenate([first, second]), count)
    nodes = np.flatnonzero(joined.notes["open"])
    regions = joined.regions[nodes]
    rows = np.where(members[numbers[regions]] == regions, numbers[regions], -1)

    corners = np.array([[0, *(part.start for part in tile.window)][-3:] for tile in tiles])
    origins = corners[np.searchsorted(joined.starts, nodes, side="right") - 1]
    sums = joined.notes.pop("sums")
    _recentre(sums, origins, join_pairs(count + 1, first, second)[regions])
    sums = add_rows(sums, rows, len(members) + 1)
    sums[-1, SIZE] = joined.sizes[1:].sum() - joined.sizes[members[1:]].sum()
    first, second = numbers[first], numbers[second]
    borders, contacts = joined.notes.pop("borders")[real], np.stack([first, second], axis=1)
    repeated = Regions(sums, first, second, borders, contacts)
    return members, merged(repeated, np.arange(len(sums), dtype=np.int32), len(sums))


def _recentre(sums: np.ndarray, origins: np.ndarray, islands: np.ndarray) -> None:
    """Measure places from the middle of each island, since far ones lose detail in float32."""
    sizes, places = sums[:, SIZE, None].astype(np.float64), sums[:, _PLACES].astype(np.float64)
    totals = np.zeros((islands.max(initial=0) + 1, 4))
    np.add.at(totals, islands, np.hstack([places + sizes * origins, sizes]))
    shift = origins - totals[islands, :3] / totals[islands, 3:]
    sums[:, _SQUARES] = sums[:, _SQUARES] + shift * (2 * places + shift * sizes)
    sums[:, _PLACES] = places + shift * sizes
