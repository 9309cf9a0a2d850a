"""What is known of each picture of a batch, and the table that says it."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from typicalcut.cli.cells import encode_rows, text_cell
from typicalcut.core.image import Image
from typicalcut.core.labels import label_sizes
from typicalcut.core.wording import counted

BINS_PER_DECADE = 10

_COLUMNS = (
    *("file", "result", "segments", "mean_confidence", "lowest_confidence", "error"),
    *("expected_wrong", "model"),
)


class Sizes(NamedTuple):
    """A histogram. Bin k has the sizes that are nearest to 10 ** (k / BINS_PER_DECADE)."""

    unit: str  # such as "pixels" or "µm²"
    first: int
    counts: list[int]

    @classmethod
    def of_labels(cls, labels: np.ndarray, image: Image) -> Self | None:
        flat = np.ascontiguousarray(labels, np.int32).ravel()
        return cls.of(label_sizes(flat, int(flat.max()))[1:], image)

    @classmethod
    def of(cls, areas: np.ndarray, image: Image) -> Self | None:
        """`areas` are in pixels."""
        unit, each = "voxels" if "Z" in image.axes else "pixels", 1.0
        if image.spacing and image.unit:
            unit = image.unit.replace("u", "µ") + ("³" if "Z" in image.axes else "²")
            each = math.prod(image.spacing)
        bins = np.rint(np.log10(areas[areas > 0] * each) * BINS_PER_DECADE).astype(int)
        if not len(bins):
            return None
        return cls(unit, int(bins.min()), np.bincount(bins - bins.min()).tolist())


class Findings(NamedTuple):
    """What the summary and the report say of a picture that was segmented."""

    segments: int
    mean_confidence: float | None
    lowest_confidence: float | None
    model: str | None = None
    sizes: Sizes | None = None

    @classmethod
    def of(
        cls,
        segments: int,
        confidence: np.ndarray | None,
        model: str | None = None,
        sizes: Sizes | None = None,
    ) -> Self:
        if confidence is None or confidence.size == 0:
            return cls(segments, None, None, model, sizes)
        mean, lowest = float(confidence.mean(dtype=np.float64)), float(confidence.min())
        return cls(segments, mean, lowest, model, sizes)

    @classmethod
    def from_json(cls, fields: object) -> Self:
        match fields:
            case [int(segments), float() | None as mean, float() | None as lowest, *more]:
                match more:
                    case []:  # as release 0.1.0 wrote them
                        return cls(segments, mean, lowest)
                    case [str() | None as model, None]:
                        return cls(segments, mean, lowest, model)
                    case [str() | None as model, [str(unit), int(first), list(counts)]]:
                        return cls(segments, mean, lowest, model, Sizes(unit, first, counts))
        raise ValueError("these are not findings")

    @property
    def expected_wrong(self) -> float | None:
        """The sum of 1 - confidence."""
        return None if self.mean_confidence is None else self.segments * (1 - self.mean_confidence)


class Entry(NamedTuple):
    """A picture of a batch, which has either findings or an error."""

    name: str
    files: Sequence[str] = ()  # within the output folder, with the labels first
    findings: Findings | None = None
    error: str = ""

    def file(self, *endings: str) -> str | None:
        return next((name for name in self.files if name.endswith(endings)), None)


def least_certain_first(entries: Iterable[Entry]) -> list[Entry]:
    """Failures, and then by the share of objects that are expected to be wrong.

    Their number would put a crowded, good picture before a blurred one with few objects.
    """

    def certainty(entry: Entry) -> list[float]:
        if entry.findings is None:
            return []
        return [math.inf if value is None else value for value in entry.findings[1:3]]

    return sorted(entries, key=certainty)


def models_used(findings: Iterable[Findings]) -> str:
    """Such as "model: photo", or nothing if no model ran."""
    counts = Counter(found.model for found in findings if found.model)
    if len(counts) < 2:
        return "".join(f"model: {model}" for model in counts)
    shares = (f"{model} ({counted(count, 'picture')})" for model, count in counts.most_common())
    return f"models: {', '.join(shares)}"


def encode_summary(entries: Iterable[Entry]) -> bytes:
    def figure(value: float | None, decimals: int = 4) -> str:
        return "" if value is None else f"{value:.{decimals}f}"

    rows: list[Sequence[object]] = [_COLUMNS]
    for name, files, found, error in least_certain_first(entries):
        if found is None:
            rows.append([text_cell(name), "", "", "", "", text_cell(error), "", ""])
            continue
        rows.append(
            [
                *(text_cell(name), text_cell(files[0]), found.segments),
                *(figure(found.mean_confidence), figure(found.lowest_confidence), ""),
                *(figure(found.expected_wrong, 2), text_cell(found.model or "")),
            ]
        )
    return encode_rows(rows)


def decode_summary(data: bytes) -> list[Entry]:
    """As much as its first six columns say. Release 0.1.0 kept no other list of a batch."""

    def text(cell: str) -> str:
        return cell[1:] if text_cell(cell[1:]) == cell else cell

    _, *rows = csv.reader(io.StringIO(data.decode(), newline=""))
    entries = []
    for name, labels, segments, *figures, error in (row[:6] for row in rows):
        if error:
            entries.append(Entry(text(name), error=text(error)))
        else:
            mean, lowest = (float(figure) if figure else None for figure in figures)
            entries.append(Entry(text(name), [text(labels)], Findings(int(segments), mean, lowest)))
    return entries
