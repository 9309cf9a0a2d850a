"""Working through many files at once, where one failure must not stop the rest."""

import errno
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from typicalcut.cli import console

Outcome = TypeVar("Outcome")

# After one of these, every other file would fail in the same way.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def run_batch(
    jobs: Sequence[tuple[Path, Callable[[], Outcome]]], threads: int
) -> tuple[list[Outcome], int]:
    """Run each file's job; return the outcomes of those that worked and how many failed."""
    outcomes, failures = [], 0
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [(path, pool.submit(job)) for path, job in jobs]
        with console.progress(len(jobs)) as advance:
            # Popped, because a failed future keeps its whole picture alive in its traceback.
            futures.reverse()
            while futures:
                path, future = futures.pop()
                try:
                    outcomes.append(future.result())
                except Exception as error:
                    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                        raise
                    failures += 1
                    _report_failure(path, error)
                advance()
    except KeyboardInterrupt:
        _finish_running_jobs(pool)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes, failures


def _report_failure(path: Path, error: Exception) -> None:
    message = console.describe(error)
    console.say(f"error: {message}" if f"{path}:" in message else f"error: {path}: {message}")


def _finish_running_jobs(pool: ThreadPoolExecutor) -> None:
    pool.shutdown(wait=False, cancel_futures=True)
    if threading.current_thread() is not threading.main_thread():
        return
    console.say("finishing the pictures in progress; press Ctrl-C again to stop at once")
    # Threads cannot be interrupted, so the second Ctrl-C has to end the process.
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        pool.shutdown()
    finally:
        signal.signal(signal.SIGINT, previous)
