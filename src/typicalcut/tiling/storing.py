"""A Zarr that is made under another name, and takes its own only when it is whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import locket

from typicalcut.core.digests import digest, file_digest
from typicalcut.core.saving import prepare_folder, write_whole
from typicalcut.tiling.running import TileStore

HIERARCHY = "hierarchy"  # how the name of that group in the labels' store begins
_KEY = "typicalcut"


class Output(os.PathLike[str]):
    """`segment` takes one in place of a path, and then stores the cut at its `level`."""

    def __init__(self, path: Path, level: float = 0.5) -> None:
        """Fails now, rather than after the work, if nothing could go there."""
        self.path, self.level = path.resolve(), level
        self._partial = self.path.with_name(f"{self.path.name}.partial")
        if self.path.exists() and self.facts() is None:
            raise FileExistsError(f"{path} is in the way: typicalcut did not write it")
        if self._partial.exists() and not all(
            entry.name.startswith(f"{_KEY}-") for entry in self._partial.iterdir()
        ):
            raise FileExistsError(f"{self._partial} is in the way: typicalcut did not write it")
        self._lock = self._partial / f"{_KEY}-lock"
        prepare_folder(self.path.parent)

    def __fspath__(self) -> str:
        return str(self.path)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other runs out, as each would delete the other's unfinished work."""
        self._partial.mkdir(exist_ok=True)
        lock = locket.lock_file(self._lock, timeout=0)
        try:
            lock.acquire()
        except locket.LockError:
            raise FileExistsError(f"another run is writing {self.path}") from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                if list(self._partial.iterdir()) == [self._lock]:
                    self._lock.unlink()
                    self._partial.rmdir()

    def facts(self) -> dict[str, Any] | None:
        return facts_of(self.path)

    def outdate(self) -> None:
        """Have the next run do all its work afresh. The labels stay until it has."""
        with self.alone():
            self._require_unedited()
            self._discard_work()
            if facts := self.facts():
                _record(self.path, {**facts, "origin": None})

    def discard(self) -> None:
        """Delete it, unless it was edited."""
        with self.alone(), suppress(FileExistsError):
            self._require_unedited()
            self._discard_work()
            self._set_aside()
            self._discard_work()

    def begin(self, origin: str) -> TileStore:
        """Keep only unfinished work from the same `origin`. Older labels stay until `finish`."""
        self._require_unedited()
        folder = self._partial / f"{_KEY}-{origin}"
        self._discard_work(keep=folder)
        folder.mkdir(exist_ok=True)
        return TileStore(folder)

    def _discard_work(self, keep: Path | None = None) -> None:
        for entry in set(self._partial.iterdir()) - {keep, self._lock}:
            shutil.rmtree(entry)

    def _require_unedited(self) -> None:
        """Viewers such as napari paint straight into the store."""
        if self.path.exists() and (self.facts() or {}).get("chunks") != chunks_digest(self.path):
            raise FileExistsError(
                f"{self.path} is in the way: it was edited; move or delete it, "
                "or choose another output"
            )

    def finish(self, folder: Path, facts: dict[str, Any]) -> None:
        """Put the Zarr `folder`, which lies in the store from `begin`, in place."""
        _record(folder, {**facts, "chunks": chunks_digest(folder)})
        self._require_unedited()
        self._set_aside()
        folder.rename(self.path)
        self._discard_work()

    def _set_aside(self) -> None:
        """By renaming, so that half of it is never left in place."""
        if self.path.exists():
            self.path.rename(self._partial / f"{_KEY}-old")


def facts_of(store: Path) -> dict[str, Any] | None:
    """What `Output.finish` recorded, if it made this."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((store / ".zattrs").read_bytes())[_KEY])
    return None


def chunks_digest(store: Path) -> str:
    """A hierarchy within is left out: it holds no work of the user's, who may delete it."""
    files = sorted(path.relative_to(store) for path in store.rglob("[!.]*") if path.is_file())
    kept = (path for path in files if not path.parts[0].startswith(HIERARCHY))
    return digest(*(f"{path.as_posix()} {file_digest(store / path)}" for path in kept))


def _record(store: Path, facts: dict[str, Any]) -> None:
    attributes = json.loads((store / ".zattrs").read_bytes())
    write_whole(store / ".zattrs", json.dumps({**attributes, _KEY: facts}, indent=2).encode())
