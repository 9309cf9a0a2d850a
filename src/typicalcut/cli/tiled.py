"""`typicalcut segment` for images that are larger than memory."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from typicalcut.cli import console
from typicalcut.cli.batch import report_failure
from typicalcut.cli.naming import Source, name_results, with_ending
from typicalcut.foundations.extras import require

_ENDING = ".labels.ome.zarr"


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_wanted(options: argparse.Namespace) -> bool:
    return bool(options.tiled or options.scheduler or any(map(is_zarr, options.inputs)))


def run(options: argparse.Namespace) -> int:
    require("large", "dask", "distributed", "zarr")
    from typicalcut.foundations.files.lazy import open_lazy
    from typicalcut.foundations.parallel import resolve_workers
    from typicalcut.workflows.models.loading import as_model
    from typicalcut.workflows.models.model import Request
    from typicalcut.workflows.tiled.segment import segment_in_tiles

    for name in ("mask", "seeds", "level", "device", "boundaries", "mean_colors", "csv"):
        if (value := getattr(options, name)) is not False and value not in (None, "cpu"):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used on an image in tiles")
    paths = list(dict.fromkeys(options.inputs))
    model = None if options.model is None else as_model(options.model)
    sources = [Source(path.with_name(path.name.replace(".ome.", "."))) for path in paths]
    if len(set(sources)) < len(paths):
        sources = [Source(path) for path in paths]
    method = None if options.method == "typical" else options.method
    workers = resolve_workers(options.workers)
    request = Request(None, method, options.n_segments, options.min_size, workers)
    bases = name_results(sources, options.output, paths)

    def segment(path: Path, output: Path) -> None:
        if path.is_dir() and not is_zarr(path):
            raise ValueError("folders are not searched for images in tiles; name each image")
        if any(other.resolve().is_relative_to(output.resolve()) for other in paths):
            raise ValueError(f"{output} is an input, and would be replaced")
        pixels, channel_axis, stated = open_lazy(path)
        result = segment_in_tiles(
            pixels,
            model,
            request,
            None,
            options.spacing or (stated.sizes if stated else None),
            channel_axis,
            output,
            in_micrometres=bool(stated and stated.in_micrometres and not options.spacing),
            redo=options.redo,
        )
        console.report(f"{path}: {console.count(result.n_segments, 'segment')}\n  {output}")

    status = 0
    with ExitStack() as stack:
        if options.scheduler:
            from distributed import Client

            stack.enter_context(Client(options.scheduler))
        for path, base in zip(paths, bases, strict=True):
            try:
                segment(path, with_ending(base, _ENDING))
            except Exception as error:  # A damaged chunk raises whatever its decoder likes.
                report_failure(path, console.describe(error))
                status = 1
    return status
