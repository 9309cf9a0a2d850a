"""The hierarchy of an image in tiles, as a Zarr group, and the lazy arrays that it gives."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.core.lazy import LazyArray
from typicalcut.core.result import Segmentation
from typicalcut.tiling.joining import Outcome
from typicalcut.tiling.pyramids import new_array
from typicalcut.tiling.regions import Regions
from typicalcut.tiling.running import TileStore, delayed, run
from typicalcut.tiling.tiles import SIDES, Box, Tile, cut_tiles, widened, within

_VALUES_PER_CHUNK = 2**20

Read = Callable[[Box], np.ndarray]


def save_hierarchy(
    folder: Path,
    shape: tuple[int, ...],
    frames: Sequence[tuple[TileStore, Outcome]],
    workers: int,
) -> None:
    """Each pixel's leaf, and each field of `Regions` with the frames one after another."""
    group = zarr.open_group(folder, mode="w", zarr_format=2)
    chunk = (1, *(SIDES[len(shape)],) * len(shape))
    leaves = new_array(group, "leaves", (len(frames), *shape), chunk, np.int32)
    jobs = [
        delayed(partial(_write_leaves, store, leaves, time, tile, table))
        for time, (store, outcome) in enumerate(frames)
        for tile, table in zip(cut_tiles(shape), outcome.tables, strict=True)
    ]
    run("joining", jobs, workers)
    lengths = {}
    for name in Regions._fields:
        parts = [getattr(outcome.regions, name) for _, outcome in frames]
        values, lengths[name] = np.concatenate(parts), [len(part) for part in parts]
        new_array(group, name, values.shape, (_VALUES_PER_CHUNK,), values.dtype)[:] = values
    backgrounds = [outcome.has_background for _, outcome in frames]
    group.attrs.update({"lengths": lengths, "has_background": backgrounds})


def _write_leaves(
    store: TileStore, leaves: zarr.Array, time: int, tile: Tile, table: np.ndarray
) -> None:
    leaves[time, *tile.core] = table.take(store.load("labels", tile)["labels"])


class StoredHierarchy:
    """What `save_hierarchy` wrote. Its lazy arrays, one per frame, keep `owner` alive."""

    def __init__(self, folder: Path, owner: TileStore | None = None) -> None:
        group = zarr.open_group(folder, mode="r")
        lengths: Any = group.attrs["lengths"]
        fields = [
            np.split(np.asarray(group[name]), np.cumsum(lengths[name])[:-1])
            for name in Regions._fields
        ]
        self.frames = [Regions(*values) for values in zip(*fields, strict=True)]
        self._backgrounds: Any = group.attrs["has_background"]
        leaves = zarr.open_array(folder / "leaves", mode="r")
        self._shape, self._chunk = leaves.shape[1:], leaves.chunks[1:]
        self._reads = [
            partial(_read_leaves, folder, owner, leaves, time) for time in range(len(self.frames))
        ]

    def segments(self, n_segments: int | None, level: float) -> list[np.ndarray]:
        """For each frame, each leaf's segment in this cut, counted from 1 in every frame."""
        return [frame.hierarchy.segments(n_segments, level) for frame in self.frames]

    def labels(self, segments: Sequence[np.ndarray]) -> list[LazyArray]:
        """They go on from one frame to the next."""
        frames, count = [], 0
        for read, table in zip(self._reads, segments, strict=True):
            numbers = np.where(table > 0, table + count, 0)
            frames.append(self._lazy(partial(_read_labels, read, numbers), np.int32))
            count += int(table.max())
        return frames

    def confidence(self, segments: Sequence[np.ndarray]) -> np.ndarray | None:
        found = map(Regions.confidence, self.frames, segments)
        known = [values for values in found if values is not None]
        return np.concatenate(known) if len(known) == len(self.frames) else None

    def areas(self, segments: Sequence[np.ndarray]) -> np.ndarray:
        pairs = zip(segments, self.frames, strict=True)
        return np.concatenate([np.bincount(table, frame.sizes)[1:] for table, frame in pairs])

    def boundaries(self) -> list[LazyArray]:
        return [
            self._lazy(partial(_read_boundaries, self._shape, *frame), np.float32)
            for frame in zip(self._reads, self.frames, self._backgrounds, strict=True)
        ]

    def _lazy(self, read: Read, dtype: type) -> LazyArray:
        return LazyArray(read, self._shape, np.dtype(dtype), self._chunk)


def _read_leaves(
    folder: Path, _owner: TileStore | None, leaves: zarr.Array, time: int, box: Box
) -> np.ndarray:
    if not folder.is_dir():  # Zarr would read zeros.
        raise OSError(
            f"cannot see {folder}: it was moved or replaced, or a worker does not share it"
        )
    return np.asarray(leaves[time, *box])


def _read_labels(read: Read, numbers: np.ndarray, box: Box) -> np.ndarray:
    return numbers.take(read(box))


def _read_boundaries(
    shape: tuple[int, ...], read: Read, regions: Regions, has_background: bool, box: Box
) -> np.ndarray:
    window = widened(box, 1, shape)
    leaves = read(window)
    mask = None if has_background else leaves > 0
    evidence = RegionEvidence(regions.hierarchy._replace(leaves=leaves), mask=mask)
    part = Segmentation(labels=leaves, method="", _evidence=evidence)
    return part.boundaries[within(box, window)]
