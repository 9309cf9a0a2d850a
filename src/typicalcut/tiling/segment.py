"""`segment` for an image that is never all in memory."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import dask.array as da
import numpy as np

from typicalcut.core.checks import relative_spacing
from typicalcut.core.digests import digest, program_digest
from typicalcut.core.image import Channels, Image, channel_numbers, frames_of, to_caller
from typicalcut.core.pixels import widened
from typicalcut.core.result import Segmentation
from typicalcut.io.raster import MAX_BYTES
from typicalcut.models.blocks import Options
from typicalcut.models.choosing import default_model
from typicalcut.models.loading import ModelLike, as_model
from typicalcut.models.model import Model
from typicalcut.tiling.blocks import InTiles
from typicalcut.tiling.running import Source, TileStore, delayed
from typicalcut.tiling.storing import Frame, Output, tile_labels
from typicalcut.tiling.tiles import SIDES, Tile, cut_tiles, shape_of

_MAX_CHUNK_BYTES = 2**30
_MAX_TILES = 2**20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TiledSegmentation(Segmentation):
    """Its `labels` are a Dask array. It keeps no probabilities, which would be larger still."""

    _count: int
    _is_earlier: bool = False  # the output was up to date

    @property
    def n_segments(self) -> int:
        return self._count

    @property
    def boundaries(self) -> NoReturn:
        raise ValueError("a result in tiles has no boundaries; segment a part of it in memory")

    def cut(self, **options: object) -> NoReturn:
        raise ValueError("a result in tiles keeps no levels; give n_segments to segment instead")

    def _repr_png_(self) -> None:
        return None


def segment_in_tiles(
    image: Image,
    channels: Channels | None,
    model: ModelLike | None,
    options: Options,
    output: str | os.PathLike[str] | None,
) -> TiledSegmentation:
    if options.method not in (None, "gbp", "regions"):
        raise ValueError(f"the {options.method} method needs the whole image in memory")
    shape = image.shape[image.axes.count("T") :]
    _check_size(image, shape)
    workers, options = options.workers, options._replace(workers=1)
    model = None if model is None else as_model(model)
    if output is not None and "://" in os.fspath(output):
        raise ValueError(f"output must be a path on disk, not {output}")
    target = None if output is None else Output(Path(output))
    wanted = None if model is None else model._channels()
    sources = [_source(frame, channels, wanted, workers) for frame in frames_of(image)]
    images = [InTiles(source, wanted) for source in sources]
    model = model or default_model(images, options)
    for frame in images:  # The wrong model is refused before any unfinished work is discarded.
        model._check(frame, options)
    run = partial(_run_frames, model, images, options)
    tiles = cut_tiles(shape)

    if target is None:
        frames, facts = run(TileStore.temporary())
        planes = [_joined(frame, tiles) for frame in frames]
        labels = da.stack(planes) if "T" in image.axes else planes[0]
        return TiledSegmentation(labels=to_caller(image, labels), **facts)

    place = [image.axes, image.spacing, image.unit, image.origin, image.transform, image.crs]
    settings = [model._digest(), options, place, SIDES]
    origin = digest(program_digest(), *(frame.digest for frame in images), json.dumps(settings))
    with target.alone():
        stored = target.facts() or {}
        is_earlier = stored.get("origin") == origin
        if not is_earlier:
            store = target.begin(origin)
            frames, facts = run(store)
            stored = {"origin": origin, "result": facts}
            target.finish(store, frames, tiles, image, stored, workers)
    labels = da.from_zarr(str(target.path), component="0", name=f"labels-{origin}")
    facts = stored["result"] | {"model": model._name}
    return TiledSegmentation(labels=to_caller(image, labels), _is_earlier=is_earlier, **facts)


def _check_size(image: Image, shape: tuple[int, ...]) -> None:
    pixels = image.pixels
    chunk = pixels.chunksize if isinstance(pixels, da.Array) else pixels.chunks
    if math.prod(chunk) * pixels.dtype.itemsize > _MAX_CHUNK_BYTES:
        raise ValueError(
            f"image has chunks of shape {chunk}, each of which would be loaded whole; "
            f"store it in chunks of under {_MAX_CHUNK_BYTES >> 30} GiB"
        )
    side, n_frames = SIDES[len(shape)], math.prod(image.shape) // math.prod(shape)
    count = n_frames * math.prod(-(-length // side) for length in shape)
    pixel_bytes = math.prod(pixels.shape[len(image.shape) :]) * pixels.dtype.itemsize
    tile_bytes = math.prod(min(length, side) for length in shape) * pixel_bytes
    if count > _MAX_TILES or tile_bytes > MAX_BYTES:
        raise ValueError(
            f"image is too large even for tiles: its shape {pixels.shape} makes {count:,} of "
            f"{tile_bytes / 2**20:,.0f} MiB, and the limit is {_MAX_TILES:,} of "
            f"{MAX_BYTES >> 20:,} MiB"
        )


def _source(frame: Image, channels: Channels | None, wanted: int | None, workers: int) -> Source:
    numbers = channel_numbers(frame, channels)
    if widened(len(numbers), wanted):
        numbers *= 3
    chosen = None if numbers == channel_numbers(frame, None) else tuple(numbers)
    spacing = frame.spacing and relative_spacing(frame.spacing, len(frame.shape))
    return Source(frame.pixels, frame.shape, workers, spacing, chosen, frame.mask).with_proof()


def _run_frames(
    model: Model,
    images: Sequence[InTiles],
    options: Options,
    store: TileStore,
) -> tuple[list[Frame], dict[str, Any]]:
    """The frames, with labels that go on from one to the next, and the fields of the result."""
    frames, outcomes, count = [], [], 0
    for number, image in enumerate(images):
        image.store = store.of_frame(number)
        outcome = model._run(image, options)
        tables = [np.where(table > 0, table + count, 0) for table in outcome.tables]
        count = max(count, *(int(table.max()) for table in tables))
        frames.append(Frame(image.store, tables))
        outcomes.append(outcome)
    return frames, {
        "_count": count,
        "model": model._name,
        "method": outcomes[0].method,
        "iterations": max(outcome.iterations for outcome in outcomes),
        "converged": all(outcome.converged for outcome in outcomes),
        "temperature": outcomes[0].temperature if len(outcomes) == 1 else None,
    }


def _joined(frame: Frame, tiles: Sequence[Tile]) -> da.Array:
    blocks = np.empty([at + 1 for at in tiles[-1].place], object)
    for tile, table in zip(tiles, frame.tables, strict=True):
        block = delayed(partial(tile_labels, frame.store, tile, table))
        blocks[tile.place] = da.from_delayed(block, shape_of(tile.core), np.int32)
    return da.block(blocks.tolist())
