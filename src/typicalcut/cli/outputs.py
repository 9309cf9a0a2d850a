"""Encoding the files that describe one segmentation."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

import typicalcut
from typicalcut.cli import console
from typicalcut.core import drawing
from typicalcut.core.image import Channels, Image, chosen_pixels, frames_of, per_frame, to_image
from typicalcut.core.saving import held_back
from typicalcut.io.labels import PNG_MAX_LABEL
from typicalcut.io.writing import PNG_MAX_SIDE, encode_png, encode_tiff
from typicalcut.measuring.columns import measure_frames
from typicalcut.measuring.tables import encode_table


def encode_results(
    image: Image,
    labels: np.ndarray,
    *,
    channels: Channels | None = None,
    boundaries: np.ndarray | None = None,
    mean_colors: bool = False,
    csv: bool = False,
    confidence: np.ndarray | None = None,
) -> dict[str, bytes]:
    """Return the labels, the overlay and whatever else is asked for, by their endings."""
    fits_png = len(image.shape) == 2 and max(image.shape) <= PNG_MAX_SIDE
    is_placed = bool(image.unit or image._geo_tags)  # which only a TIFF can say
    suffix = ".png" if fits_png and not is_placed and labels.max() <= PNG_MAX_LABEL else ".tif"
    with held_back() as written:
        typicalcut.write_labels(Path(f"labels{suffix}"), labels, image=image)
    files = {f".{path}": data for path, data in written.items()}
    labels = np.ascontiguousarray(to_image(image, "labels", labels))
    frames = list(zip(frames_of(image), per_frame(image, labels), strict=True))

    def add_picture(kind: str, picture: np.ndarray) -> None:
        if fits_png:
            files[f".{kind}.png"] = encode_png(picture, image._orientation)
        else:
            files[f".{kind}.tif"] = encode_tiff(picture, image)

    def drawn(draw: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        pictures = [draw(chosen_pixels(frame, channels), own) for frame, own in frames]
        return np.stack(pictures) if "T" in image.axes else pictures[0]

    add_picture("overlay", drawn(drawing.overlay))
    if boundaries is not None:
        boundaries = to_image(image, "boundaries", boundaries)
        add_picture("boundaries", (boundaries * 255 + 0.5).astype(np.uint8, order="C"))
    if mean_colors:
        add_picture("mean-colors", drawn(drawing.mean_colors))
    if csv:
        table = measure_frames(labels, image, confidence=confidence)
        files[".segments.csv"] = encode_table(table)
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
