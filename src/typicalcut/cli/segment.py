"""`typicalcut segment`: segment files and folders."""

from __future__ import annotations

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typicalcut.cli import arguments, console
from typicalcut.core.wording import counted

if TYPE_CHECKING:
    from typicalcut.cli.batch import Batch
    from typicalcut.cli.naming import Source
    from typicalcut.cli.overview import Overview
    from typicalcut.cli.results import Outcome
    from typicalcut.cli.summary import Entry

_METHODS = ("typical", "gbp", "mcmc", "regions", "exact", "normalized", "recursive", "minimum")


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "segment",
        help="segment files and folders",
        description="Write NAME.labels.png and NAME.overlay.png for each picture, and summary.csv "
        "and report.html for a batch. A stack or a calibrated picture has "
        "NAME.labels.tif. Pictures whose results are up to date are skipped.",
        epilog="The exit status is 1 if any picture failed. The others are still segmented.",
    )
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a picture, a Zarr, or a folder to search",
    )
    add("-o", "--output", required=True, type=Path, metavar="FOLDER", help="where results go")
    add("--redo", action="store_true", help="segment even the pictures that are up to date")
    arguments.add_workers(parser)

    add = parser.add_argument_group("segmentation").add_argument
    add(
        "--model",
        metavar="FILE",
        help="a model from `typicalcut learn`, or a built-in one: `objects`, `photo`, "
        "`photo-deep`, `graphic` or `paper`; for a file so named, write `./paper` "
        "(default: the pictures decide)",
    )
    add(
        "--method",
        default="typical",
        choices=_METHODS,
        metavar="NAME",
        help="`typical` (the default); `gbp`, `mcmc`, `regions` or `exact` for the paper's "
        "typical cut with that inference; or `normalized`, `recursive` or `minimum` for the other "
        "cuts, which give two segments by default",
    )
    add(
        "--diameter",
        type=arguments.length,
        metavar="PIXELS",
        help="how wide the objects are, for `objects` or a model taught from it "
        "(default: the model finds it)",
    )
    add(
        "--n-segments",
        type=arguments.pixels,
        metavar="N",
        help="make exactly N segments (default: the picture decides)",
    )
    add(
        "--min-size",
        type=arguments.pixels,
        metavar="PIXELS",
        help="absorb smaller segments (default: scales with the picture)",
    )
    arguments.add_reading(add)
    add(
        "--spacing",
        type=arguments.spacing,
        metavar="Z,Y,X",
        help="the size of a voxel, or Y,X of a pixel, in any unit (default: each file's own)",
    )
    add(
        "--device",
        default="cpu",
        help="`cuda` or `cuda:N` runs the sweeps of `paper` or a single-level model on a GPU, "
        "in 2D (default: cpu)",
    )
    add(
        "--mask",
        type=Path,
        metavar="FILE",
        help="in every picture, give label 0 to the pixels that are black or transparent in FILE",
    )
    add(
        "--seeds",
        type=Path,
        metavar="FILE",
        help="strokes for every picture, as labels with 0 for unmarked; each pixel goes to one",
    )
    add(
        "--level",
        type=arguments.probability,
        metavar="P",
        help="keep the boundaries likelier than P, so higher is coarser (default: 0.5); "
        "with it, `--seeds` only corrects the segments that it touches",
    )

    add = parser.add_argument_group("more results").add_argument
    add("--boundaries", action="store_true", help="draw each pixel's probability of a boundary")
    add("--mean-colors", action="store_true", help="draw each segment in its mean colour")
    add(
        "--csv",
        action="store_true",
        help="measure each segment, in a table per picture and in objects.csv for all",
    )
    add("--rois", action="store_true", help="write outlines for ImageJ and Fiji, as NAME.rois.zip")
    add(
        "--geojson", action="store_true", help="write outlines for QuPath and QGIS, as NAME.geojson"
    )

    add = parser.add_argument_group("images larger than memory").add_argument
    add("--tiled", action="store_true", help="read TIFFs in tiles, as Zarr always is")
    add("--scheduler", metavar="ADDRESS", help="work in tiles on this dask.distributed cluster")
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut.cli import tiled
    from typicalcut.cli.batch import Batch
    from typicalcut.cli.inputs import find_sources
    from typicalcut.cli.overview import Overview
    from typicalcut.cli.segmenter import shared_arguments
    from typicalcut.core.saving import prepare_folder

    sources, problems = find_sources(options.inputs, options.mask, options.seeds)
    for problem in problems:
        console.say(f"error: {problem}")
    if not sources:
        return 1
    in_memory: list[Source] = []
    in_tiles: list[Source] = []
    for source in sources:
        (in_tiles if tiled.is_wanted(source.path, options) else in_memory).append(source)
    if options.tiled or options.scheduler or not in_memory:
        tiled.check_options(options)
    shared = shared_arguments(options, None if in_memory else tiled.open_large_mask(options.mask))
    prepare_folder(options.output)

    overview = Overview(options.output)
    is_batch = len(sources) > 1 or sources[0].path not in options.inputs
    if is_batch:
        overview.clear()
    elif overview.has_table():
        options.csv = True  # so that objects.csv stays complete
    batch: Batch[Outcome] = Batch()
    try:
        if in_memory:
            _segment_in_memory(in_memory, options, shared, batch)
        _segment_in_tiles(in_tiles, options, shared, batch)
    except (KeyboardInterrupt, OSError):
        if is_batch:
            with suppress(OSError):  # The disk may be full.
                _report_batch(batch, sources, options, overview, stopped=True)
        if is_batch or in_tiles:
            console.say("finished work is kept; the same command goes on from here")
        raise

    if is_batch:
        _report_batch(batch, sources, options, overview)
    else:
        _report_one(batch, sources[0], options, overview)
    return 1 if batch.failures or problems else 0


