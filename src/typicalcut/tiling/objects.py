"""Visiting every object of lazy labels once, in a window that holds it whole if one can."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from typicalcut.core.checks import require_whole
from typicalcut.core.image import Image, per_frame, to_image
from typicalcut.measuring.columns import Table
from typicalcut.measuring.objects import Moments, Objects
from typicalcut.tiling.running import Source, delayed
from typicalcut.tiling.tiles import SIDES, Tile, cut_tiles

_REACH = 1 / 4  # of a tile's side: how far beyond a tile its window may go


def label_sources(labels: Any, image: Image, workers: int) -> list[Source]:
    """One for each frame, from a Dask or Zarr array with the axes of the image's caller."""
    if not isinstance(labels, da.Array):
        labels = da.from_array(labels, labels.chunks, name=False, fancy=False)
    as_lazy = replace(image, pixels=da.empty(image.pixels.shape, chunks=-1))
    frames = per_frame(image, to_image(as_lazy, "labels", labels))
    return [Source(frame, frame.shape, workers).with_proof() for frame in frames]


class Share(NamedTuple):
    """Some of the labels in a tile's window."""

    tile: Tile
    values: np.ndarray  # rising

    @property
    def origin(self) -> list[int]:
        return [part.start for part in self.tile.window]

    def read(self, labels: Source) -> Any:
        """A job that gives the window, with 0 for every other label."""
        return delayed(_only, labels.job(self.tile), self.values)


class Census(NamedTuple):
    """An object belongs to the tile where its box begins, unless it reaches too far beyond."""

    whole: list[Share]  # each label is in one, whose window holds all its pixels
    large: list[Share]  # each label is in those whose cores hold any of them

    @classmethod
    def of(cls, labels: Source) -> "Census":
        tiles, side = cut_tiles(labels.shape), SIDES[len(labels.shape)]
        found = labels.map("finding objects", _boxes, tiles)
        present, lows, highs = (np.concatenate(parts) for parts in zip(*found, strict=True))
        values, numbers = np.unique(present, return_inverse=True)
        starts = np.full((len(values), len(labels.shape)), max(labels.shape))
        stops = np.zeros_like(starts)
        np.minimum.at(starts, numbers, lows)
        np.maximum.at(stops, numbers, highs + 1)
        places = starts // side
        fits = (stops <= (places + 1 + _REACH) * side).all(axis=1)

        owners = np.ravel_multi_index(tuple(places.T), [at + 1 for at in tiles[-1].place])
        order = np.flatnonzero(fits)[np.argsort(owners[fits], kind="stable")]
        groups = np.split(order, np.searchsorted(owners[order], np.arange(1, len(tiles))))
        whole, large, too_large = [], [], values[~fits]
        for tile, own, (inside, *_) in zip(tiles, groups, found, strict=True):
            if len(own):
                box = map(slice, starts[own].min(axis=0).tolist(), stops[own].max(axis=0).tolist())
                whole.append(Share(tile._replace(window=tuple(box)), values[own]))
            if len(pieces := inside[np.isin(inside, too_large)]):
                large.append(Share(tile, pieces))
        return cls(whole, large)


def _boxes(tile: Tile, window: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    objects = Objects.of(as_labels(window), 1)
    moments = Moments.of(objects, tuple(part.start for part in tile.window))
    return objects.values, moments.lowest, moments.highest


def as_labels(window: np.ndarray) -> np.ndarray:
    labels = np.ma.getdata(window)[..., 0]
    require_whole("labels", labels)
    return labels if labels.dtype.kind in "iu" else labels.astype(np.int64)


def _only(window: np.ndarray, values: np.ndarray) -> np.ndarray:
    labels = as_labels(window)
    return labels * np.isin(labels, values)


def by_label(held: Table, shares: Sequence[Share], tables: Iterable[Table]) -> Iterator[Table]:
    """The rows of `held` and of each share's table, in batches, by rising label.

    A row waits only for the shares that have lower labels: in scan order, one row of tiles.
    """
    later = np.minimum.accumulate([share.values[0] for share in shares[:0:-1]])[::-1].tolist()
    waiting = [held]
    for table, limit in zip(tables, [*later, None], strict=False):
        waiting.append(table)
        if limit is not None:
            cuts = [np.searchsorted(rows["label"], limit) for rows in waiting]
            yield _merged([_rows(*pair) for pair in zip(waiting, map(slice, cuts), strict=True)])
            rest = (_rows(rows, slice(at, None)) for rows, at in zip(waiting, cuts, strict=True))
            waiting = [rows for rows in rest if len(rows["label"])]
    yield _merged(waiting)


def _rows(table: Table, which: slice) -> Table:
    return {name: column[which] for name, column in table.items()}


def _merged(tables: Sequence[Table]) -> Table:
    order = np.argsort(np.concatenate([table["label"] for table in tables]), kind="stable")
    return {name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]}
