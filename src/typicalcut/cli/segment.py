"""`typicalcut segment`: segment files and folders."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typicalcut.cli import arguments, console

if TYPE_CHECKING:
    from typicalcut.cli.segmenter import Outcome

_METHODS = ("typical", "gbp", "mcmc", "regions", "exact", "normalized", "recursive", "minimum")


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "segment",
        help="segment files and folders",
        description="Write NAME.labels.png and NAME.overlay.png for each picture, and summary.csv "
        "for a batch. Pictures whose results are up to date are skipped.",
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
        help="a model from `typicalcut learn`, or a built-in one: `photo` (the default in 2D), "
        "`photo-deep` or `paper` (the default for volumes); for a file so named, write `./paper`",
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
        "--n-segments",
        type=arguments.positive,
        metavar="N",
        help="make exactly N segments (default: the picture decides)",
    )
    add(
        "--min-size",
        type=arguments.positive,
        metavar="PIXELS",
        help="absorb smaller segments (default: scales with the picture)",
    )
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
    add("--csv", action="store_true", help="write a table with a row per segment")

    add = parser.add_argument_group("images larger than memory").add_argument
    add("--tiled", action="store_true", help="read TIFFs in tiles, as Zarr always is")
    add("--scheduler", metavar="ADDRESS", help="work in tiles on this dask.distributed cluster")
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut.cli import tiled
    from typicalcut.cli.batch import run_batch
    from typicalcut.cli.inputs import find_sources
    from typicalcut.cli.naming import name_results, with_ending
    from typicalcut.cli.segmenter import Segmenter, shared_arguments
    from typicalcut.cli.summary import claim_summary, write_summary
    from typicalcut.foundations.saving import prepare_folder

    if tiled.is_wanted(options):
        return tiled.run(options)
    sources, problems = find_sources(options.inputs, options.mask, options.seeds)
    for problem in problems:
        console.say(f"error: {problem}")
    if not sources:
        return 1
    shared = shared_arguments(options)
    prepare_folder(options.output)
    segmenter = Segmenter(options, shared, len(sources))

    paths = [source.path for source in sources]
    aids = options.mask, options.seeds, options.model
    protected = [*paths, *(Path(path) for path in aids if path)]
    bases = name_results(sources, options.output, protected)
    jobs = [(path, partial(segmenter, path, base)) for path, base in zip(paths, bases, strict=True)]
    is_batch = len(paths) > 1 or paths[0] not in options.inputs
    summary = claim_summary(options.output) if is_batch else None
    try:
        outcomes, failures = run_batch(jobs, segmenter.threads)
    except KeyboardInterrupt:
        if is_batch:
            console.say("finished results are kept; the same command goes on from here")
        raise

    if summary:
        rows = ((o.path, with_ending(o.base, o.endings[0]), o.findings) for o in outcomes)
        write_summary(summary, rows, failures)
        _report_batch(outcomes, len(failures), options.output)
        console.report(f"summary: {summary}")
    elif outcomes:
        _report_one(outcomes[0])
    return 1 if failures or problems else 0


def _report_batch(outcomes: list[Outcome], n_failed: int, folder: Path) -> None:
    n_skipped = sum(outcome.skipped for outcome in outcomes)
    total = console.count(len(outcomes) + n_failed, "picture")
    parts = [f"segmented {len(outcomes) - n_skipped:,} of {total} into {folder}"]
    if n_skipped:
        parts.append(f"skipped {n_skipped:,} already up to date")
    if n_failed:
        parts.append(f"{n_failed:,} failed")
    console.report("; ".join(parts))


def _report_one(outcome: Outcome) -> None:
    heading = f"{outcome.path}: {console.count(outcome.findings.segments, 'segment')}"
    if outcome.skipped:
        heading += "; skipped, already up to date"
    console.report("\n  ".join([heading, *(f"{outcome.base}{end}" for end in outcome.endings)]))
