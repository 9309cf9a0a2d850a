"""`typicalcut segment`: segment files and folders."""

from __future__ import annotations

import argparse
import math
import threading
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from typicalcut.cli import arguments, console

# Larger pictures take turns and use every worker, so memory does not grow with the cores.
_MAX_PIXELS_SIDE_BY_SIDE = 4_000_000
_METHODS = ("typical", "gbp", "mcmc", "exact", "normalized", "recursive", "minimum")


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "segment",
        help="segment files and folders",
        description="Write NAME.labels.png and NAME.overlay.png for each picture.",
        epilog="The exit status is 1 if any picture failed. The others are still segmented.",
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, or a folder to search")
    add("-o", "--output", required=True, type=Path, metavar="FOLDER", help="where results go")
    add(
        "--workers",
        type=arguments.positive,
        metavar="N",
        help="threads to use (default: one per core)",
    )

    add = parser.add_argument_group("segmentation").add_argument
    add("--model", metavar="FILE", help="a model from `typicalcut learn`, or the name `paper`")
    add("--method", default="typical", choices=_METHODS, help="which cut (default: typical)")
    add("--n-segments", type=arguments.positive, metavar="N", help="make exactly N segments")
    add("--min-size", type=arguments.positive, metavar="PIXELS", help="absorb smaller segments")
    add("--spacing", type=arguments.spacing, metavar="Z,Y,X", help="the size of a voxel or pixel")
    add("--mask", type=Path, metavar="FILE", help="leave out the pixels that are black in FILE")

    add = parser.add_argument_group("more results").add_argument
    add("--boundaries", action="store_true", help="the probability of a boundary at each pixel")
    add("--mean-colors", action="store_true", help="each segment filled with its mean colour")
    add("--csv", action="store_true", help="a table with a row per segment")
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut.cli.batch import run_batch
    from typicalcut.cli.inputs import find_sources
    from typicalcut.cli.naming import name_results
    from typicalcut.cli.outputs import prepare_folder

    sources, problems = find_sources(options.inputs, options.mask)
    for problem in problems:
        console.say(f"error: {problem}")
    if not sources:
        return 1
    segmenter = _Segmenter(options, len(sources))
    prepare_folder(options.output)

    paths = [source.path for source in sources]
    protected = [*paths, *(Path(path) for path in (options.mask, options.model) if path)]
    bases = name_results(sources, options.output, protected)
    jobs = [(path, partial(segmenter, path, base)) for path, base in zip(paths, bases, strict=True)]
    summaries, failures = run_batch(jobs, segmenter.threads)

    if len(jobs) > 1:
        done = f"segmented {len(summaries):,} of {len(jobs):,} pictures into {options.output}"
        console.report(f"{done}; {failures:,} failed" if failures else done)
    elif summaries:
        console.report(summaries[0])
    return 1 if failures or problems else 0


def _segment_arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Turn options into the arguments of `segment` that every picture shares."""
    from typicalcut.foundations.files.labels import read_mask
    from typicalcut.workflows.loading import as_model

    return {
        "model": None if options.model is None else as_model(options.model),
        "method": options.method,
        "spacing": options.spacing,
        "n_segments": options.n_segments,
        "min_size": options.min_size,
        "mask": read_mask(options.mask) if options.mask else None,
    }


class _Segmenter:
    """Takes one file from its path to its results. Several threads call it at once."""

    def __init__(self, options: argparse.Namespace, n_files: int) -> None:
        from typicalcut import segment
        from typicalcut.foundations.parallel import resolve_workers

        self._options = options
        self._segment = segment
        self._arguments = _segment_arguments(options)
        self._workers = resolve_workers(options.workers)
        self._turn = threading.Lock()
        self.threads = min(self._workers, n_files)

    def __call__(self, path: Path, base: Path) -> str:
        from typicalcut.cli.outputs import write_results
        from typicalcut.foundations.files.images import read_raster

        image, channel_axis, _ = read_raster(path)
        is_large = math.prod(image.shape[:channel_axis]) > _MAX_PIXELS_SIDE_BY_SIDE
        workers = self._workers if is_large else self._workers // self.threads
        with self._turn if is_large else nullcontext():
            result = self._segment(
                image, channel_axis=channel_axis, workers=workers, **self._arguments
            )
        if not result.converged:
            console.say(f"{path}: not converged after {result.iterations:,} iterations")

        written = write_results(
            base,
            image,
            result.labels,
            boundaries=result.boundaries if self._options.boundaries else None,
            mean_colors=self._options.mean_colors,
            csv=self._options.csv,
        )
        heading = f"{path}: {console.count(result.n_segments, 'segment')}"
        return "\n  ".join([heading, *map(str, written)])
