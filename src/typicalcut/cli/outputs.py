"""Encoding the files that describe one segmentation."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from typicalcut.cli import console
from typicalcut.core import drawing
from typicalcut.core.image import Image
from typicalcut.core.measurements import measure_segments
from typicalcut.io.labels import PNG_MAX_LABEL, encode_labels
from typicalcut.io.writing import PNG_MAX_SIDE, encode_png, encode_tiff


def encode_results(
    like: Image,
    labels: np.ndarray,
    *,
    boundaries: np.ndarray | None = None,
    mean_colors: bool = False,
    csv: bool = False,
    confidence: np.ndarray | None = None,
) -> dict[str, bytes]:
    """Return the labels, the overlay and whatever else is asked for, by their endings."""
    image = like.pixels
    fits_png = labels.ndim == 2 and max(labels.shape) <= PNG_MAX_SIDE
    suffix = ".png" if fits_png and labels.max() <= PNG_MAX_LABEL else ".tif"
    files = {f".labels{suffix}": encode_labels(replace(like, pixels=labels), suffix)}

    def add_picture(kind: str, picture: np.ndarray) -> None:
        if fits_png:
            files[f".{kind}.png"] = encode_png(picture)
        else:
            files[f".{kind}.tif"] = encode_tiff(picture, like)

    add_picture("overlay", drawing.overlay(image, labels))
    if boundaries is not None:
        add_picture("boundaries", (boundaries * 255 + 0.5).astype(np.uint8))
    if mean_colors:
        add_picture("mean-colors", drawing.mean_colors(image, labels))
    if csv:
        files[".segments.csv"] = _encode_csv(measure_segments(image, labels, confidence))
    return files


def text_cell(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    is_risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_risky else text


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """Encode a CSV file whose cells may hold any file's name."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return console.with_bytes_spelled(text.getvalue()).encode(errors="backslashreplace")


def _encode_csv(table: dict[str, np.ndarray]) -> bytes:
    formats = ["%.8g" if column.dtype.kind == "f" else "%d" for column in table.values()]
    rows = np.column_stack(list(table.values()))
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, fmt=formats, delimiter=",", header=",".join(table), comments="")
    return buffer.getvalue()
