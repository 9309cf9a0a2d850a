"""Writing the files that describe one segmentation."""

import errno
import io
import os
import tempfile
from pathlib import Path

import numpy as np

from typicalcut.cli import console
from typicalcut.cli.naming import with_ending
from typicalcut.foundations import drawing
from typicalcut.foundations.files.labels import PNG_MAX_LABEL, write_labels
from typicalcut.foundations.files.writing import encode_png, encode_tiff, is_signed, write_whole
from typicalcut.foundations.measurements import measure_segments


def prepare_folder(folder: Path) -> None:
    """Make the folder, and fail now rather than after the work if it takes no files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = os.strerror(errno.ENOTDIR) if error.errno == errno.EEXIST else error.strerror
        raise OSError(f"cannot write to the folder {folder}: {cause}") from None


def write_results(
    base: Path,
    image: np.ndarray,
    labels: np.ndarray,
    *,
    boundaries: np.ndarray | None = None,
    mean_colors: bool = False,
    csv: bool = False,
) -> list[Path]:
    """Write the labels, the overlay and whatever else is asked for; return their paths."""
    base.parent.mkdir(parents=True, exist_ok=True)
    written = [_write_labels(base, labels)]

    def write(ending: str, data: bytes) -> None:
        written.append(with_ending(base, ending))
        write_whole(written[-1], data)

    def write_picture(kind: str, picture: np.ndarray) -> None:
        if labels.ndim == 2:
            write(f".{kind}.png", encode_png(picture))
        else:
            write(f".{kind}.tif", encode_tiff(picture, "ZYXS"[: picture.ndim]))

    write_picture("overlay", drawing.overlay(image, labels))
    if boundaries is not None:
        write_picture("boundaries", (boundaries * 255 + 0.5).astype(np.uint8))
    if mean_colors:
        write_picture("mean-colors", drawing.mean_colors(image, labels))
    if csv:
        write(".segments.csv", _encode_csv(measure_segments(image, labels)))
    return written


def _write_labels(base: Path, labels: np.ndarray) -> Path:
    path, other = with_ending(base, ".labels.png"), with_ending(base, ".labels.tif")
    too_many = labels.max() > PNG_MAX_LABEL
    if labels.ndim == 3 or too_many:
        path, other = other, path
    write_labels(path, labels)
    if labels.ndim == 2 and too_many:
        console.say(f"{path} is a TIFF because PNG holds only {PNG_MAX_LABEL:,} labels")
    # An earlier run's labels in the other format would pass for this run's.
    if other.is_file() and is_signed(other):
        other.unlink()
    return path


def _encode_csv(table: dict[str, np.ndarray]) -> bytes:
    formats = ["%.8g" if column.dtype.kind == "f" else "%d" for column in table.values()]
    rows = np.column_stack(list(table.values()))
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, fmt=formats, delimiter=",", header=",".join(table), comments="")
    return buffer.getvalue()
