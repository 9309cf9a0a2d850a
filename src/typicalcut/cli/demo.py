"""`typicalcut demo`: segment the photograph that comes with the package."""

import argparse
from pathlib import Path

from typicalcut.cli import console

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
    from typicalcut import segment
    from typicalcut.cli.outputs import encode_results, write_results
    from typicalcut.cli.poster import draw_poster
    from typicalcut.foundations.files.images import read_image
    from typicalcut.foundations.files.writing import encode_png
    from typicalcut.foundations.saving import prepare_folder, write_whole

    prepare_folder(options.output)
    image = read_image(_PHOTO)
    result = segment(image)
    written = write_results(options.output / _PHOTO.stem, encode_results(image, result.labels))
    poster = options.output / f"{_PHOTO.stem}.demo.png"
    write_whole(poster, encode_png(draw_poster(image, result.labels, result.boundaries)))

    heading = f"{_PHOTO.name} (Rachel Michetti, CC0): {console.count(result.n_segments, 'segment')}"
    console.report("\n  ".join([heading, *map(str, written)]))
    console.report(f"Open {poster} to see the results side by side.")
    return 0
