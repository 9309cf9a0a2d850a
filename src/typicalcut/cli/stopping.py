"""Ctrl-C, and the signals that mean the same: from `kill`, a job scheduler or a closed terminal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def as_interruption() -> AbstractContextManager[None]:
    """Make the other signals raise KeyboardInterrupt too, unless `nohup` has set them aside."""
    numbers = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(number: int, _: object) -> None:
        for each in numbers:  # `timeout` and shells send theirs twice.
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt(number)

    return _handled(numbers, interrupt)


def at_once() -> AbstractContextManager[None]:
    """Threads cannot be interrupted, so while they are waited for Ctrl-C ends the process."""
    return _handled([signal.SIGINT], signal.SIG_DFL)


def signal_of(interruption: KeyboardInterrupt) -> int:
    return interruption.args[0] if interruption.args else signal.SIGINT


@contextmanager
def _handled(numbers: list[Any], handler: Callable[..., None] | int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
