"""The files about a whole run: summary.csv, report.html and objects.csv.

All three are made from one list of the run's pictures. It is kept with the records, so that
running one picture again brings each of them up to date.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from typicalcut.cli import cells, console, sealed
from typicalcut.cli.naming import RECORDS_FOLDER, TABLE_ENDING, file_identity
from typicalcut.cli.report import report_page
from typicalcut.cli.results import locked
from typicalcut.cli.summary import Entry, Findings, decode_summary, encode_summary
from typicalcut.core.saving import write_whole
from typicalcut.core.wording import counted

_SUMMARY, _REPORT, _OBJECTS = "summary.csv", "report.html", "objects.csv"


class _Listing(NamedTuple):
    entries: list[Entry]
    is_batch: bool  # Single pictures share a table of objects, but have no summary or report.
    has_table: bool


class Overview:
    """The methods that write return the path of each file, by what to call it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._listed = folder, folder / RECORDS_FOLDER / "listing"

    def has_table(self) -> bool:
        return self._read().has_table

    def clear(self) -> None:
        """If a batch is killed, the files of the one before would pass for its own."""
        for name in (_SUMMARY, _REPORT, _OBJECTS):
            sealed.clear(self._folder / name)
        self._listed.unlink(missing_ok=True)

    def write(self, entries: list[Entry], *, csv: bool, stopped: bool = False) -> dict[str, Path]:
        """Of a batch. Tables that are still current from an earlier run count as asked for."""
        tables = [entry.file(TABLE_ENDING) for entry in entries if entry.findings]
        has_table = not stopped and (csv or (bool(tables) and all(tables)))
        with self._locked():
            return self._write(_Listing(entries, True, has_table))

    def update(self, entry: Entry, *, csv: bool) -> dict[str, Path]:
        """Put one picture in place of its earlier self, or after the others."""
        if not (csv or self._read().entries):
            return {}
        with self._locked():
            entries, is_batch, has_table = self._read()
            found = next((n for n, old in enumerate(entries) if _same_picture(old, entry)), None)
            if found is not None:
                entries[found] = entry._replace(name=entries[found].name)
            elif entry.findings:
                entries.append(entry)
            else:  # such as a name that was mistyped
                return {}
            return self._write(_Listing(entries, is_batch, csv or has_table))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._listed.parent.mkdir(exist_ok=True)
        with locked(self._folder):
            yield

    def _write(self, listing: _Listing) -> dict[str, Path]:
        folder, entries, written = self._folder, listing.entries, {}
        if listing.is_batch:
            written["summary"] = sealed.write(folder / _SUMMARY, [encode_summary(entries)])
        write_whole(self._listed, json.dumps(listing).encode(), durable=False)
        if listing.is_batch:
            written["report"] = sealed.write(folder / _REPORT, report_page(entries, folder))
        if listing.has_table:
            rows = cells.joined(self._tables(entries))
            written["objects"] = sealed.write(folder / _OBJECTS, rows)
        return written

    def _tables(self, entries: Sequence[Entry]) -> list[tuple[str, Path]]:
        tables, lacking = [], []
        for entry in entries:
            table = entry.file(TABLE_ENDING)
            with suppress(OSError):
                if table and "label" in cells.columns_of(self._folder / table):
                    tables.append((entry.name, self._folder / table))
                    continue
            lacking.append(entry.name)
        if lacking:
            console.say(
                f"warning: the table of objects lacks {counted(len(lacking), 'picture')} that "
                f"failed or left no readable table, such as {lacking[0]}"
            )
        return tables

    def _read(self) -> _Listing:
        with suppress(OSError, ValueError, TypeError):
            rows, is_batch, has_table = json.loads(self._listed.read_bytes())
            entries = [
                Entry(name, files, found and Findings.from_json(found), error)
                for name, files, found, error in rows
            ]
            return _Listing(entries, is_batch, has_table)
        if (summary := sealed.own_path(self._folder / _SUMMARY)).exists():
            entries = list(map(self._with_table, decode_summary(summary.read_bytes())))
            return _Listing(entries, True, False)
        return _Listing([], False, False)

    def _with_table(self, entry: Entry) -> Entry:
        """A summary names only the labels."""
        table = _base(entry) + TABLE_ENDING
        is_there = entry.findings and (self._folder / table).is_file()
        return entry._replace(files=[*entry.files, table]) if is_there else entry


def _base(entry: Entry) -> str:
    return entry.files[0].rpartition(".labels.")[0] if entry.files else ""


def _same_picture(one: Entry, other: Entry) -> bool:
    """By its results too, since the earlier run may have been started in another folder."""
    return any(
        key(one) and key(one) == key(other)
        for key in (_base, lambda entry: file_identity(entry.name), lambda entry: entry.name)
    )
