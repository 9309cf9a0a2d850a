"""The table of a batch: a row per picture, with those to check by eye first."""

import csv
import io
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from typicalcut.cli.naming import RECORDS_FOLDER, file_identity
from typicalcut.cli.outputs import encode_rows, text_cell
from typicalcut.core.digests import digest, file_digest
from typicalcut.core.saving import blamed_on, write_whole

_COLUMNS = ("file", "result", "segments", "mean_confidence", "lowest_confidence", "error")


class Findings(NamedTuple):
    """What the summary says of a picture that was segmented."""

    segments: int
    mean_confidence: float | None
    lowest_confidence: float | None

    @classmethod
    def of(cls, segments: int, confidence: np.ndarray | None) -> Self:
        if confidence is None or confidence.size == 0:
            return cls(segments, None, None)
        return cls(segments, float(confidence.mean(dtype=np.float64)), float(confidence.min()))


Done = Iterable[tuple[Path, Path, Findings]]  # each picture, its label file and its findings


def clear_summary(folder: Path) -> Path:
    """Delete an earlier batch's summary, and return a name that no table of the user's has."""
    path = _own_summary(folder)
    path.unlink(missing_ok=True)
    return path


def write_summary(folder: Path, done: Done, failures: Mapping[Path, str]) -> Path:
    return _write(folder, _rows(folder, done, failures))


def update_summary(folder: Path, done: Done, failures: Mapping[Path, str]) -> None:
    """Replace the rows that an earlier batch's summary has for these pictures."""
    path = _own_summary(folder)
    if not path.exists():
        return
    _, *rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
    updated = rows
    for new in _rows(folder, done, failures):
        updated = [[row[0], *new[1:]] if _same_picture(row, new) else row for row in updated]
    if updated != rows:
        _write(folder, updated)


def _same_picture(row: list[str], other: list[str]) -> bool:
    """By its results too, since the earlier run may have been started in another folder."""
    files = (file_identity(cells[0]) for cells in (row, other))
    names = (cells[1].rpartition(".labels.")[0] for cells in (row, other))
    return any(first and first == second for first, second in (files, names, (row[0], other[0])))


def _own_summary(folder: Path) -> Path:
    """The first name that is free, or has a summary of ours that nobody has edited."""
    for number in itertools.count(1):
        path = folder / ("summary.csv" if number == 1 else f"summary-{number}.csv")
        with suppress(OSError):
            if _seal_of(path).read_bytes() == file_digest(path).encode():
                break
        if not os.path.lexists(path):
            break
    return path


def _rows(folder: Path, done: Done, failures: Mapping[Path, str]) -> list[list[str]]:
    rows = [
        [text_cell(str(picture)), "", "", "", "", text_cell(error)]
        for picture, error in failures.items()
    ]
    for picture, labels, (segments, *confidences) in done:
        names = str(picture), labels.relative_to(folder).as_posix()
        figures = ("" if value is None else f"{value:.4f}" for value in confidences)
        rows.append([*map(text_cell, names), str(segments), *figures, ""])
    return rows


def _write(folder: Path, rows: list[list[str]]) -> Path:
    """Failures come first, and then the least certain."""
    path, data = clear_summary(folder), encode_rows([_COLUMNS, *sorted(rows, key=_certainty)])
    with blamed_on(path):
        _seal_of(path).parent.mkdir(exist_ok=True)
        write_whole(_seal_of(path), digest(data).encode(), durable=False)
    write_whole(path, data, durable=False)
    return path


def _seal_of(summary: Path) -> Path:
    """The file that holds its digest, which tells whether the user has edited it."""
    return summary.parent / RECORDS_FOLDER / f"{summary.name}.digest"


def _certainty(row: list[str]) -> list[float]:
    *_, mean, lowest, error = row
    return [not error, float(mean or math.inf), float(lowest or math.inf)]
