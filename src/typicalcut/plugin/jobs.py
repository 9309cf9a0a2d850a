"""Work that runs off the interface thread."""

import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

Report = Callable[[str], None]
Job = tuple[Callable[[Report], Any], Callable[[Any], None]]


class StoppedError(Exception):
    """Raised inside a job that is no longer wanted, when it next reports."""


class Jobs(QObject):
    """Runs one job at a time. Of those that wait, only the latest is kept.

    The signals, and each job's `finish`, arrive on the interface thread.
    """

    reported = Signal(str)
    failed = Signal(object)
    idle = Signal()
    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._running: Job | None = None
        self._waiting: Job | None = None
        self._stopping = threading.Event()
        self._ended.connect(self._finish)
        QCoreApplication.instance().aboutToQuit.connect(self.stop)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def submit(self, work: Callable[[Report], Any], finish: Callable[[Any], None]) -> None:
        self._waiting = work, finish
        if not self.busy:
            self._start_next()

    def stop(self) -> None:
        """Drop what waits, and the result of what runs."""
        self._waiting = None
        self._stopping.set()

    def _start_next(self) -> None:
        self._running, self._waiting = self._waiting, None
        if self._running is None:
            self.idle.emit()
            return
        self._stopping.clear()
        thread = threading.Thread(target=self._run, args=self._running[:1], name="typicalcut")
        # Not at once: napari announces a stroke just before it writes it.
        QTimer.singleShot(0, lambda: thread.start())

    def _run(self, work: Callable[[Report], Any]) -> None:
        outcome: tuple[Any, Exception | None]
        try:
            outcome = work(self._report), None
        except Exception as error:
            outcome = None, error
        self._ended.emit(*outcome)

    def _report(self, line: str) -> None:
        if self._stopping.is_set():
            raise StoppedError
        self.reported.emit(line)

    def _finish(self, value: Any, error: Exception | None) -> None:
        assert self._running
        try:
            if self._stopping.is_set():
                self.reported.emit("Stopped.")
            elif error:
                self.failed.emit(error)
            else:
                self._running[1](value)
        finally:
            self._start_next()
