"""`segment` for an image that is never all in memory."""

from __future__ import annotations

import json
import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.array as da

from typicalcut.core.checks import relative_spacing
from typicalcut.core.digests import digest, program_digest
from typicalcut.core.image import Channels, Image, channel_numbers, frames_of, to_caller
from typicalcut.core.pixels import widened
from typicalcut.io.raster import MAX_BYTES
from typicalcut.models.blocks import Options
from typicalcut.models.model import Model
from typicalcut.tiling.blocks import InTiles
from typicalcut.tiling.hierarchy import StoredHierarchy, save_hierarchy
from typicalcut.tiling.pyramids import write_pyramid
from typicalcut.tiling.result import TiledSegmentation, as_dask
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.storing import HIERARCHY, Output, chunks_digest
from typicalcut.tiling.tiles import SIDES

_MAX_CHUNK_BYTES = 2**30
_MAX_TILES = 2**20


def segment_in_tiles(
    image: Image,
    channels: Channels | None,
    model: Model,
    options: Options,
    output: str | os.PathLike[str] | None,
) -> TiledSegmentation:
    if options.method not in (None, "gbp", "regions"):
        raise ValueError(f"the {options.method} method needs the whole image in memory")
    shape = image.shape[image.axes.count("T") :]
    _check_size(image, shape)
    workers, options = options.workers, options._replace(workers=1)
    if output is not None and "://" in os.fspath(output):
        raise ValueError(f"output must be a path on disk, not {output}")
    target = output if output is None or isinstance(output, Output) else Output(Path(output))
    wanted = model._channels()
    sources = [_source(frame, channels, wanted, workers) for frame in frames_of(image)]
    images = [InTiles(source, wanted) for source in sources]
    model = model._for(images, options)
    for frame in images:  # The wrong model is refused before any unfinished work is discarded.
        model._check(frame, options)

    if target is None:
        store = TileStore.temporary()
        fields = _run_frames(model, images, options, store, store.folder / HIERARCHY, workers)
        hierarchy = StoredHierarchy(store.folder / HIERARCHY, store)
        segments = hierarchy.segments(options.n_segments, 0.5)
        labels = as_dask(image, hierarchy.labels(segments))
    else:
        place = [image.axes, image.spacing, image.unit, image.origin, image.transform, image.crs]
        settings = json.dumps([model._digest(), options, place, SIDES])
        origin = digest(program_digest(), *(frame.digest for frame in images), settings)
        with target.alone():
            fields, hierarchy = _update(target, origin, image, model, images, options, workers)
        segments = hierarchy.segments(options.n_segments, target.level)
        name = f"labels-{origin}-{target.level}"
        labels = to_caller(image, da.from_zarr(str(target.path), component="0", name=name))
    return TiledSegmentation(
        labels=labels,
        image=image,
        model=model._name,
        _hierarchy=hierarchy,
        _segments=segments,
        **fields,
    )


def _update(
    target: Output,
    origin: str,
    image: Image,
    model: Model,
    images: Sequence[InTiles],
    options: Options,
    workers: int,
) -> tuple[dict[str, Any], StoredHierarchy]:
    """Do what the output lacks: everything, only the cut at another level, or nothing."""
    # With the origin in its name, an earlier result cannot mistake a later hierarchy for its own.
    facts, kept = target.facts() or {}, target.path / f"{HIERARCHY}-{origin}"
    is_known = facts.get("origin") == origin and facts.get(HIERARCHY) == chunks_digest(kept)
    is_earlier = is_known and facts.get("level") == target.level
    if not is_earlier:
        store = target.begin(origin)
        folder = store.folder / "labels"
        shutil.rmtree(folder, ignore_errors=True)
        made = folder / kept.name
        if is_known:
            shutil.copytree(kept, made)
        else:
            fields = _run_frames(model, images, options, store, made, workers)
            facts = {"origin": origin, "result": fields, HIERARCHY: chunks_digest(made)}
        hierarchy = StoredHierarchy(made)
        labels = hierarchy.labels(hierarchy.segments(options.n_segments, target.level))
        write_pyramid(folder, "labels", labels, image, workers)
        target.finish(folder, facts | {"level": target.level})
    return facts["result"] | {"_origin": origin, "_is_earlier": is_earlier}, StoredHierarchy(kept)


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
    folder: Path,
    workers: int,
) -> dict[str, Any]:
    """Save the hierarchy of every frame in `folder`, and return the fields of the result."""
    frames = []
    for number, image in enumerate(images):
        image.store = store.of_frame(number)
        frames.append((image.store, model._run(image, options)))
    save_hierarchy(folder, images[0].shape, frames, workers)
    outcomes = [outcome for _, outcome in frames]
    return {
        "method": outcomes[0].method,
        "iterations": max(outcome.iterations for outcome in outcomes),
        "converged": all(outcome.converged for outcome in outcomes),
        "temperature": outcomes[0].temperature if len(outcomes) == 1 else None,
    }
