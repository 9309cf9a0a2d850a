"""`typicalcut segment` for images that are larger than memory."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from typicalcut.cli import console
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
    from typicalcut.workflows.model import Request
    from typicalcut.workflows.tiled.segment import segment_in_tiles

    for name in ("mask", "seeds", "level", "device", "boundaries", "mean_colors", "csv"):
        if (value := getattr(options, name)) is not False and value not in (None, "cpu"):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used on an image in tiles")
    paths = list(dict.fromkeys(options.inputs))
    rasters = [open_lazy(path) for path in paths]
    sources = [Source(path.with_name(path.name.replace(".ome.", "."))) for path in paths]
    if len(set(sources)) < len(paths):
        sources = [Source(path) for path in paths]
    method = None if options.method == "typical" else options.method
    workers = resolve_workers(options.workers)
    request = Request(None, method, options.n_segments, options.min_size, workers)
    bases = name_results(sources, options.output, paths)
    with ExitStack() as stack:
        if options.scheduler:
            from distributed import Client

            stack.enter_context(Client(options.scheduler))
        for path, (pixels, channel_axis, stated), base in zip(paths, rasters, bases, strict=True):
            output = with_ending(base, _ENDING)
            if any(other.resolve().is_relative_to(output.resolve()) for other in paths):
                raise ValueError(f"{output} is an input, and would be replaced")
            spacing = options.spacing or (stated.sizes if stated else None)
            result = segment_in_tiles(
                pixels,
                options.model,
                request,
                None,
                spacing,
                channel_axis,
                output,
                in_micrometres=bool(stated and stated.in_micrometres and not options.spacing),
                redo=options.redo,
            )
            console.report(f"{path}: {console.count(result.n_segments, 'segment')}\n  {output}")
    return 0
