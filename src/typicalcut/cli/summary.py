"""The table of a batch: a row per picture, with those to check by eye first."""

import itertools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from typicalcut.cli.outputs import encode_rows, text_cell
from typicalcut.foundations.saving import write_whole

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


def claim_summary(folder: Path) -> Path:
    """Choose a name that replaces no table of the user's, and delete an earlier batch's."""
    heading = ",".join(_COLUMNS).encode()
    for number in itertools.count(1):
        path = folder / ("summary.csv" if number == 1 else f"summary-{number}.csv")
        if not path.exists():
            break
        if path.is_file():
            with path.open("rb") as file:
                is_ours = file.read(len(heading)) == heading
            if is_ours:
                path.unlink()
                break
    return path


def write_summary(
    path: Path, done: Iterable[tuple[Path, Path, Findings]], failures: Mapping[Path, str]
) -> None:
    """Write failures, then each picture with its label file and findings, least certain first."""
    rows = [
        [text_cell(str(picture)), "", "", "", "", text_cell(error)]
        for picture, error in failures.items()
    ]
    for picture, labels, (segments, *confidences) in sorted(done, key=_certainty):
        names = str(picture), labels.relative_to(path.parent).as_posix()
        figures = ("" if value is None else f"{value:.4f}" for value in confidences)
        rows.append([*map(text_cell, names), str(segments), *figures, ""])
    write_whole(path, encode_rows([_COLUMNS, *rows]))


def _certainty(row: tuple[Path, Path, Findings]) -> list[float]:
    return [math.inf if value is None else value for value in row[2][1:]]
