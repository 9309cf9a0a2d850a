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
from typicalcut.core.pixels import ChannelAxis, channels_last
from typicalcut.core.result import Segmentation
from typicalcut.io.raster import MAX_BYTES
from typicalcut.models.choosing import check_options, chosen_model
from typicalcut.models.loading import ModelLike
from typicalcut.models.model import Options
from typicalcut.tiling.joining import Outcome
from typicalcut.tiling.normalization import measure
from typicalcut.tiling.running import Source, TileStore, delayed
from typicalcut.tiling.stages import check_tiled, require_fit, run_model
from typicalcut.tiling.storing import Output, tile_labels
from typicalcut.tiling.tiles import MARGINS, SIDES, cut_tiles, shape_of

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
    image: Any,
    model: ModelLike | None,
    options: Options,
    mask: object,
    spacing: Sequence[float] | None,
    channel_axis: ChannelAxis,
    output: str | os.PathLike[str] | None,
    *,
    in_micrometres: bool = False,
    redo: bool = False,
) -> TiledSegmentation:
    if mask is not None:
        raise ValueError("a mask cannot be used on an image in tiles")
    if options.method not in (None, "gbp", "regions"):
        raise ValueError(f"the {options.method} method needs the whole image in memory")
    source = _as_source(image, channel_axis, options.workers)
    check_options(options, source.shape)
    options = options._replace(workers=1)
    if spacing is not None:
        source = source._replace(spacing=relative_spacing(spacing, len(source.shape)))
    model = chosen_model(model, source.shape, options)
    check_tiled(model, options)
    if output is not None and "://" in os.fspath(output):
        raise ValueError(f"output must be a path on disk, not {output}")
    target = None if output is None else Output(Path(output))
    normalization, contents = measure(source, model._channels())
    require_fit(
        model, (1,) * len(source.shape) + (normalization.channels,), source.spacing, options
    )
    tiles = cut_tiles(source.shape)

    if target is None:
        store = TileStore.temporary()
        outcome = run_model(model, source, normalization, store, options)
        blocks = np.empty([at + 1 for at in tiles[-1].place], object)
        for tile, table in zip(tiles, outcome.tables, strict=True):
            block = delayed(partial(tile_labels, store, tile, table))
            blocks[tile.place] = da.from_delayed(block, shape_of(tile.core), np.int32)
        return TiledSegmentation(labels=da.block(blocks.tolist()), **_facts(outcome))

    size = None if spacing is None else (tuple(map(float, spacing)), in_micrometres)
    settings = [model._digest(), options, size, SIDES, MARGINS]
    origin = digest(program_digest(), contents, json.dumps(settings))
    with target.alone():
        facts = target.facts() or {}
        is_earlier = facts.get("origin") == origin and not redo
        if not is_earlier:
            store = target.begin(origin, afresh=redo)
            outcome = run_model(model, source, normalization, store, options)
            facts = {"origin": origin, "result": _facts(outcome)}
            by_name = {tile.name: table for tile, table in zip(tiles, outcome.tables, strict=True)}
            target.finish(store, by_name, tiles, size, facts, source.workers)
    labels = da.from_zarr(str(target.path), component="0", name=f"labels-{origin}")
    return TiledSegmentation(labels=labels, _is_earlier=is_earlier, **facts["result"])


def _as_source(image: Any, channel_axis: ChannelAxis, workers: int) -> Source:
    if not hasattr(image, "dtype"):
        raise TypeError(
            f"image must be an array, not {type(image).__name__}; of a Zarr group, pass one array"
        )
    if isinstance(getattr(image, "data", None), da.Array):  # as in xarray
        image = image.data
    if image.dtype.kind not in "biuf":
        raise TypeError(f"image must be an array of real numbers, not an array of {image.dtype}")
    if any(math.isnan(length) for length in image.shape):
        raise ValueError("image has an unknown shape; call compute_chunk_sizes() on it")
    chunk = image.chunksize if isinstance(image, da.Array) else image.chunks
    if math.prod(chunk) * image.dtype.itemsize > _MAX_CHUNK_BYTES:
        raise ValueError(
            f"image has chunks of shape {chunk}, each of which would be loaded whole; "
            f"store it in chunks of under {_MAX_CHUNK_BYTES >> 30} GiB"
        )
    if math.prod(image.shape) > np.iinfo(np.intp).max:
        raise ValueError(f"image is too large even for tiles: its shape is {image.shape}")
    *lengths, channels = channels_last(np.broadcast_to(False, image.shape), channel_axis).shape
    shape, side = tuple(lengths), SIDES[len(lengths)]
    count = math.prod(-(-length // side) for length in shape)
    tile_bytes = math.prod(min(length, side) for length in shape) * channels * image.dtype.itemsize
    if count > _MAX_TILES or tile_bytes > MAX_BYTES:
        raise ValueError(
            f"image is too large even for tiles: its shape {image.shape} makes {count:,} of "
            f"{tile_bytes / 2**20:,.0f} MiB, and the limit is {_MAX_TILES:,} of "
            f"{MAX_BYTES >> 20:,} MiB"
        )
    axes = list(range(len(image.shape)))
    if len(axes) > len(shape) and isinstance(channel_axis, int | np.integer):
        axes.append(axes.pop(channel_axis))
    return Source(image, tuple(axes), shape, workers)


def _facts(outcome: Outcome) -> dict[str, Any]:
    facts = outcome._asdict()
    return {"_count": max(int(table.max()) for table in facts.pop("tables")), **facts}
