"""`typicalcut demo`: segment the photograph that comes with the package."""

import argparse
from pathlib import Path

from typicalcut.cli import console
from typicalcut.core.wording import counted

_PHOTO = Path(__file__).parent.parent / "data" / "coffee.jpg"


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "demo",
        help="segment a built-in photograph",
        description="Segment a built-in photograph and draw the results side by side.",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo"),
        metavar="FOLDER",
        help="where results go (default: %(default)s)",
    )
    return parser


def run(options: argparse.Namespace) -> int:
    from typicalcut import open_image, segment
    from typicalcut.cli.outputs import encode_results
    from typicalcut.cli.poster import draw_poster
    from typicalcut.cli.results import Origin, Results
    from typicalcut.cli.summary import Findings
    from typicalcut.core.digests import file_digest
    from typicalcut.core.saving import prepare_folder
    from typicalcut.io.writing import encode_png

    prepare_folder(options.output)
    image = open_image(_PHOTO)
    result = segment(image)
    files = encode_results(image, result.labels)
    files[".demo.png"] = encode_png(draw_poster(image.pixels, result.labels, result.boundaries))
    results = Results(_PHOTO, options.output / _PHOTO.stem)
    findings = Findings.of(result.n_segments, result.confidence)
    *written, poster = results.save(Origin(file_digest(_PHOTO), "demo"), files, findings).files

    heading = f"{_PHOTO.name} (Rachel Michetti, CC0): {counted(result.n_segments, 'segment')}"
    console.report(heading, *(f"  {path}" for path in written))
    console.report(f"Open {poster} to see the results side by side.")
    return 0
