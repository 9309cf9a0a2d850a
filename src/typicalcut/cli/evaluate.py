"""`typicalcut evaluate`: score results against the truth."""

from __future__ import annotations

import argparse
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typicalcut.cli import arguments, console
from typicalcut.core.wording import counted

if TYPE_CHECKING:
    from typicalcut.core.image import Image
    from typicalcut.core.result import Segmentation
    from typicalcut.metrics.evaluation import Evaluation
    from typicalcut.metrics.scores import Tally

_LEVELS = tuple(tenths / 10 for tenths in range(1, 10))


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "evaluate",
        help="score results against the truth",
        description="Print covering, PRI, VI, instance F1 and boundary F. Files pair by name.",
        epilog="If any file fails, no scores are printed and the exit status is 1.",
    )
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a label file, or a folder of them")
    add("truth", type=Path, metavar="TRUTH", help="the true labels: a file or a folder")
    arguments.add_pairing(add)
    add("--background", type=int, metavar="LABEL", help='the label that means "no object"')
    add("--ignore", type=int, metavar="LABEL", help='the true label that means "not labelled"')
    add(
        "--tolerance",
        type=float,
        metavar="PIXELS",
        help="how far apart boundaries may be (default: 0.75%% of the diagonal)",
    )
    add("--no-boundaries", action="store_true", help="skip the boundary scores, the slowest")
    add("--csv", type=Path, metavar="FILE.csv", help="write a row for each picture and level")
    arguments.add_workers(parser)

    add = parser.add_argument_group("scoring across levels").add_argument
    add("--segment", action="store_true", help="RESULTS holds pictures: segment them first")
    add("--model", metavar="FILE", help="segment with this model; implies `--segment`")
    add(
        "--levels",
        type=arguments.levels,
        metavar="A,B,...",
        help="where to cut (default: 0.1 to 0.9)",
    )
    add("--spacing", type=arguments.spacing, metavar="Z,Y,X", help="as for `typicalcut segment`")
    arguments.add_reading(add)
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut.cli.batch import Batch
    from typicalcut.cli.cells import prepare_csv
    from typicalcut.cli.pairing import pair_files
    from typicalcut.core.saving import write_whole

    options.segment = options.segment or options.model is not None
    if not options.segment and (
        options.levels or options.spacing or options.axes or options.channels
    ):
        raise ValueError(
            "--levels, --spacing, --axes and --channels need --segment, "
            "and pictures in place of results"
        )
    pairs = pair_files(
        options.results, options.truth, results=not options.segment, pattern=options.pair
    )
    if options.csv:
        prepare_csv(options.csv, "--csv")
    judge = _Judge(options, len(pairs))
    jobs = {path: partial(judge, path, partners) for path, partners in pairs}
    batch: Batch[list[Tally]] = Batch()
    batch.run_side_by_side(jobs, judge.threads)
    images = list(batch.outcomes.values())
    if failures := batch.failures:
        # Scores of the rest would pass for the whole set's.
        if len(jobs) > 1:
            console.say(f"no scores, because {len(failures):,} of {len(jobs):,} files failed")
        return 1

    names = [str(path) for path, _ in pairs]
    evaluation = judge.scorer.pool(dict(zip(names, images, strict=True)))
    heading = counted(len(images), "picture")
    if len(evaluation.levels) > 1:
        heading += f" at {len(evaluation.levels)} levels"
    console.report(heading, *str(evaluation).splitlines())
    if options.csv:
        top = options.results if options.results.is_dir() else options.results.parent
        names = [path.relative_to(top).as_posix() for path, _ in pairs]
        write_whole(options.csv, _encode_csv(names, evaluation))
    return 0


class _Judge:
    """Takes one pair from its paths to its counts. Several threads call it at once."""

    def __init__(self, options: argparse.Namespace, n_files: int) -> None:
        from typicalcut._numba.threads import resolve_workers
        from typicalcut.metrics.scoring import Scorer

        self.scorer = Scorer(
            options.background,
            options.ignore,
            options.tolerance,
            boundaries=not options.no_boundaries,
            levels=(options.levels or _LEVELS) if options.segment else None,
        )
        self._workers = resolve_workers(options.workers)
        self._turn = threading.Lock()
        self._axes, self._spacing = options.axes, options.spacing
        self._segment = _segmenter(options) if options.segment else None
        self.threads = min(self._workers, n_files)

    def __call__(self, path: Path, partners: list[Path]) -> list[Tally]:
        from typicalcut.cli.pairing import read_partners
        from typicalcut.io.images import open_image

        workers = self._workers // self.threads
        if self._segment is None:
            cuts = _read_result(path, partners[0])
            truth = read_partners(partners, path, cuts[0])
            return self.scorer.tally([cut.pixels for cut in cuts], truth, workers)
        # Pictures take turns with every worker, so memory does not grow with the cores.
        with self._turn:
            image = open_image(path, axes=self._axes, spacing=self._spacing, tiled=False)
            truth = read_partners(partners, path, image)
            result = self._segment(image)
        return self.scorer.tally(result, truth, workers)


def _segmenter(options: argparse.Namespace) -> Callable[..., Segmentation]:
    from typicalcut import segment
    from typicalcut.models.loading import as_model

    model = None if options.model is None else as_model(options.model)
    return partial(segment, model=model, channels=options.channels, workers=options.workers)


def _read_result(path: Path, truth: Path) -> list[Image]:
    from typicalcut.io.labels import has_outlines, open_labellings, read_labels

    if has_outlines(path) and not has_outlines(truth):  # They lie where the truth does.
        like = replace(open_labellings(truth)[0], path=path)
        return [replace(like, pixels=read_labels(path, image=like))]
    hint = "to segment pictures and score them, add --segment"
    try:
        cuts = open_labellings(path)
    except ValueError as error:
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise ValueError(f"{error}; or, {hint}") from None
        raise
    labels = cuts[0].pixels
    if (labels[..., 1:] != labels[..., :-1]).sum() > labels.size / 2:
        console.say(f"{path} looks like a picture, not like labels; {hint}")
    return cuts


def _encode_csv(names: list[str], evaluation: Evaluation) -> bytes:
    from typicalcut.cli.cells import encode_rows, text_cell

    rows: list[list[object]] = [["file", "level", *evaluation.best_common.as_dict()]]
    for name, image in zip(names, evaluation.by_image, strict=True):
        for level, scores in zip(evaluation.levels, image, strict=True):
            figures = (f"{score:.6f}" for score in scores.as_dict().values())
            rows.append([text_cell(name), level, *figures])
    return encode_rows(rows)
