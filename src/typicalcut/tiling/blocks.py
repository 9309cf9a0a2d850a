"""An image in tiles, as a model sees it."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Self

import numpy as np

from typicalcut.core.image import Image
from typicalcut.models.blocks import Blocks, Cut, Options, Shape
from typicalcut.preprocessing.sampling import Sample
from typicalcut.tiling.joining import Outcome
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.shrinking import cut_shrunk
from typicalcut.tiling.stitching import cut_and_stitch
from typicalcut.tiling.survey import Reader, survey
from typicalcut.tiling.tiles import SIDES, Tile, cut_tiles

_REACH = 2  # of any change, and then of a measure


class InTiles(Blocks[Outcome]):
    store: TileStore  # set once there is a place for the work

    def __init__(self, source: Source, wanted: int | None) -> None:
        self._source, self.shape, self.spacing = source, source.shape, source.spacing
        self._reader, self._sample, self.area, self.digest = survey(source, wanted)
        self.channels = self._reader.channels

    def sample(self) -> Sample:
        return self._sample

    def middle(self) -> Image:
        side = SIDES[len(self.shape)]
        starts = [max(length - side, 0) // 2 for length in self.shape]
        box = tuple(slice(at, min(at + side, n)) for at, n in zip(starts, self.shape, strict=True))
        tile = Tile((0,) * len(box), box, box, self.shape)
        return self._source.map("measuring", partial(_read, self._reader), [tile])[0]

    def mapped(self, change: Callable[[Image], Image]) -> Self:
        changed = copy(self)
        changed._reader = self._reader._replace(changes=(*self._reader.changes, change))
        return changed

    def gather(
        self, measure: Callable[[Image, np.ndarray], np.ndarray], positions: np.ndarray
    ) -> np.ndarray:
        task = partial(_measure, self._reader, measure, positions)
        return np.concatenate(self._source.map("measuring", task, cut_tiles(self.shape, _REACH)))

    def cut(self, cut: Cut, options: Options, margin: int) -> Outcome:
        return cut_and_stitch(self._source, self._reader, self.store, cut, options, margin)

    def cut_shrunk(self, cut: Cut, options: Options, shapes: list[Shape]) -> Outcome:
        return cut_shrunk(self._source, self._reader, self.store, cut, options, shapes)


def _read(reader: Reader, _: Tile, window: np.ndarray) -> Image:
    return reader(window)


def _measure(
    reader: Reader,
    measure: Callable[[Image, np.ndarray], np.ndarray],
    positions: np.ndarray,
    tile: Tile,
    window: np.ndarray,
) -> np.ndarray:
    return measure(reader(window), tile.locate(positions)[1])
