"""Files with fixed names, such as summary.csv, that are ours to replace unless they were edited."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from typicalcut.cli.naming import RECORDS_FOLDER
from typicalcut.core.digests import RunningDigest, file_digest
from typicalcut.core.saving import write_together, write_whole


def own_path(wish: Path) -> Path:
    """Of NAME, NAME-2, ..., the first that is free, or has a file of ours that nobody edited."""
    for number in itertools.count(1):
        path = wish if number == 1 else wish.with_stem(f"{wish.stem}-{number}")
        with suppress(OSError):
            if _seal_of(path).read_bytes() == file_digest(path).encode():
                break
        if not os.path.lexists(path):
            break
    return path


def clear(wish: Path) -> Path:
    """Delete our earlier file, and return a name that no file of the user's has."""
    path = own_path(wish)
    path.unlink(missing_ok=True)
    return path


def write(wish: Path, chunks: Iterable[bytes]) -> Path:
    """The caller holds the folder's lock. The seal is on disk before the file has its name."""
    path = clear(wish)

    def sealing() -> Iterator[bytes]:
        running = RunningDigest()
        yield from map(running.passed, chunks)
        write_whole(_seal_of(path), running.value().encode(), durable=False)

    write_together({path: sealing()}, _seal_of(path), durable=False)
    return path


def _seal_of(path: Path) -> Path:
    """The file that holds its digest, which tells whether the user has edited it."""
    return path.parent / RECORDS_FOLDER / f"{path.name}.digest"
