"""`typicalcut demo`: segment the photograph and the micrograph that come with the package."""

import argparse
from pathlib import Path

from typicalcut.cli import console
from typicalcut.core.wording import counted

_DATA = Path(__file__).parent.parent / "data"
_SAMPLES = {
    "coffee.jpg": ("Photograph", "Rachel Michetti, CC0"),
    "nuclei.png": ("Micrograph", "2018 Data Science Bowl, CC0"),
}


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "demo",
        help="segment a built-in photograph and micrograph",
        description="Segment a built-in photograph and micrograph, and draw the results.",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo"),
        metavar="FOLDER",
        help="where results go (default: %(default)s)",
    )
    parser.add_argument(
        "--samples",
        action="store_true",
        help="only copy the images and labels that the manual's examples use",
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
    if options.samples:
        return _write_samples(options.output)
    posters = []
    for name, (caption, credit) in _SAMPLES.items():
        path = _DATA / name
        image = open_image(path)
        result = segment(image)
        files = encode_results(image, result.labels)
        poster = draw_poster(image.pixels, result.labels, result.boundaries, caption)
        files[".demo.png"] = encode_png(poster)
        results = Results(path, options.output / path.stem)
        findings = Findings.of(result.n_segments, result.confidence)
        *written, last = results.save(Origin(file_digest(path), "demo"), files, findings).files
        found = f"{counted(result.n_segments, 'segment')}, by the {result.model} model"
        console.report(f"{name} ({credit}): {found}", *(f"  {file}" for file in written))
        posters.append(str(last))
    console.report(f"Open {' and '.join(posters)} to see the results side by side.")
    return 0


def _write_samples(folder: Path) -> int:
    from typicalcut import read_image
    from typicalcut.core.saving import write_whole
    from typicalcut.io.writing import encode_png

    copied = ("nuclei.png", "tissue.jpg", "tissue-strokes.png")
    files = {name: (_DATA / name).read_bytes() for name in copied}
    files["photo.jpg"] = (_DATA / "coffee.jpg").read_bytes()
    image, labels = (read_image(_DATA / name) for name in ("nuclei.png", "nuclei-labels.png"))
    for number, (y, x) in enumerate([(0, 0), (0, 256), (256, 0), (256, 256)]):
        parts = {"images": image, "labels": labels} if y == 0 else {"more": image}
        for kind, whole in parts.items():
            files[f"{kind}/field{number}.png"] = encode_png(whole[y : y + 256, x : x + 256].copy())
    for name, data in files.items():
        if (path := folder / name).exists():
            console.say(f"{path} is there already, and is kept")
        else:
            path.parent.mkdir(exist_ok=True)
            write_whole(path, data)
    console.report(f"samples: {folder}", f"credits: {_DATA / 'README.md'}")
    return 0
