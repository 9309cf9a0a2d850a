"""A picture's results on disk, with the record of what they were made from.

A file is ours to replace only while its bytes have a recorded digest. The record is written before
the files and lists their predecessors too, so a run that dies leaves no file unaccounted for.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import locket

from typicalcut.cli import console
from typicalcut.cli.naming import (
    ALL_ENDINGS,
    RECORDS_FOLDER,
    TILED_ENDING,
    file_identity,
    with_ending,
)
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
    thumbnail: str  # for the report: a JPEG in Base64, or nothing


class Results:
    """The files that are made from `source`, whose paths are `base` and an ending."""

    def __init__(self, source: Path, base: Path, record: Path | None = None) -> None:
        """`record` is what to name their record after, if not `base`."""
        self._source, self._base = source, base
        self._records = base.parent / RECORDS_FOLDER
        self._record_path = _record_path(record or base)

    def current(self, origin: Origin, kinds: Sequence[str]) -> Outcome | None:
        """The results, if every kind is there from this `origin`. An edited file counts."""
        record = _read(self._record_path)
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
        files = [with_ending(self._base, ending) for ending in at_hand.values()]
        return Outcome(files, record.findings, skipped=True)

    def are_from(self, origin: Origin) -> bool:
        record = _read(self._record_path)
        return record is not None and record.origin == origin

    def other_source(self) -> Path | None:
        """Another picture, of the same name, from which an earlier run made these results."""
        if record := _read(self._record_path):
            other = self._base.parent / record.source
            if file_identity(other) not in (None, file_identity(self._source)):
                return other.resolve()
        return None

    def save(
        self,
        origin: Origin,
        files: Mapping[str, bytes | Path],
        findings: Findings,
        thumbnail: str = "",
    ) -> Outcome:
        """Replace the earlier results with `files`, by ending: all of them, or none.

        One that is too large for memory is given as the path of a file to copy.
        """
        digests = {
            ending: file_digest(data) if isinstance(data, Path) else digest(data)
            for ending, data in files.items()
        }
        if not self._records.is_dir():
            self._base.parent.mkdir(parents=True, exist_ok=True)
            self._records.mkdir(exist_ok=True)
        with locked(self._base.parent):
            kept, outdated = self._sort_earlier(origin, digests)
            current = digests | {ending: kept[ending] for ending in sorted(kept.keys() - digests)}
            record = _Record(self._way_to_source(), origin, current, outdated, findings, thumbnail)
            written = {
                with_ending(self._base, ending): _blocks(data) if isinstance(data, Path) else data
                for ending, data in files.items()
            }
            # The staged names are fixed, so that resuming clears up after a run that was killed.
            everything = {self._record_path: json.dumps(record).encode(), **written}
            write_together(everything, self._records / self._base.name, durable=False)
            for ending in outdated.keys() - files.keys():
                with_ending(self._base, ending).unlink(missing_ok=True)
        return Outcome([with_ending(self._base, ending) for ending in current], findings)

    def _sort_earlier(
        self, origin: Origin, digests: dict[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Our files that still hold, and those that do not. Any other in the way is an error."""
        record = _read(self._record_path)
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


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**20), b"")


def locked(folder: Path) -> AbstractContextManager[Any]:
    """Keeps threads and other runs from writing results there. Its folder of records exists."""
    return locket.lock_file(folder / RECORDS_FOLDER / "lock")


def stored_thumbnail(labels: Path) -> str:
    """Of the picture that has these labels."""
    name = (
        labels.name if labels.name.endswith(TILED_ENDING) else labels.name.rpartition(".labels.")[0]
    )
    record = _read(_record_path(labels.with_name(name)))
    return record.thumbnail if record else ""


def _record_path(base: Path) -> Path:
    return base.parent / RECORDS_FOLDER / f"{base.name}.json"


def _read(path: Path) -> _Record | None:
    with suppress(FileNotFoundError, ValueError):
        match json.loads(path.read_bytes()):
            case [
                str(source),
                [str(), str()] as origin,
                dict(files),
                dict(outdated),
                found,
                *more,
            ] if {*files, *outdated} <= set(ALL_ENDINGS):
                thumbnail = str(more[0]) if more else ""  # Release 0.1.0 kept none.
                findings = Findings.from_json(found)
                return _Record(source, Origin(*origin), files, outdated, findings, thumbnail)
    return None


def name_taken(base: Path, other: Path) -> str:
    return f"{base} names the results of {other}; delete them, or choose another folder"
