"""What the command prints."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

# A file's name could otherwise forge a line, or steer the terminal. Our own lists are indented.
_CONTROLS = re.compile(r"(?!\n  )[\x00-\x1f\x7f-\x9f]")
_UNDECODED_BYTES = re.compile(r"[\udc80-\udcff]")


def say(message: str) -> None:
    """Print a line on stderr, above the progress bar if there is one."""
    line = _printable(f"typicalcut: {message.rstrip()}", sys.stderr)
    try:
        if tqdm := getattr(sys.modules.get("tqdm"), "tqdm", None):
            tqdm.write(line, file=sys.stderr)
        else:
            print(line, file=sys.stderr)
    except OSError:
        _abandon(sys.stderr)


def report(*lines: str) -> None:
    """Print lines on stdout."""
    with _writing_to_stdout():
        print(*(_printable(line, sys.stdout) for line in lines), sep="\n", flush=True)


def pour(chunks: Iterable[bytes]) -> None:
    """Write a file to stdout as it is."""
    with _writing_to_stdout():
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()


@contextmanager
def _writing_to_stdout() -> Iterator[None]:
    """If its reader has gone, as `head` does, the work goes on."""
    try:
        yield
    except OSError as error:
        _abandon(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise OSError(error.errno, error.strerror, "standard output") from None


def open_missing_streams() -> None:
    """Python gives None for a stream that was closed when the command started."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115


def with_bytes_spelled(text: str) -> str:
    r"""Write the bytes of a file's name that are not UTF-8 as \xff."""
    return _UNDECODED_BYTES.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


def _printable(line: str, stream: TextIO) -> str:
    line = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], with_bytes_spelled(line))
    encoding = stream.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def _abandon(stream: TextIO) -> None:
    """What is left in its buffer would fail again when Python exits."""
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def describe(error: BaseException) -> str:
    """Put an error in a user's words."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        # NumPy's own message is about an array that the user never saw.
        return (type(error) is MemoryError and str(error)) or "not enough memory"
    if isinstance(error, ValueError | TypeError | OSError | ModuleNotFoundError):
        return in_options(str(error))
    return f"{type(error).__name__}: {error}"


@contextmanager
def progress(total: int, unit: str = "picture") -> Iterator[Callable[[], object]]:
    """Show a bar for a batch on a terminal, and yield the function that advances it."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False) as bar:
        yield bar.update


@contextmanager
def library_messages() -> Iterator[None]:
    """Show the library's notices, and hide decoders' remarks on files that we report on."""
    ours, tifffile = logging.getLogger("typicalcut"), logging.getLogger("tifffile")
    levels = ours.level, tifffile.level
    handler = _SayHandler()
    ours.addHandler(handler)
    ours.setLevel(logging.INFO)
    tifffile.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            warnings.showwarning = _say_warning
            yield
    finally:
        ours.removeHandler(handler)
        ours.setLevel(levels[0])
        tifffile.setLevel(levels[1])


def in_options(message: str) -> str:
    """Spell the library's advice, such as background=0, as the command's options."""
    message = re.sub(r"(?<!\w)(background|ignore|steps)=(-?\d+)", r"--\1 \2", message)
    message = re.sub(r'(?<!\w)(axes|labelled)="([\w-]+)"', r"--\1 \2", message)
    return message.replace("photos=True", "--photos")


def _say_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {in_options(' '.join(str(message).split()))}")


class _SayHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
