"""`typicalcut learn`: learn a model from labelled pictures."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from typicalcut.cli import arguments, console

if TYPE_CHECKING:
    from typicalcut.workflows.examples import Example
    from typicalcut.workflows.model import Model

_BASES = ("color", "channels", "saturated", "chromaticity", "log-brightness", "shading", "context")


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "learn",
        help="learn a model from labelled pictures",
        description="Learn a model for `typicalcut segment --model`. Files pair by name.",
    )
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES", help="a picture, or a folder of them")
    add("labels", type=Path, metavar="LABELS", help="their labels: a file or a folder")
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="the model, as JSON")
    add("--basis", type=_basis, metavar="NAME,...", help=f"any of: {', '.join(_BASES)}")
    add("--ignore", type=int, metavar="LABEL", help='the label that means "not labelled"')
    add("--spacing", type=arguments.spacing, metavar="Z,Y,X", help="the size of a voxel or pixel")
    add(
        "--workers",
        type=arguments.positive,
        metavar="N",
        help="threads to use (default: one per core)",
    )
    return parser


def _basis(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in _BASES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(_BASES)}")
    return names


def run(options: argparse.Namespace) -> int:
    from typicalcut.cli.pairing import pair_files
    from typicalcut.foundations.parallel import resolve_workers
    from typicalcut.workflows.learn import learn_from

    pairs = pair_files(options.images, options.labels)
    _prepare_output(options.output, [path for image, labels in pairs for path in (image, *labels)])
    examples = _read_examples(pairs, options.ignore)
    workers = resolve_workers(options.workers)
    model = learn_from(examples, options.basis, options.spacing, sys.stderr.isatty(), workers)
    model.save(options.output)
    console.report(f"learned from {console.count(len(examples), 'picture')}: {options.output}")
    _report(model)
    return 0


def _prepare_output(output: Path, inputs: list[Path]) -> None:
    """Fail now rather than after the work."""
    from typicalcut.cli.naming import file_identity
    from typicalcut.cli.outputs import prepare_folder
    from typicalcut.foundations.files.labels import LABEL_SUFFIXES

    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file, such as {output / 'model.json'}")
    if file_identity(output) in {file_identity(path) for path in inputs} - {None}:
        raise ValueError(f"{output} is one of the inputs; choose another name for the model")
    if output.suffix.lower() in LABEL_SUFFIXES:
        raise ValueError(f"{output} is a name for a picture, but a model is JSON")
    prepare_folder(output.parent)


def _read_examples(pairs: list[tuple[Path, list[Path]]], ignore: int | None) -> list[Example]:
    from typicalcut.cli.pairing import read_partners
    from typicalcut.foundations.files.images import read_raster
    from typicalcut.workflows.examples import as_example

    examples: list[Example] = []
    with console.progress(len(pairs)) as advance:
        for path, partners in pairs:
            image, channel_axis, _ = read_raster(path)
            people = read_partners(partners, path, image.shape[:channel_axis])
            try:
                examples.append(as_example(image, people, ignore, channel_axis, *examples[:1]))
            except (TypeError, ValueError) as error:
                raise ValueError(f"{path}: {error}") from None
            advance()
    return examples


def _report(model: Model) -> None:
    from typicalcut.workflows.single_level import SingleLevelModel

    if not isinstance(model, SingleLevelModel):
        return
    steps = console.count(model.iterations, "iteration")
    if model.converged:
        console.report(f"  converged after {steps}")
    else:
        console.say(f"not converged after {steps}; the model holds the last of them")
    console.report(f"  covering on these pictures: {model.training_covering:.3f}")
    width = max(map(len, model.alpha))
    for name, weight in model.alpha.items():
        console.report(f"  {name:{width}} {weight:+9.3f}")
