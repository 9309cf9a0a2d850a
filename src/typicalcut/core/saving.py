"""Putting files on disk whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

Data = bytes | Iterable[bytes]  # whole, or in chunks that are written as they come

_held: ContextVar[dict[Path, bytes] | None] = ContextVar("held", default=None)


def write_whole(path: Path, data: Data, *, durable: bool = True) -> None:
    """Write a file so that a failure, or if `durable` a power cut, leaves what was there before."""
    if (held := _held.get()) is not None and path in held:
        held[path] = b"".join(_chunks(data))
        return
    with blamed_on(path):
        target = Path(os.path.realpath(path))
        write_together({target: data}, target.with_name(f".{os.urandom(8).hex()}"), durable=durable)


def write_together(files: Mapping[Path, Data], stem: Path, *, durable: bool) -> None:
    """Stage every file under a name that begins with `stem`, and only then rename them, in turn."""
    parts = {path: Path(f"{stem}.{number}.part") for number, path in enumerate(files)}
    try:
        for path, part in parts.items():
            with blamed_on(path):
                require_replaceable(path)
                _stage(part, files[path], path, durable)
        for path, part in parts.items():
            with blamed_on(path):
                part.replace(path)
    except BaseException:
        for part in parts.values():
            with suppress(OSError):
                part.unlink()
        raise


def _chunks(data: Data) -> Iterable[bytes]:
    return [data] if isinstance(data, bytes) else data


def _stage(part: Path, data: Data, earlier: Path, durable: bool) -> None:
    with part.open("wb") as file:
        with suppress(OSError):  # There may be no earlier file, or no modes on this disk.
            shutil.copymode(earlier, part)
        file.writelines(_chunks(data))
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def held_back(*paths: Path) -> Iterator[dict[Path, bytes]]:
    """Collect what this thread writes to `paths`, so that it can be written with more.

    Other files, such as a kernel that was compiled meanwhile, go to disk as ever.
    """
    files = dict.fromkeys(paths, b"")
    token = _held.set(files)
    try:
        yield files
    finally:
        _held.reset(token)


def require_replaceable(path: Path) -> None:
    """Refuse to let renaming replace what writing could not."""
    if path.exists():
        if not path.is_file():
            raise OSError(errno.EEXIST, "Not an ordinary file", str(path))
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def prepare_folder(folder: Path, room: int = 1) -> None:
    """Make the folder, and fail now rather than after the work if it cannot take `room` bytes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(room))
    except OSError as error:
        code = errno.ENOTDIR if error.errno == errno.EEXIST else error.errno or errno.EIO
        raise OSError(code, f"cannot write to the folder {folder}: {os.strerror(code)}") from None


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Make an OSError name `path`, where it would name a temporary file or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
