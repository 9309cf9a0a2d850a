"""Photo models: tiles shrink the image, its small copy is segmented, and tiles redraw it."""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from typicalcut.core.adjacency import connected_pieces, distinct_pairs, touching_pairs
from typicalcut.core.image import spatial_image
from typicalcut.core.labels import label_table
from typicalcut.core.resampling import footprint, shrink_window
from typicalcut.models.model import Options
from typicalcut.models.staged import METHOD, PHOTO_AREA, StagedModel
from typicalcut.preprocessing.normalization import measure_stretch
from typicalcut.preprocessing.pyramid import (
    enlarge,
    enlarged,
    nearest,
    pyramid_shapes,
    shrunk,
)
from typicalcut.tiling.joining import (
    Outcome,
    Part,
    join,
    on_seams,
    seam_ends,
    store_part,
    tables,
)
from typicalcut.tiling.normalization import Normalization
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.tiles import SIDES, Box, Tile, cut_tiles, widened, within

_TILES_HELD = 3  # The first copy that is no larger than this many tiles is held whole.


class _Pyramid(NamedTuple):
    """The copies that are only ever made a window at a time, and then the first that is held."""

    model: StagedModel
    normalization: Normalization
    options: Options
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

    def copies(self, box: Box, pixels: np.ndarray) -> list[np.ndarray]:
        """The pixels of each of `footprints(box)`, from the image's own."""
        assert self.normalization.exposure
        sample = self.normalization.exposure(self.normalization.sample.pixels)
        copies = [self.model.adapted(self.normalization(pixels), self.options, sample).pixels]
        for part, shapes in zip(self.footprints(box)[1:], pairwise(self.shapes), strict=True):
            copies.append(shrink_window(copies[-1], part, *shapes[::-1]))
        return copies


def photo_in_tiles(
    model: StagedModel,
    source: Source,
    normalization: Normalization,
    store: TileStore,
    options: Options,
) -> Outcome:
    shapes = pyramid_shapes(source.shape, PHOTO_AREA, source.spacing)
    is_large = [math.prod(shape) > _TILES_HELD * SIDES[2] ** 2 for shape in shapes[:-1]]
    held = sum(is_large)
    pyramid = _Pyramid(model, normalization.exposed(measure_stretch), options, shapes[: held + 1])
    copies = shrunk(_held_copy(pyramid, source, store), shapes[held + 1 :])
    coarse, _, rounds = model.merged(spatial_image(copies[-1], None), 0, source.workers)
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
    min_size = model.min_size(source.shape, shapes[-1], options)
    hierarchy = coarse.carried_to(origins[:0], joined.sizes, origins, first, second, min_size)
    return Outcome(tables(joined, hierarchy.segments(options.n_segments)), METHOD, rounds)


def _held_copy(pyramid: _Pyramid, source: Source, store: TileStore) -> np.ndarray:
    shape = pyramid.shapes[-1]
    side = max(1, int(SIDES[2] / max(np.divide(source.shape, shape))))
    tiles = [t._replace(window=pyramid.footprints(t.core)[0]) for t in cut_tiles(shape, 0, side)]
    source.map("shrinking", partial(_shrink, pyramid, store), store.missing("small", tiles))
    pixels = np.empty((*shape, len(pyramid.model.surveyor.whitening.centre)), np.uint8)
    for tile in tiles:
        pixels[tile.core] = store.load("small", tile)["pixels"]
    return pixels


def _shrink(pyramid: _Pyramid, store: TileStore, tile: Tile, pixels: np.ndarray) -> None:
    store.save("small", tile, {"pixels": pyramid.copies(tile.core, pixels)[-1]})


def _part(pyramid: _Pyramid, store: TileStore, tile: Tile, pixels: np.ndarray) -> Part:
    boxes, shapes = pyramid.voters(tile), pyramid.shapes
    made = zip(pyramid.copies(boxes[-1], pixels), boxes, pyramid.footprints(boxes[-1]), strict=True)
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
    labels, count = connected_pieces(core)
    ends, same = seam_ends(tile, labels), on_seams(tile, leaves) == on_seams(tile, leaves, True)
    edges = np.hstack([np.stack(touching_pairs(labels, count)), ends[:, ~same]])
    notes = {"origins": label_table(labels.ravel(), core.ravel(), count)}
    return Part(labels, count, ends[:, same], edges, notes)
