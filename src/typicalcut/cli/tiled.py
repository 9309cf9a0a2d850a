"""`typicalcut segment` for images that are larger than memory."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import typicalcut
from typicalcut.cli.naming import TILED_ENDING, Source, name_results, with_ending
from typicalcut.cli.results import Origin, Outcome, Results, name_taken
from typicalcut.cli.summary import Findings
from typicalcut.core.extras import require
from typicalcut.io.images import is_tiff, is_zarr


def is_wanted(path: Path, options: argparse.Namespace) -> bool:
    return is_zarr(path) or (bool(options.tiled or options.scheduler) and is_tiff(path))


def check_options(options: argparse.Namespace) -> None:
    require("large", "dask", "distributed", "zarr")
    results = "boundaries", "mean_colors", "csv", "rois", "geojson"
    for name in ("mask", "seeds", "level", "device", *results):
        if (value := getattr(options, name)) is not False and value not in (None, "cpu"):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used on an image in tiles")


def name_outputs(sources: Sequence[Source], folder: Path) -> list[Path]:
    """Where each image's labels go."""
    plain = [
        source._replace(path=source.path.with_name(source.path.name.replace(".ome.", ".")))
        for source in sources
    ]
    bases = name_results(plain if len(set(plain)) == len(plain) else sources, folder, [])
    return [with_ending(base, TILED_ENDING) for base in bases]


def cluster(options: argparse.Namespace) -> AbstractContextManager[Any]:
    if not options.scheduler:
        return nullcontext()
    from distributed import Client

    return Client(options.scheduler)


def segment(
    options: argparse.Namespace, arguments: dict[str, Any], source: Source, output: Path
) -> Outcome:
    """`arguments` are those of `typicalcut.segment` that every picture shares."""
    check_options(options)
    from typicalcut.tiling.result import TiledSegmentation
    from typicalcut.tiling.storing import Output

    if any(other.resolve().is_relative_to(output.resolve()) for other in options.inputs):
        raise ValueError(f"{output} is an input, and would be replaced")
    # The store keeps its own origin, so the record only says whose labels these are.
    results = Results(source.path, output)
    if output.exists() and (other := results.other_source()):
        raise FileExistsError(name_taken(output, other))
    image = typicalcut.open_image(
        source.path, index=source.number, axes=options.axes, spacing=options.spacing, tiled=True
    )
    if options.redo:
        Output(output).outdate()
    result = typicalcut.segment(image, output=output, workers=options.workers, **arguments)
    assert isinstance(result, TiledSegmentation)
    findings = Findings.of(result.n_segments, None)
    results.save(Origin("", ""), {}, findings)
    return Outcome([output], findings, skipped=result._is_earlier)
