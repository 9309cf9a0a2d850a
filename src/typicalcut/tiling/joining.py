"""The graph of all tiles' regions.

A tile shelves its core's labels, and apart from them a small graph. Its nodes are those labels.
An end of an edge that is negative, -1 - k, is pixel k of the slices just beyond the tile's seams,
and so whichever node the next tile put there.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.labels import label_sizes
from typicalcut.core.union_find import join_pairs
from typicalcut.tiling.regions import Regions
from typicalcut.tiling.running import Arrays, TileStore
from typicalcut.tiling.tiles import Tile

MAX_REGIONS = 2**31 - 2


class Part(NamedTuple):
    """What a tile finds."""

    labels: np.ndarray  # 1..n_labels, and 0 for background
    n_labels: int
    welds: np.ndarray  # (2, n): the ends of edges that lie within one region
    edges: np.ndarray  # (2, n)
    notes: Arrays  # to be concatenated over tiles


class Joined(NamedTuple):
    """Regions are numbered from 1 in scan order, and 0 is the background."""

    regions: np.ndarray  # of each tile's nodes in turn, each tile's node 0 included
    starts: np.ndarray  # where each tile's nodes start among those
    sizes: np.ndarray  # of each region
    first: np.ndarray  # an edge may have become a loop, or lead to the background
    second: np.ndarray
    notes: Arrays

    @property
    def real(self) -> np.ndarray:
        """Which edges join two regions."""
        return (self.first != self.second) & (self.first > 0) & (self.second > 0)

    @property
    def tables(self) -> list[np.ndarray]:
        return np.split(self.regions, self.starts[1:])


class Outcome(NamedTuple):
    tables: list[np.ndarray]  # for each tile, the region of each of its labels
    regions: Regions
    method: str
    iterations: int
    converged: bool = True
    temperature: float | None = None
    has_background: bool = False


def seam_ends(tile: Tile, labels: np.ndarray) -> np.ndarray:
    """(2, n): the ends of each pair of pixels across the tile's seams, given its core's labels."""
    faces = [labels.take(-1, axis).ravel() for axis in tile.seams]
    mine = np.concatenate([np.empty(0, np.int32), *faces])
    return np.stack([mine, -1 - np.arange(len(mine), dtype=np.int32)])


def on_seams(tile: Tile, values: np.ndarray, beyond: bool = False) -> np.ndarray:
    """A window's `values` on one side of the seams, in the order of `seam_ends`."""
    faces = [values[tile.face(axis, beyond)].ravel() for axis in tile.seams]
    return np.concatenate([np.empty(0, values.dtype), *faces])


def store_part(
    store: TileStore, task: Callable[[Tile, np.ndarray], Part], tile: Tile, pixels: np.ndarray
) -> None:
    labels, count, welds, edges, notes = task(tile, pixels)
    local = np.unravel_index(_first_positions(labels.ravel(), count), labels.shape)
    places = tuple(at + part.start for at, part in zip(local, tile.core, strict=True))
    faces = {str(axis): labels.take(0, axis).ravel() for axis in range(labels.ndim)}
    graph = {
        "sizes": label_sizes(labels.ravel(), count),
        "positions": np.ravel_multi_index(places, tile.image_shape),
        "welds": welds,
        "edges": edges,
    }
    store.save("labels", tile, {"labels": labels.astype(np.min_scalar_type(count))})
    store.save("faces", tile, faces)
    store.save("graph", tile, graph | notes)  # Last, since it marks the tile as done.


@kernel
def _first_positions(labels: np.ndarray, count: int) -> np.ndarray:
    positions = np.zeros(count + 1, np.int64)
    for at in range(len(labels) - 1, -1, -1):
        positions[np.uint32(labels[at])] = at
    return positions


def join(store: TileStore, tiles: Sequence[Tile]) -> Joined:
    counts = [len(store.load("graph", tile)["sizes"]) for tile in tiles]
    *starts, total = np.cumsum([0, *counts]).tolist()
    if total > MAX_REGIONS:
        raise ValueError(
            f"the tiles have {total:,} regions, and 32-bit labels hold {MAX_REGIONS:,}; "
            "raise min_size, or segment the image in parts"
        )
    by_place = {tile.place: (tile, start) for tile, start in zip(tiles, starts, strict=True)}
    graphs = []
    for tile, start in zip(tiles, starts, strict=True):
        graph, beyond = store.load("graph", tile), []
        for axis in tile.seams:
            place = tuple(at + (along == axis) for along, at in enumerate(tile.place))
            following, offset = by_place[place]
            face = store.load("faces", following)[str(axis)]
            beyond.append(np.where(face > 0, face + offset, 0)[::-1])
        # Negative ends count back from the end of this.
        nodes = np.concatenate([[0], start + np.arange(1, len(graph["sizes"])), *beyond[::-1]])
        welds = nodes[graph["welds"]].astype(np.int64)
        pairs = np.unique((welds[0] << 32 | welds[1])[welds.all(axis=0)])
        graph["welds"] = np.stack([np.r_[pairs >> 32, start], np.r_[pairs & 0xFFFFFFFF, 0]]).T
        graph["edges"] = nodes[graph["edges"]].astype(np.int32).T
        graphs.append(graph)
    whole = {name: np.concatenate([g.pop(name) for g in graphs]) for name in list(graphs[0])}

    sets = join_pairs(total, *np.ascontiguousarray(whole.pop("welds").T, np.int32))
    earliest = np.full(sets.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(earliest, sets, whole.pop("positions"))
    earliest[0] = -1
    regions = np.argsort(np.argsort(earliest)).astype(np.int32)[sets]
    sizes = np.bincount(regions, whole.pop("sizes")).astype(np.int64)
    first, second = np.ascontiguousarray(regions[whole.pop("edges")].T)
    return Joined(regions, np.array(starts), sizes, first, second, whole)
