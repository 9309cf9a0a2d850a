"""Work that runs off the interface thread."""

import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, Qt, Signal

Report = Callable[[str], None]
Work = Callable[[Report], Any]
Finish = Callable[[Any], None]


class StoppedError(Exception):
    """Raised inside a job that is no longer wanted, when it next reports."""


class Jobs(QObject):
    """Runs one job at a time. Of those that wait, only the latest is kept.

    The signals, and each job's `finish`, arrive on the interface thread.
    """

    reported = Signal(str)
    failed = Signal(object)
    idle = Signal()
    _submitted = Signal()
    _ended = Signal(object, object, object)

    def __init__(self) -> None:
        super().__init__()
        self.busy = False
        self._waiting: tuple[Work, Finish] | None = None
        self._stopping = threading.Event()
        # Not at once: napari announces a stroke just before it writes it.
        self._submitted.connect(self._start_next, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._finish)
        QCoreApplication.instance().aboutToQuit.connect(self.stop)

    def submit(self, work: Work, finish: Finish) -> None:
        self._waiting = work, finish
        if not self.busy:
            self.busy = True
            self._submitted.emit()

    def stop(self) -> None:
        """Drop what waits, and the result of what runs."""
        self._waiting = None
        self._stopping.set()

    def _start_next(self) -> None:
        job, self._waiting = self._waiting, None
        if job is None:
            self.busy = False
            self.idle.emit()
            return
        self._stopping.clear()
        threading.Thread(target=self._run, args=job, name="typicalcut").start()

    def _run(self, work: Work, finish: Finish) -> None:
        try:
            value = work(self._report)
        except Exception as error:
            self._ended.emit(finish, None, error)
        else:
            self._ended.emit(finish, value, None)

    def _report(self, line: str) -> None:
        if self._stopping.is_set():
            raise StoppedError
        self.reported.emit(line)

    def _finish(self, finish: Finish, value: Any, error: Exception | None) -> None:
        try:
            if self._stopping.is_set():
                self.reported.emit("Stopped.")
            elif error:
                self.failed.emit(error)
            else:
                finish(value)
        finally:
            self._start_next()
