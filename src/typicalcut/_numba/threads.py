"""The one thread pool. Kernels release the GIL, so threads use every core."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from typicalcut.core.checks import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")


def resolve_workers(workers: int | None) -> int:
    """The number of threads to use: by default, one per core that this process may run on."""
    if workers is not None:
        return whole_number("workers", workers, minimum=1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(length: int, parts: int) -> list[tuple[int, int]]:
    """Split `range(length)` into at most `parts` nearly equal (start, stop) pairs."""
    parts = max(1, min(parts, length))
    return [(length * part // parts, length * (part + 1) // parts) for part in range(parts)]


def run_all(task: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    """`[task(item) for item in items]` on up to `workers` threads, the caller's among them."""
    jobs = list(enumerate(items))
    if min(workers, len(jobs)) < 2:
        return [task(item) for _, item in jobs]
    results: list[Any] = [None] * len(jobs)
    queue = iter(jobs)

    def drain() -> None:
        try:
            for index, item in queue:
                results[index] = task(item)
        finally:
            jobs.clear()  # After an error or Ctrl-C, the other threads stop too.

    helpers = []
    with suppress(RuntimeError):  # The pool closes when the main thread ends.
        for _ in range(min(workers, len(jobs)) - 1):
            helpers.append(_pool().submit(drain))
    try:
        drain()
    finally:
        # Never waiting for a helper that has not started makes nested calls safe.
        started = [future for future in helpers if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(2, resolve_workers(None)), thread_name_prefix="typicalcut")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
