"""Parsing the command line, and turning failures into exit statuses."""

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from typicalcut import __version__
from typicalcut.cli import compile, console, demo, evaluate, learn, measure, segment, stopping

# Each has `add_parser(subparsers)`, and `run(options)`, which returns the exit status.
_SUBCOMMANDS = (segment, measure, learn, evaluate, demo, compile)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    console.open_missing_streams()
    try:
        options = build_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with stopping.as_interruption(), _rare_garbage_collection(), console.library_messages():
            return options.run(options)
    except KeyboardInterrupt as interruption:
        console.say("interrupted")
        number = stopping.signal_of(interruption)
        if argv is None and number == signal.SIGINT:
            # A shell's loop stops only if we die of the signal, which Python then sees to.
            sys.excepthook = lambda *_: None
            raise
        return 128 + number
    except Exception as error:
        console.say(f"error: {console.describe(error)}")
        return 1


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="typicalcut",
        description="Segment images, with a probability for every boundary.",
        epilog="Try `typicalcut demo`, then `typicalcut segment photo.jpg -o results`.",
    )
    parser.add_argument("--version", action="version", version=f"typicalcut {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for subcommand in _SUBCOMMANDS:
        subcommand.add_parser(subparsers).set_defaults(run=subcommand.run)
    return parser


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Scanning Numba's many long-lived objects, while loading and at exit, costs 0.3 s."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
