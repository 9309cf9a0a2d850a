"""Working through many files at once, where one failure must not stop the rest."""

import errno
import itertools
import signal
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from typicalcut.cli import console

Outcome = TypeVar("Outcome")

# After one of these, every other file would fail in the same way.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
# Enough to keep the threads busy behind a slow file, without a future for every file.
_MAX_QUEUED = 1024


def run_batch(
    jobs: Sequence[tuple[Path, Callable[[], Outcome]]], threads: int
) -> tuple[list[Outcome], dict[Path, str]]:
    """Run each file's job; return the outcomes of those that worked, and why the others failed."""
    outcomes, failures = [], {}
    pool = ThreadPoolExecutor(threads)
    try:
        submitted = ((path, pool.submit(job)) for path, job in jobs)
        futures = deque(itertools.islice(submitted, _MAX_QUEUED))
        with console.progress(len(jobs)) as advance:
            while futures:
                # Popped, because a failed future keeps its whole picture alive in its traceback.
                path, future = futures.popleft()
                futures.extend(itertools.islice(submitted, 1))
                try:
                    outcomes.append(future.result())
                except Exception as error:
                    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                        raise
                    failures[path] = console.describe(error)
                    report_failure(path, failures[path])
                advance()
    except KeyboardInterrupt:
        _finish_running_jobs(pool)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes, failures


def report_failure(path: Path, message: str) -> None:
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
