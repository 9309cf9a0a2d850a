"""`typicalcut measure`: one table of the objects in any labels."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from typicalcut.cli import arguments, console
from typicalcut.core.wording import counted


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "measure",
        help="measure the objects of any labels",
        description="Make a CSV table with the size, place, shape and brightness of every object. "
        "Files pair by name.",
        epilog="If any file fails, there is no table and the exit status is 1.",
    )
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES", help="a picture, or a folder of them")
    add("labels", type=Path, metavar="LABELS", help="its labels, or a folder of labels or results")
    arguments.add_pairing(add)
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE.csv",
        help="where the table goes (default: standard output)",
    )
    arguments.add_axes(add)
    add(
        "--spacing",
        type=arguments.spacing,
        metavar="Z,Y,X",
        help="the size of a voxel, or Y,X of a pixel, in micrometres, or in metres on a map "
        "(default: each file's own)",
    )
    arguments.add_workers(parser)
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut._numba.threads import resolve_workers
    from typicalcut.cli import cells
    from typicalcut.cli.batch import Batch
    from typicalcut.cli.pairing import pair_files
    from typicalcut.core.saving import write_whole

    pairs = pair_files(options.images, options.labels, pattern=options.pair)
    if options.output:
        cells.prepare_csv(options.output, "-o")
    workers = resolve_workers(options.workers)
    threads = min(workers, len(pairs))
    # The columns are known only when every picture is done, so the rows wait on disk.
    with tempfile.TemporaryDirectory() as scratch:
        tables = {path: Path(scratch, f"{number}.csv") for number, (path, _) in enumerate(pairs)}
        jobs = {
            path: partial(_measure, path, partners, tables[path], options, workers // threads)
            for path, partners in pairs
        }
        batch: Batch[int] = Batch()
        batch.run_side_by_side(jobs, threads)
        if failures := batch.failures:
            # The objects of the rest would pass for all.
            if len(jobs) > 1:
                console.say(f"no table, because {len(failures):,} of {len(jobs):,} files failed")
            return 1
        rows = cells.joined([(str(path), table) for path, table in tables.items()])
        if not options.output:
            console.pour(rows)
            return 0
        write_whole(options.output, rows)
    objects = counted(sum(batch.outcomes.values()), "object")
    console.report(f"{objects} in {counted(len(pairs), 'picture')}: {options.output}")
    return 0


def _measure(
    path: Path, partners: list[Path], table: Path, options: argparse.Namespace, workers: int
) -> int:
    """Write one picture's `table`, and return its number of objects."""
    from typicalcut import measure, open_image
    from typicalcut.cli.pairing import read_partners
    from typicalcut.io.images import is_zarr
    from typicalcut.measuring.tables import encode_table

    in_tiles = is_zarr(partners[0])
    tiled = None if in_tiles else False
    image = open_image(path, axes=options.axes, spacing=options.spacing, tiled=tiled)
    labellings: Sequence[Any] = partners if in_tiles else read_partners(partners, path, image)
    labels, *others = labellings
    if others:
        files = ", ".join(map(str, partners))
        raise ValueError(f"it has {1 + len(others)} labellings, where one is needed: {files}")
    # Opening has put the spacing in the image's order of axes.
    columns = measure(labels, image, spacing=options.spacing and image.spacing, workers=workers)
    table.write_bytes(encode_table(columns))
    return len(columns["label"])
