"""Writing the files that describe one segmentation."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from typicalcut.cli import console
from typicalcut.cli.naming import with_ending
from typicalcut.foundations import drawing
from typicalcut.foundations.files.labels import PNG_MAX_LABEL, encode_labels
from typicalcut.foundations.files.raster import Spacing
from typicalcut.foundations.files.writing import encode_png, encode_tiff, is_signed
from typicalcut.foundations.measurements import measure_segments
from typicalcut.foundations.saving import write_whole


def encode_results(
    image: np.ndarray,
    labels: np.ndarray,
    *,
    spacing: Spacing | None = None,
    boundaries: np.ndarray | None = None,
    mean_colors: bool = False,
    csv: bool = False,
    confidence: np.ndarray | None = None,
) -> dict[str, bytes]:
    """Return the labels, the overlay and whatever else is asked for, by their endings."""
    suffix = ".tif" if labels.ndim == 3 or labels.max() > PNG_MAX_LABEL else ".png"
    files = {f".labels{suffix}": encode_labels(labels, suffix, spacing)}

    def add_picture(kind: str, picture: np.ndarray) -> None:
        if labels.ndim == 2:
            files[f".{kind}.png"] = encode_png(picture)
        else:
            files[f".{kind}.tif"] = encode_tiff(picture, "ZYXS"[: picture.ndim], spacing)

    add_picture("overlay", drawing.overlay(image, labels))
    if boundaries is not None:
        add_picture("boundaries", (boundaries * 255 + 0.5).astype(np.uint8))
    if mean_colors:
        add_picture("mean-colors", drawing.mean_colors(image, labels))
    if csv:
        files[".segments.csv"] = _encode_csv(measure_segments(image, labels, confidence))
    return files


def write_results(base: Path, files: dict[str, bytes]) -> list[Path]:
    """Write what `encode_results` made, and return the paths."""
    base.parent.mkdir(parents=True, exist_ok=True)
    written = [with_ending(base, ending) for ending in files]
    for path, data in zip(written, files.values(), strict=True):
        write_whole(path, data)
    if ".labels.tif" in files and ".overlay.png" in files:
        console.say(f"{written[0]} is a TIFF because PNG holds only {PNG_MAX_LABEL:,} labels")
    # An earlier run's labels in the other format would pass for this run's.
    other = with_ending(base, ".labels.png" if ".labels.tif" in files else ".labels.tif")
    if other.is_file() and is_signed(other):
        other.unlink()
    return written


def text_cell(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """Encode a CSV file whose cells may hold any file's name."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _encode_csv(table: dict[str, np.ndarray]) -> bytes:
    formats = ["%.8g" if column.dtype.kind == "f" else "%d" for column in table.values()]
    rows = np.column_stack(list(table.values()))
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, fmt=formats, delimiter=",", header=",".join(table), comments="")
    return buffer.getvalue()
