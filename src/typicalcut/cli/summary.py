"""The table of a batch: a row per picture, with those to check by eye first."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from typicalcut.cli.naming import RECORDS_FOLDER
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


def clear_summary(folder: Path) -> Path:
    """Delete an earlier batch's summary, and return a name that no table of the user's has."""
    for number in itertools.count(1):
        path = folder / ("summary.csv" if number == 1 else f"summary-{number}.csv")
        with suppress(OSError):
            if _seal_of(path).read_bytes() == file_digest(path).encode():
                path.unlink()
        if not os.path.lexists(path):
            break
    return path


def write_summary(
    folder: Path, done: Iterable[tuple[Path, Path, Findings]], failures: Mapping[Path, str]
) -> Path:
    """Write failures, then each picture with its label file and findings, least certain first."""
    rows = [
        [text_cell(str(picture)), "", "", "", "", text_cell(error)]
        for picture, error in failures.items()
    ]
    for picture, labels, (segments, *confidences) in sorted(done, key=_certainty):
        names = str(picture), labels.relative_to(folder).as_posix()
        figures = ("" if value is None else f"{value:.4f}" for value in confidences)
        rows.append([*map(text_cell, names), str(segments), *figures, ""])
    path, data = clear_summary(folder), encode_rows([_COLUMNS, *rows])
    with blamed_on(path):
        _seal_of(path).parent.mkdir(exist_ok=True)
        write_whole(_seal_of(path), digest(data).encode(), durable=False)
    write_whole(path, data, durable=False)
    return path


def _seal_of(summary: Path) -> Path:
    """The file that holds its digest, which tells whether the user has edited it."""
    return summary.parent / RECORDS_FOLDER / f"{summary.name}.digest"


def _certainty(row: tuple[Path, Path, Findings]) -> list[float]:
    return [math.inf if value is None else value for value in row[2][1:]]
