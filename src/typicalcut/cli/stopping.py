"""Ctrl-C, and the signals that mean the same: from `kill`, a job scheduler or a closed terminal."""

import _thread
import math
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_ECHO_SECONDS = 0.2
_RETRY_SECONDS = 0.01


def as_interruption() -> AbstractContextManager[None]:
    """Make each of the signals raise KeyboardInterrupt, unless `nohup` has set it aside."""
    usual = signal.SIG_DFL, signal.default_int_handler
    last = -math.inf

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last
        if _is_in_compiler(frame):
            threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number]).start()
        elif time.monotonic() > last + _ECHO_SECONDS:  # `timeout` and shells send theirs twice.
            last = time.monotonic()
            raise KeyboardInterrupt(number)

    return _handled([number for number in _SIGNALS if signal.getsignal(number) in usual], interrupt)


def _is_in_compiler(frame: FrameType | None) -> bool:
    """LLVM calls back into Python, where an exception would be printed and dropped."""
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    return any(module.startswith("llvmlite.binding") for module in modules)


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
