"""Putting files on disk whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_whole(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Write a file so that a failure, or if `durable` a power cut, leaves what was there before."""
    with blamed_on(path):
        require_replaceable(path)
        target = Path(os.path.realpath(path))
        temporary = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with temporary.open("xb") as file:
                with suppress(OSError):  # There may be no earlier file, or no modes on this disk.
                    shutil.copymode(target, temporary)
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(target)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            raise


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
