"""`typicalcut learn`: learn a model from labelled pictures."""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typicalcut.cli import arguments, console
from typicalcut.core.wording import counted

if TYPE_CHECKING:
    from typicalcut.models.model import Model
    from typicalcut.models.single_level import SingleLevelModel

_BASES = ("color", "channels", "saturated", "chromaticity", "log-brightness", "shading", "context")
_SCORE_NAMES = {
    "instance_f1": "instance F1 {:.3f} (1 means that every object is found, and no other)",
    "covering": "covering {:.3f} (1 is perfect)",
    "vi": "variation of information {:.3f} (0 is perfect)",
}
_MODEL_BYTES = 2**21  # what the built-in ones take


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "learn",
        help="learn a model from labelled pictures",
        description="Learn a model from pictures and their labels. Files pair by name.",
    )
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES", help="a picture, or a folder of them")
    add(
        "labels",
        type=Path,
        metavar="LABELS",
        help="their label files, outlines, or folders of masks",
    )
    arguments.add_pairing(add)
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="the model, as JSON")
    add(
        "--labelled",
        choices=("all", "some", "strokes"),
        help="`some` if only some objects are outlined, or `strokes` if the labels are dabs in "
        "objects and on the background; 0 is then not labelled (default: all, which is checked)",
    )
    add(
        "--background",
        type=_background,
        default="auto",
        metavar="LABEL",
        help='the label that means "no object", or none (default: 0, if it surrounds the others)',
    )
    add("--ignore", type=int, metavar="LABEL", help='the label that means "not labelled"')
    add(
        "--photos",
        action="store_true",
        help="the pictures are photographs; needs many, and takes minutes",
    )
    add(
        "--features",
        metavar="NAME",
        help="with `--photos`, add the features of this DINOv2 network: its hub name, or a folder",
    )
    add(
        "--steps",
        type=arguments.positive,
        metavar="N",
        help="how long to train (default: 400 to 700, or 6,000 for photos)",
    )
    add(
        "--basis",
        type=_basis,
        metavar="NAME,...",
        help=f"learn a single-level model from any of: {', '.join(_BASES)}",
    )
    arguments.add_reading(add)
    add(
        "--spacing",
        type=arguments.spacing,
        metavar="Z,Y,X",
        help="the size of a voxel, or Y,X of a pixel (default: the first that a file states)",
    )
    arguments.add_workers(parser)
    return parser


def _background(text: str) -> int | str | None:
    if text in ("auto", "none"):
        return None if text == "none" else text
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, auto or none") from None


def _basis(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in _BASES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(_BASES)}")
    return names


def run(options: argparse.Namespace) -> int:
    import typicalcut
    from typicalcut.cli.pairing import pair_files, read_partners
    from typicalcut.core.checks import label_options
    from typicalcut.training.fine_tuning import Interrupted

    label_options(None if options.background == "auto" else options.background, options.ignore)
    pairs = pair_files(options.images, options.labels, pattern=options.pair)
    _prepare_output(options.output, [path for image, labels in pairs for path in (image, *labels)])
    images, labels = [], []
    with console.progress(len(pairs)) as advance:
        for path, partners in pairs:
            images.append(typicalcut.open_image(path, axes=options.axes, spacing=options.spacing))
            labels.append(read_partners(partners, path, images[-1]))
            advance()
    learn = partial(
        typicalcut.learn,
        labelled=options.labelled,
        basis=options.basis,
        background=options.background,
        ignore=options.ignore,
        photos=options.photos,
        features=options.features,
        steps=options.steps,
        channels=options.channels,
        progress=sys.stderr.isatty(),
        workers=options.workers,
    )
    try:
        model = learn(images, labels)
    except Interrupted as interruption:
        _keep_unfinished(interruption.model, options.output)
        raise
    _save(model, options.output)
    console.report(f"learned from {counted(len(images), 'picture')}: {options.output}")
    _report(model)
    return 0


def _prepare_output(output: Path, inputs: list[Path]) -> None:
    """Fail now rather than after the work."""
    from typicalcut.cli.naming import file_identity
    from typicalcut.core.saving import prepare_folder, require_replaceable
    from typicalcut.io.labels import LABEL_SUFFIXES

    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file, such as {output / 'model.json'}")
    if file_identity(output) in {file_identity(path) for path in inputs} - {None}:
        raise ValueError(f"{output} is one of the inputs; choose another name for the model")
    if output.suffix.lower() in LABEL_SUFFIXES:
        raise ValueError(f"{output} is a name for a picture, but a model is JSON")
    prepare_folder(output.parent, _MODEL_BYTES)
    require_replaceable(output)


def _keep_unfinished(model: Model, output: Path) -> None:
    """It must not replace a finished one."""
    path = output.with_stem(f"{output.stem}.unfinished") if output.exists() else output
    _save(model, path)
    console.say(f"what was learned so far is in {path}")


def _save(model: Model, output: Path) -> None:
    """The disk may have filled up during minutes of learning, which must not be lost."""
    try:
        model.save(output)
    except OSError:
        with suppress(OSError):
            spare = Path(tempfile.mkdtemp(prefix="typicalcut-"), "model.json")
            model.save(spare)
            console.say(f"the model is in {spare} instead")
        raise


def _report(model: Model) -> None:
    from typicalcut.models.single_level import SingleLevelModel
    from typicalcut.models.staged import StagedModel

    if isinstance(model, StagedModel):
        _report_held_out(model.held_out)
    elif isinstance(model, SingleLevelModel):
        _report_weights(model)


def _report_held_out(scores: dict[str, float]) -> None:
    if not scores:
        console.report("  no held-out score; check it on other pictures with `typicalcut evaluate`")
        return
    console.report("  on pictures held out from learning:")
    for name, score in scores.items():
        console.report("    " + _SCORE_NAMES.get(name, name + " {:.3f}").format(score))
    console.report("  that is a rough guide; check other pictures with `typicalcut evaluate`")


def _report_weights(model: SingleLevelModel) -> None:
    steps = counted(model.iterations, "iteration")
    if model.converged:
        console.report(f"  converged after {steps}")
    else:
        console.say(f"not converged after {steps}; the model holds the last of them")
    console.report(f"  covering on these pictures: {model.training_covering:.3f}")
    width = max(map(len, model.alpha))
    for name, weight in model.alpha.items():
        console.report(f"  {name:{width}} {weight:+9.3f}")