def _segment_in_memory(
    sources: list[Source],
    options: argparse.Namespace,
    shared: dict[str, Any],
    batch: Batch[Outcome],
) -> None:
    from typicalcut.cli.naming import name_results
    from typicalcut.cli.segmenter import Segmenter

    segmenter = Segmenter(options, shared, sources)
    paths = [source.path for source in sources]
    aids = options.mask, options.seeds, options.model
    bases = name_results(sources, options.output, [*paths, *(Path(aid) for aid in aids if aid)])
    jobs = {
        source.name: partial(segmenter, source, base)
        for source, base in zip(sources, bases, strict=True)
    }
    batch.run_side_by_side(jobs, segmenter.threads)
    for path in segmenter.overtaken(batch.outcomes):
        batch.fail(path, f"another run into {options.output} has replaced its results")


def _segment_in_tiles(
    sources: list[Source],
    options: argparse.Namespace,
    shared: dict[str, Any],
    batch: Batch[Outcome],
) -> None:
    from typicalcut.cli import tiled

    bases = tiled.name_outputs(sources, options.output)
    jobs = {
        source.name: partial(tiled.segment, options, shared, source, base)
        for source, base in zip(sources, bases, strict=True)
    }
    with tiled.cluster(options):
        batch.run_in_turn(jobs)


def _report_batch(
    batch: Batch[Outcome],
    sources: list[Source],
    options: argparse.Namespace,
    overview: Overview,
    stopped: bool = False,
) -> None:
    done, failures = batch.outcomes, batch.failures
    n_skipped = sum(outcome.skipped for outcome in done.values())
    total = counted(len(sources), "picture")
    parts = [f"segmented {len(done) - n_skipped:,} of {total} into {options.output}"]
    if n_skipped:
        parts.append(f"skipped {n_skipped:,} already up to date")
    if failures:
        parts.append(f"{len(failures):,} failed")
    if n_left := len(sources) - len(done) - len(failures):
        parts.append(f"{n_left:,} left")
    entries = [_entry(batch, source, options.output) for source in sources]
    written = overview.write(entries, csv=options.csv, stopped=stopped)
    console.report("; ".join(parts), *_closing_lines(batch, written))


def _report_one(
    batch: Batch[Outcome], source: Source, options: argparse.Namespace, overview: Overview
) -> None:
    written = overview.update(_entry(batch, source, options.output), csv=options.csv)
    if outcome := batch.outcomes.get(source.name):
        heading = f"{source.name}: {counted(outcome.findings.segments, 'segment')}"
        if outcome.skipped:
            heading += "; skipped, already up to date"
        files = (f"  {file}" for file in outcome.files)
        console.report(heading, *files, *_closing_lines(batch, written))


def _entry(batch: Batch[Outcome], source: Source, folder: Path) -> Entry:
    from typicalcut.cli.summary import Entry

    name = source.name
    if (outcome := batch.outcomes.get(name)) is None:
        return Entry(str(name), error=batch.failures.get(name, "the run was stopped"))
    files = [file.relative_to(folder).as_posix() for file in outcome.files]
    return Entry(str(name), files, outcome.findings)


def _closing_lines(batch: Batch[Outcome], written: dict[str, Path]) -> list[str]:
    from typicalcut.cli.summary import models_used

    models = models_used(outcome.findings for outcome in batch.outcomes.values())
    return [*([models] if models else []), *(f"{kind}: {path}" for kind, path in written.items())]
