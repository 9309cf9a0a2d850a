"""Tables as CSV."""

import csv
import io
from collections.abc import Iterator, Mapping

import numpy as np

_CELLS_AT_ONCE = 2**16


def encode_table(table: Mapping[str, np.ndarray], *, header: bool = True) -> bytes:
    """A line per row, with 0 or 1 for truth, and an empty cell for NaN."""
    text = io.StringIO()
    if header:
        csv.writer(text, lineterminator="\n").writerow(table)
    text.writelines(_blocks(list(table.values())))
    return text.getvalue().encode(errors="backslashreplace")


def _blocks(columns: list[np.ndarray]) -> Iterator[str]:
    """One formatting call for many rows is several times quicker than one for each."""
    columns = [_as_integers(column) for column in columns]
    line = ",".join("%.10g" if column.dtype.kind == "f" else "%d" for column in columns) + "\n"
    step = -(-_CELLS_AT_ONCE // len(columns))
    for start in range(0, len(columns[0]), step):
        count = min(step, len(columns[0]) - start)
        cells = [None] * (count * len(columns))
        for number, column in enumerate(columns):
            cells[number :: len(columns)] = column[start : start + step].tolist()
        yield (line * count % tuple(cells)).replace("nan", "")


def _as_integers(column: np.ndarray) -> np.ndarray:
    """Whole numbers, such as sums of counts, keep every digit."""
    is_whole = column.dtype.kind == "f" and np.array_equal(column, column.clip(-1e15, 1e15).round())
    return column.astype(np.int64) if is_whole else column
