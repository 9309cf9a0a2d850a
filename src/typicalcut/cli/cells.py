"""CSV that holds users' text, and one table from those of many pictures."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from typicalcut.cli import console
from typicalcut.core.saving import prepare_folder, require_replaceable

_LINES_AT_ONCE = 2048


def text_cell(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    is_risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_risky else text


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """Encode a CSV file whose cells may hold any file's name."""
    return console.with_bytes_spelled(_as_text(rows)).encode(errors="backslashreplace")


def prepare_csv(path: Path, option: str) -> None:
    """Fail before the work if `path` cannot be written."""
    # This also keeps a slip such as `--csv truth.png` from replacing an input.
    if path.suffix.lower() != ".csv":
        raise ValueError(f"the name after {option} must end in .csv, and {path} does not")
    prepare_folder(path.parent)
    require_replaceable(path)


def columns_of(table: Path) -> list[str]:
    with _open(table) as file:
        return next(csv.reader(file), [])


def joined(tables: Sequence[tuple[str, Path]]) -> Iterator[bytes]:
    """The rows of each picture's table after its name and frame, read and given in pieces.

    The columns are those of every table, and a cell is empty where a table lacks its column.
    """
    columns = dict.fromkeys(["frame"])
    for _, table in tables:
        columns |= dict.fromkeys(columns_of(table))
    yield encode_rows([["file", *columns]])
    for name, table in tables:
        lines = _lines(name, table, list(columns))
        while block := "".join(itertools.islice(lines, _LINES_AT_ONCE)):
            yield block.encode(errors="backslashreplace")


def _lines(name: str, table: Path, columns: list[str]) -> Iterator[str]:
    name = console.with_bytes_spelled(text_cell(name))
    with _open(table) as file:
        own = next(csv.reader(file))
        lead = _as_text([[name] if "frame" in own else [name, 0]]).removesuffix("\r\n")
        wanted = columns["frame" not in own :]
        # A column that it lacks is taken from an empty cell after its last.
        places = [own.index(column) if column in own else len(own) for column in wanted]
        in_place = own == wanted[: len(own)]
        for line in file:
            if '"' in line:  # Only someone's notes need quotes, and they can span lines.
                cells = [*next(csv.reader(itertools.chain([line], file))), *[""] * len(own)]
                yield f"{lead},{_as_text([[cells[place] for place in places]])}"
            elif not (line := line.rstrip("\r\n")):
                continue
            elif in_place:
                yield f"{lead},{line}{',' * (len(wanted) - 1 - line.count(','))}\r\n"
            else:
                cells = line.split(",") + [""] * len(own)
                yield f"{lead},{','.join([cells[place] for place in places])}\r\n"


def _open(table: Path) -> TextIO:
    """A spreadsheet may have saved it again."""
    return table.open(encoding="utf-8-sig", errors="backslashreplace", newline="")


def _as_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
