"""A picture's results on disk, with the record of what they were made from.

A file is ours to replace only while its bytes have a recorded digest. The record is written before
the files and lists their predecessors too, so a run that dies leaves no file unaccounted for.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import locket

from typicalcut.cli import console
from typicalcut.cli.naming import RECORDS_FOLDER, RESULT_ENDINGS, file_identity, with_ending
from typicalcut.cli.summary import Findings
from typicalcut.core.digests import digest, file_digest
from typicalcut.core.saving import write_together


class Origin(NamedTuple):
    """The digests of all that decides a result."""

    picture: str
    settings: str  # the options, the model and the program


class Outcome(NamedTuple):
    """A picture whose results are on disk."""

    files: list[Path]  # the labels come first
    findings: Findings
    skipped: bool = False


class _Record(NamedTuple):
    source: str  # the picture's path, from the folder of its results
    origin: Origin
    files: dict[str, str]  # each ending's digest
    outdated: dict[str, str]  # the same, of the files that these replace
    findings: Findings


class Results:
    """The files that are made from `source`, whose paths are `base` and an ending."""

    def __init__(self, source: Path, base: Path) -> None:
        self._source, self._base = source, base
        self._records = base.parent / RECORDS_FOLDER
        self._record_path = self._records / f"{base.name}.json"

    def current(self, origin: Origin, kinds: Sequence[str]) -> Outcome | None:
        """The results, if every kind is there from this `origin`. An edited file counts."""
        record = self._read()
        if record is None or record.origin != origin:
            return None
        found = self._digests([*record.files, *record.outdated])
        at_hand = {ending.split(".")[1]: ending for ending in record.files if ending in found}
        if not at_hand.keys() >= set(kinds) or found.items() & record.outdated.items():
            return None
        for ending in at_hand.values():
            if found[ending] != record.files[ending]:
                path = with_ending(self._base, ending)
                console.say(f"{path} was edited, and is kept; delete it to have it made again")
        files = [with_ending(self._base, at_hand[kind]) for kind in kinds]
        return Outcome(files, record.findings, skipped=True)

    def are_from(self, origin: Origin) -> bool:
        record = self._read()
        return record is not None and record.origin == origin

    def other_source(self) -> Path | None:
        """Another picture, of the same name, from which an earlier run made these results."""
        if record := self._read():
            other = self._base.parent / record.source
            if file_identity(other) not in (None, file_identity(self._source)):
                return other.resolve()
        return None

    def save(self, origin: Origin, files: dict[str, bytes], findings: Findings) -> Outcome:
        """Replace the earlier results with `files`, by ending: all of them, or none."""
        digests = {ending: digest(data) for ending, data in files.items()}
        if not self._records.is_dir():
            self._base.parent.mkdir(parents=True, exist_ok=True)
            self._records.mkdir(exist_ok=True)
        with locket.lock_file(self._records / "lock"):  # against threads and other runs
            kept, outdated = self._sort_earlier(origin, digests)
            record = _Record(self._way_to_source(), origin, kept | digests, outdated, findings)
            written = {with_ending(self._base, ending): data for ending, data in files.items()}
            # The staged names are fixed, so that resuming clears up after a run that was killed.
            everything = {self._record_path: json.dumps(record).encode(), **written}
            write_together(everything, self._records / self._base.name, durable=False)
            for ending in outdated.keys() - files.keys():
                with_ending(self._base, ending).unlink(missing_ok=True)
        return Outcome(list(written), findings)

    def _sort_earlier(
        self, origin: Origin, digests: dict[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Our files that still hold, and those that do not. Any other in the way is an error."""
        record = self._read()
        recorded = [*record.files.items(), *record.outdated.items()] if record else []
        found = self._digests([*digests, *dict(recorded)])
        ours = {ending: value for ending, value in found.items() if (ending, value) in recorded}
        for ending, value in digests.items():
            if ending not in ours and found.get(ending, value) != value:
                raise FileExistsError(
                    f"{with_ending(self._base, ending)} is in the way: it was edited, or is not "
                    "typicalcut's; move or delete it, or choose another folder"
                )
        if record is None:
            return {}, {}
        if ours and record.origin.picture != origin.picture and (other := self.other_source()):
            raise FileExistsError(name_taken(self._base, other))
        kept = dict(ours.items() & record.files.items()) if record.origin == origin else {}
        return kept, dict(ours.items() - (kept | digests).items())

    def _digests(self, endings: Sequence[str]) -> dict[str, str]:
        """An empty file, as a power cut leaves it, counts as none."""
        paths = {ending: with_ending(self._base, ending) for ending in endings}
        return {
            ending: file_digest(path)
            for ending, path in paths.items()
            if path.is_file() and path.stat().st_size
        }

    def _way_to_source(self) -> str:
        source = os.path.realpath(self._source)
        with suppress(ValueError):  # On Windows, there is no way from one drive to another.
            return os.path.relpath(source, os.path.realpath(self._base.parent))
        return source

    def _read(self) -> _Record | None:
        with suppress(FileNotFoundError, ValueError):
            match json.loads(self._record_path.read_bytes()):
                case [
                    str(source),
                    [str(), str()] as origin,
                    dict(files),
                    dict(outdated),
                    [int(), float() | None, float() | None] as findings,
                ] if {*files, *outdated} <= set(RESULT_ENDINGS):
                    return _Record(source, Origin(*origin), files, outdated, Findings(*findings))
        return None


def name_taken(base: Path, other: Path) -> str:
    return f"{base} names the results of {other}; delete them, or choose another folder"
