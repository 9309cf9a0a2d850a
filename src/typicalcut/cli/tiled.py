"""`typicalcut segment` for images that are larger than memory."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from typicalcut._numba.threads import resolve_workers
from typicalcut.cli.inputs import is_zarr
from typicalcut.cli.naming import TILED_ENDING, Source, name_results, with_ending
from typicalcut.cli.results import Origin, Outcome, Results, name_taken
from typicalcut.cli.summary import Findings
from typicalcut.core.extras import require
from typicalcut.io.images import is_tiff
from typicalcut.models.model import Model, Options


def is_wanted(path: Path, options: argparse.Namespace) -> bool:
    return is_zarr(path) or (bool(options.tiled or options.scheduler) and is_tiff(path))


def check_options(options: argparse.Namespace) -> None:
    require("large", "dask", "distributed", "zarr")
    for name in ("mask", "seeds", "level", "device", "boundaries", "mean_colors", "csv"):
        if (value := getattr(options, name)) is not False and value not in (None, "cpu"):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used on an image in tiles")


def name_outputs(sources: Sequence[Source], folder: Path) -> dict[Path, Path]:
    """Where each image's labels go."""
    plain = [
        Source(path.with_name(path.name.replace(".ome.", ".")), subfolder)
        for path, subfolder in sources
    ]
    bases = name_results(plain if len(set(plain)) == len(plain) else sources, folder, [])
    return {
        source.path: with_ending(base, TILED_ENDING)
        for source, base in zip(sources, bases, strict=True)
    }


def cluster(options: argparse.Namespace) -> AbstractContextManager[Any]:
    if not options.scheduler:
        return nullcontext()
    from distributed import Client

    return Client(options.scheduler)


def segment(options: argparse.Namespace, model: Model | None, path: Path, output: Path) -> Outcome:
    check_options(options)
    from typicalcut.io.lazy import open_lazy
    from typicalcut.tiling.segment import segment_in_tiles

    if any(other.resolve().is_relative_to(output.resolve()) for other in options.inputs):
        raise ValueError(f"{output} is an input, and would be replaced")
    # The store keeps its own origin, so the record only says whose labels these are.
    results = Results(path, output)
    if output.exists() and (other := results.other_source()):
        raise FileExistsError(name_taken(output, other))
    pixels, channel_axis, stated = open_lazy(path)
    method = None if options.method == "typical" else options.method
    workers = resolve_workers(options.workers)
    result = segment_in_tiles(
        pixels,
        model,
        Options(method, options.n_segments, options.min_size, workers),
        None,
        options.spacing or stated.get("spacing"),
        channel_axis,
        output,
        in_micrometres=bool(stated.get("unit") and not options.spacing),
        redo=options.redo,
    )
    findings = Findings.of(result.n_segments, None)
    results.save(Origin("", ""), {}, findings)
    return Outcome([output], findings, skipped=result._is_earlier)
