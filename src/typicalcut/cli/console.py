"""What the command prints."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    """Print a line on stderr, above the progress bar if there is one."""
    line = f"typicalcut: {message}"
    if tqdm := getattr(sys.modules.get("tqdm"), "tqdm", None):
        tqdm.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr)


def report(line: str) -> None:
    """Print a line on stdout, even if it names a file that stdout's encoding cannot."""
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding))


def describe(error: BaseException) -> str:
    """Put an error in a user's words."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, ValueError | TypeError | OSError | ModuleNotFoundError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def count(number: int, noun: str) -> str:
    """Return "1 picture" or "2 pictures"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress(total: int) -> Iterator[Callable[[], object]]:
    """Show a bar for a batch on a terminal, and yield the function that advances it."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="picture", leave=False) as bar:
        yield bar.update


@contextmanager
def library_messages() -> Iterator[None]:
    """Show the library's notices, and hide decoders' remarks on files that we report on."""
    import cv2

    ours, tifffile = logging.getLogger("typicalcut"), logging.getLogger("tifffile")
    levels = ours.level, tifffile.level, cv2.utils.logging.getLogLevel()
    handler = _SayHandler()
    ours.addHandler(handler)
    ours.setLevel(logging.INFO)
    tifffile.setLevel(logging.CRITICAL)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            warnings.showwarning = _say_warning
            yield
    finally:
        ours.removeHandler(handler)
        ours.setLevel(levels[0])
        tifffile.setLevel(levels[1])
        cv2.utils.logging.setLogLevel(levels[2])


def in_options(message: str) -> str:
    """Spell the library's advice, such as background=0, as the command's options."""
    message = re.sub(r"(?<!\w)(background|ignore|steps)=(-?\d+)", r"--\1 \2", message)
    return message.replace("photos=True", "--photos")


def _say_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {in_options(' '.join(str(message).split()))}")


class _SayHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
