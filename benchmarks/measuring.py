"""Run each contender in a process of its own, so that its peak memory is its own (Linux)."""

import logging.handlers
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Figures(NamedTuple):
    seconds: float  # the mean over inputs of the median over repeats
    busy_cores: float
    peak_mib: float  # of the whole process, with its imports and input


def process_mib(field="VmHWM"):
    """This process's peak memory, or with "VmRSS" what it holds now."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def measure(contender, inputs, repeats):
    """Time `contender(array)` on each input, after a warm-up on a corner of the first.

    Compiling costs time and memory, so a run that compiled anything is done again.
    """
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.npy") for index in range(len(inputs))]
        for path, array in zip(paths, inputs, strict=True):
            np.save(path, array)
        for _ in range(2):
            with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
                figures, compiled = pool.submit(_measure_here, contender, paths, repeats).result()
            if not compiled:
                break
        return figures


def _measure_here(contender, paths, repeats):
    notices = logging.handlers.BufferingHandler(10)  # The product announces that it compiles.
    logging.getLogger("typicalcut").addHandler(notices)
    logging.getLogger("typicalcut").setLevel(logging.INFO)
    first = np.load(paths[0], mmap_mode="r")
    contender(np.array(first[tuple(slice(48) for _ in first.shape)]))
    del first
    medians, wall, cpu = [], 0.0, 0.0
    for path in paths:
        array, times = np.load(path), []
        for _ in range(repeats):
            start, cpu_start = time.perf_counter(), time.process_time()
            contender(array)
            times.append(time.perf_counter() - start)
            cpu += time.process_time() - cpu_start
        medians.append(statistics.median(times))
        wall += sum(times)
    return Figures(statistics.mean(medians), cpu / wall, process_mib()), bool(notices.buffer)


def compare(title, contenders, inputs, repeats):
    """Print a table of the contenders, with speeds relative to the first."""
    print(f"\n### {title}\n\n| | Time | Speed | Busy cores | Peak memory |\n|---|---|---|---|---|")
    baseline = None
    for name, contender in contenders.items():
        seconds, cores, peak = measure(contender, inputs, repeats)
        baseline = baseline or seconds
        took = duration(seconds)
        print(
            f"| {name} | {took} | {baseline / seconds:.1f}× | {cores:.1f} | {peak:,.0f} MiB |",
            flush=True,
        )
