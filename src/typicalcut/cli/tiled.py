"""`typicalcut segment` for images that are larger than memory."""

from __future__ import annotations

import argparse
import json
import math
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import typicalcut
from typicalcut._numba.threads import resolve_workers
from typicalcut.cli.naming import (
    GEOJSON_ENDING,
    RECORDS_FOLDER,
    TABLE_ENDING,
    TILED_BOUNDARIES_ENDING,
    TILED_ENDING,
    Source,
    name_results,
    with_ending,
)
from typicalcut.cli.results import Origin, Outcome, Results, name_taken
from typicalcut.core.digests import digest
from typicalcut.core.extras import require
from typicalcut.core.image import Image
from typicalcut.core.lazy import mapped, view
from typicalcut.io.images import is_tiff, is_zarr, read_lossless

if TYPE_CHECKING:
    from typicalcut.tiling.result import TiledSegmentation

_LARGE_MASK = 2**24  # pixels


def is_wanted(path: Path, options: argparse.Namespace) -> bool:
    return is_zarr(path) or (bool(options.tiled or options.scheduler) and is_tiff(path))


def check_options(options: argparse.Namespace) -> None:
    require("large", "dask", "distributed", "zarr")
    for name in ("seeds", "device", "mean_colors", "rois"):
        if (value := getattr(options, name)) is not False and value not in (None, "cpu"):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used on an image in tiles")
    if options.level is not None:
        from typicalcut.tiling.result import check_level

        check_level(options.level)


def open_large_mask(path: Path | None) -> Image | None:
    """A Zarr or a large TIFF, left on disk. None for any other mask, which is read whole."""
    if path is None or not (is_zarr(path) or is_tiff(path)):
        return None
    if is_tiff(path) and math.prod(typicalcut.open_image(path, tiled=True).shape) <= _LARGE_MASK:
        return None
    mask = read_lossless(path, stored_values=True, tiled=True)
    pixels = mapped(_is_lit, mask.pixels, len(mask.shape)) if "C" in mask.axes else mask.pixels
    kept = [axis for axis, length in enumerate(mask.shape) if length > 1]
    return replace(mask, pixels=view(pixels, kept), axes="".join(mask.axes[at] for at in kept))


def _is_lit(pixels: np.ndarray) -> np.ndarray:
    """Transparent pixels are read as black, so an alpha adds nothing."""
    return np.asarray(pixels[..., : 3 if pixels.shape[-1] > 2 else 1].any(axis=-1))


def name_outputs(sources: Sequence[Source], folder: Path) -> list[Path]:
    """For each image, the path to which the endings of its results are added."""
    plain = [
        source._replace(path=source.path.with_name(source.path.name.replace(".ome.", ".")))
        for source in sources
    ]
    return name_results(plain if len(set(plain)) == len(plain) else sources, folder, [])


def cluster(options: argparse.Namespace) -> AbstractContextManager[Any]:
    if not options.scheduler:
        return nullcontext()
    from distributed import Client

    return Client(options.scheduler)


def segment(
    options: argparse.Namespace, arguments: dict[str, Any], source: Source, base: Path
) -> Outcome:
    """`arguments` are those of `typicalcut.segment` that every picture shares."""
    check_options(options)
    from typicalcut.cli.tiled_outputs import update_boundaries
    from typicalcut.tiling.result import TiledSegmentation
    from typicalcut.tiling.storing import Output, facts_of

    labels, boundaries = (with_ending(base, end) for end in (TILED_ENDING, TILED_BOUNDARIES_ENDING))
    for given in filter(None, [*options.inputs, options.mask]):
        for store in (labels, boundaries):
            if given.resolve().is_relative_to(store.resolve()):
                raise ValueError(f"{store} is an input, and would be replaced")
    results = Results(source.path, base, record=labels)
    if labels.exists() and (other := results.other_source()):
        raise FileExistsError(name_taken(labels, other))
    image = typicalcut.open_image(
        source.path, index=source.number, axes=options.axes, spacing=options.spacing, tiled=True
    )
    output = Output(labels, 0.5 if options.level is None else options.level)
    map_output = Output(boundaries) if options.boundaries or facts_of(boundaries) else None
    if options.redo:
        output.outdate()
        if map_output and options.boundaries:
            map_output.outdate()
    workers = resolve_workers(options.workers)
    arguments = {**arguments, "mask": arguments["mask"] and arguments["mask"].pixels}
    result = typicalcut.segment(image, output=output, workers=workers, **arguments)
    assert isinstance(result, TiledSegmentation)

    drew = map_output and update_boundaries(result, map_output, options.boundaries, workers)
    with output.alone():
        tables = _update_tables(result, results, labels, options, workers)
    files = [labels, *([boundaries] if options.boundaries else []), *tables.files]
    return Outcome(files, tables.findings, result._is_earlier and tables.skipped and not drew)


def _update_tables(
    result: TiledSegmentation,
    results: Results,
    labels: Path,
    options: argparse.Namespace,
    workers: int,
) -> Outcome:
    """The table and the outlines are of the labels as they are stored, edits included."""
    from typicalcut.cli.tiled_outputs import findings_of, thumbnail_of, write_tables
    from typicalcut.tiling.storing import chunks_digest
    from typicalcut.tiling.survey import pixels_digest

    # The labels' own origin knows only the channels that were segmented. All are measured.
    others = "" if options.channels is None else pixels_digest(result.image, workers)
    picture = digest(result._origin, others, json.dumps(result.image.channel_names))
    origin = Origin(picture, chunks_digest(labels))
    asked = {TABLE_ENDING: options.csv, GEOJSON_ENDING: options.geojson}
    earlier = None if options.redo else results.current(origin, [])
    at_hand = [path.name for path in earlier.files] if earlier else []
    lacking = [end for end in asked if asked[end] and not any(n.endswith(end) for n in at_hand)]
    if earlier and not lacking:
        return earlier
    # The name is fixed, so that the next run clears up after one that was killed.
    scratch = labels.parent / RECORDS_FOLDER / f"{labels.name}.tables"
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        files = write_tables(result, lacking, scratch, workers)
        thumbnail = thumbnail_of(result, options.channels)
        return results.save(origin, files, findings_of(result), thumbnail)
    finally:
        shutil.rmtree(scratch)
