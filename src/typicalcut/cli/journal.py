"""Remembering what each result was made from, so that a later run can resume.

Nothing is taken on trust: a result counts only while its bytes have the recorded digest. An entry
is written before its files, so a run that dies at any point leaves no file unaccounted for.
"""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from typicalcut.cli.naming import RESULT_ENDINGS, with_ending
from typicalcut.cli.summary import Findings
from typicalcut.foundations.digests import file_digest
from typicalcut.foundations.saving import write_whole

JOURNAL_NAME = ".typicalcut-journal"


class Entry(NamedTuple):
    """One picture's results."""

    origin: str  # the digest of the picture, the options, the model and the program
    files: dict[str, str]  # each ending's digest
    findings: Findings


class Journal:
    """A line of JSON per picture, in the output folder. Several threads use it at once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / JOURNAL_NAME
        self._lock = threading.Lock()
        self._entries: dict[str, Entry] = {}
        n_lines = 0
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                n_lines += 1
                with suppress(ValueError, TypeError):  # A torn line only costs a picture's work.
                    name, entry = _parse(line)
                    self._entries[name] = entry
        if n_lines > 2 * len(self._entries):
            write_whole(self._path, b"".join(_line(*item) for item in self._entries.items()))

    def keep_current(self, base: Path, origin: str) -> Entry | None:
        """Return what is intact of the results from `origin`, and delete those from another."""
        entry = self._entries.get(self._name(base))
        if entry is None:
            return None
        intact = {}
        for ending, recorded in entry.files.items():
            with suppress(OSError):
                if file_digest(with_ending(base, ending)) == recorded:
                    intact[ending] = recorded
        if entry.origin == origin:
            return entry._replace(files=intact)
        for ending in intact:
            with_ending(base, ending).unlink(missing_ok=True)
        return None

    def add(self, base: Path, entry: Entry) -> None:
        with self._lock, self._path.open("ab") as file:
            file.write(_line(self._name(base), entry))

    def _name(self, base: Path) -> str:
        return base.relative_to(self._folder).as_posix()


def _line(name: str, entry: Entry) -> bytes:
    # The newline comes first, to end a line that was torn.
    return b"\n" + json.dumps([name, *entry], separators=(",", ":")).encode()


def _parse(line: bytes) -> tuple[str, Entry]:
    match json.loads(line):
        case [
            str(name),
            str(origin),
            dict(files),
            [int(), float() | None, float() | None] as findings,
        ] if set(files) <= set(RESULT_ENDINGS):
            return name, Entry(origin, files, Findings(*findings))
    raise ValueError("not an entry")
