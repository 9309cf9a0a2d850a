"""Working through many files at once, where one failure must not stop the rest."""

import errno
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, TypeVar

from typicalcut.cli import console, stopping

Outcome = TypeVar("Outcome")

# After one of these, every other file would fail in the same way.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
# Enough to keep the threads busy behind a slow file, without a future for every file.
_MAX_QUEUED = 1024
# Shorter jobs are mostly Python, and threads that fight over the GIL are slower than one.
_SECONDS_WORTH_A_THREAD = 0.0035
_JOBS_AVERAGED = 8


class Batch(Generic[Outcome]):
    """What became of each file's job, in their order, even if the run was stopped."""

    def __init__(self) -> None:
        self.outcomes: dict[Path, Outcome] = {}
        self.failures: dict[Path, str] = {}

    def run_in_turn(self, jobs: Mapping[Path, Callable[[], Outcome]]) -> None:
        """For long jobs, which Ctrl-C has to stop in the middle."""
        for number, (path, job) in enumerate(jobs.items(), 1):
            if len(jobs) > 1:
                console.say(f"{path} ({number:,} of {len(jobs):,})")
            self._settle(path, job)

    def run_side_by_side(self, jobs: Mapping[Path, Callable[[], Outcome]], threads: int) -> None:
        pool, pacer = ThreadPoolExecutor(threads), _Pacer()
        submitted = ((path, pool.submit(pacer.run, job)) for path, job in jobs.items())
        futures: deque[tuple[Path, Future[Outcome]]] = deque()
        try:
            futures.extend(itertools.islice(submitted, _MAX_QUEUED))
            with console.progress(len(jobs)) as advance:
                while futures:
                    self._settle(futures[0][0], futures[0][1].result)
                    # A failed future keeps its whole picture alive in its traceback.
                    futures.popleft()
                    futures.extend(itertools.islice(submitted, 1))
                    advance()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            with stopping.at_once():
                console.say("finishing the pictures in progress; Ctrl-C now stops at once")
                pool.shutdown()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
            for path, future in futures:
                if not future.cancelled() and future.exception() is None:
                    self.outcomes[path] = future.result()

    def fail(self, path: Path, message: str) -> None:
        self.outcomes.pop(path, None)
        self.failures[path] = message
        console.say(f"error: {message}" if f"{path}:" in message else f"error: {path}: {message}")

    def _settle(self, path: Path, job: Callable[[], Outcome]) -> None:
        try:
            self.outcomes[path] = job()
        except Exception as error:  # Damaged data raises whatever its decoder likes.
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            self.fail(path, console.describe(error))


class _Pacer:
    """Lets threads run jobs at once, except while the recent ones have been very short."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._usual_seconds = _SECONDS_WORTH_A_THREAD

    def run(self, job: Callable[[], Outcome]) -> Outcome:
        with self._turn:
            if self._usual_seconds < _SECONDS_WORTH_A_THREAD:
                return self._timed(job)
        return self._timed(job)

    def _timed(self, job: Callable[[], Outcome]) -> Outcome:
        start = time.thread_time()
        outcome = job()
        seconds = time.thread_time() - start
        self._usual_seconds += (seconds - self._usual_seconds) / _JOBS_AVERAGED
        return outcome
