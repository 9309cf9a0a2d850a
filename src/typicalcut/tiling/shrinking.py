"""Tiles shrink the image, its small copy is segmented, and tiles redraw that at full size."""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from typicalcut.core.adjacency import connected_pieces, distinct_pairs, touching_pairs
from typicalcut.core.image import Image, spatial_image
from typicalcut.core.labels import label_table
from typicalcut.core.resampling import footprint, shrink_window
from typicalcut.models.blocks import Cut, Options, Shape
from typicalcut.preprocessing.pyramid import (
    enlarge,
    enlarged,
    nearest,
    shrunk,
)
from typicalcut.tiling.joining import (
    Outcome,
    Part,
    join,
    on_seams,
    seam_ends,
    store_part,
)
from typicalcut.tiling.regions import Regions
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.survey import Reader
from typicalcut.tiling.tiles import SIDES, Box, Tile, cut_tiles, widened, within

_TILES_HELD = 3  # The first copy that is no larger than this many tiles is held whole.


class _Pyramid(NamedTuple):
    """The copies that are only ever made a window at a time, and then the first that is held."""

    reader: Reader
    shapes: list[tuple[int, ...]]

    def footprints(self, box: Box) -> list[Box]:
        """In each copy, what a `box` of the last is made from."""
        boxes = [box]
        for coarse, fine in pairwise(self.shapes[::-1]):
            boxes.insert(0, footprint(boxes[0], coarse, fine))
        return boxes

    def voters(self, tile: Tile) -> list[Box]:
        """In each copy, the pixels that decide the labels of a tile's core and its seams."""
        boxes = [widened(tile.core, 1, self.shapes[0])]
        for fine, coarse in pairwise(self.shapes):
            boxes.append(widened(footprint(boxes[-1], fine, coarse), 1, coarse))
        return boxes

    def copies(self, box: Box, block: Image) -> list[np.ndarray]:
        """The pixels of each of `footprints(box)`, from the image's own."""
        copies = [block.pixels]
        for part, shapes in zip(self.footprints(box)[1:], pairwise(self.shapes), strict=True):
            copies.append(shrink_window(copies[-1], part, *shapes[::-1]))
        return copies


def cut_shrunk(
    source: Source,
    reader: Reader,
    store: TileStore,
    cut: Cut,
    options: Options,
    shapes: list[Shape],
) -> Outcome:
    is_large = [math.prod(shape) > _TILES_HELD * SIDES[2] ** 2 for shape in shapes[:-1]]
    held = sum(is_large)
    pyramid = _Pyramid(reader, shapes[: held + 1])
    copies = shrunk(_held_copy(pyramid, source, store), shapes[held + 1 :])
    small = cut(spatial_image(copies[-1]), Options(min_size=0, workers=source.workers))
    coarse = small._evidence.hierarchy
    assert coarse is not None
    leaves = enlarged(coarse.leaves, copies, source.workers)

    tiles = [
        tile._replace(window=pyramid.footprints(pyramid.voters(tile)[-1])[0])
        for tile in cut_tiles(source.shape)
    ]
    for tile in (missing := store.missing("graph", tiles)):
        store.save("coarse", tile, {"leaves": leaves[pyramid.voters(tile)[-1]]})
    source.map("segmenting", partial(store_part, store, partial(_part, pyramid, store)), missing)
    joined = join(store, tiles)
    count, real = len(joined.sizes) - 1, joined.real
    first, second, _ = distinct_pairs(count + 1, joined.first[real], joined.second[real])
    origins = label_table(joined.regions, joined.notes["origins"], count)
    min_size = options.min_size or 0
    hierarchy = coarse.carried_to(origins[:0], joined.sizes, origins, first, second, min_size)
    regions = Regions.of(hierarchy, joined.sizes)
    return Outcome(joined.tables, regions, small.method, small.iterations)


def _held_copy(pyramid: _Pyramid, source: Source, store: TileStore) -> np.ndarray:
    shape = pyramid.shapes[-1]
    side = max(1, int(SIDES[2] / max(np.divide(source.shape, shape))))
    tiles = [t._replace(window=pyramid.footprints(t.core)[0]) for t in cut_tiles(shape, 0, side)]
    source.map("shrinking", partial(_shrink, pyramid, store), store.missing("small", tiles))
    pixels = np.empty((*shape, store.load("small", tiles[0])["pixels"].shape[-1]), np.uint8)
    for tile in tiles:
        pixels[tile.core] = store.load("small", tile)["pixels"]
    return pixels


def _shrink(pyramid: _Pyramid, store: TileStore, tile: Tile, pixels: np.ndarray) -> None:
    store.save("small", tile, {"pixels": pyramid.copies(tile.core, pyramid.reader(pixels))[-1]})


def _part(pyramid: _Pyramid, store: TileStore, tile: Tile, pixels: np.ndarray) -> Part:
    boxes, shapes = pyramid.voters(tile), pyramid.shapes
    block = pyramid.reader(pixels)
    mask = None if block.mask is None else block.mask[tile.inner].copy()
    made = zip(pyramid.copies(boxes[-1], block), boxes, pyramid.footprints(boxes[-1]), strict=True)
    copies = [np.ascontiguousarray(copy[within(box, outer)]) for copy, box, outer in made]
    leaves = store.load("coarse", tile)["leaves"]
    for fine in reversed(range(len(boxes) - 1)):
        lines = []
        for axis, above in enumerate(boxes[fine + 1]):
            sides = shapes[fine + 1][axis], shapes[fine][axis]
            closest, weights = nearest(*sides, boxes[fine][axis])
            lines.append((closest - np.uint32(above.start), weights))
        leaves = enlarge(leaves, copies[fine + 1], copies[fine], lines[0], lines[1], 1)

    tile = tile._replace(window=boxes[0])
    core = np.ascontiguousarray(leaves[tile.inner])
    labels, count = connected_pieces(core, mask)
    ends, same = seam_ends(tile, labels), on_seams(tile, leaves) == on_seams(tile, leaves, True)
    edges = np.hstack([np.stack(touching_pairs(labels, count, mask)), ends[:, ~same]])
    notes = {"origins": label_table(labels.ravel(), core.ravel(), count)}
    return Part(labels, count, ends[:, same], edges, notes)
