"""Measure one case in a process of its own, which is ended if it hangs (Linux)."""

import copy
import ctypes
import math
import multiprocessing
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from numba.core.event import install_recorder

from benchmarks.measuring import process_mib
from benchmarks.scaling.cases import CASES

LIMIT_SECONDS = 60
_SETUP_SECONDS = 300  # to make the input, learn a model and compile
_ENOUGH_SECONDS = 0.3
_ONCE_SECONDS = 2  # A shorter run is repeated, as the first pays for fresh pages.
_CLOCK = time.process_time if os.environ.get("CLOCK") == "cpu" else time.perf_counter

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "typicalcut.segmenting"])


class Run(NamedTuple):
    seconds: float  # the least of several; infinite if it was cut off
    mib: float  # the peak, above what the process held with its imports and input


def measure(name, peer, folder):
    """The runs at the case's size and at ten times it, of a peer or else of typicalcut."""
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_report, args=(name, peer, folder, sender))
    process.start()
    sender.close()
    runs = []
    try:
        while len(runs) < 2 and _hears(receiver, _SETUP_SECONDS):
            if not (run := _hears(receiver, LIMIT_SECONDS)):
                break
            runs.append(run)
    finally:
        process.kill()
        process.join()
    return [*runs, *[Run(math.inf, math.nan)] * 2][:2]


def _hears(receiver, seconds):
    try:
        message = receiver.poll(seconds) and receiver.recv()
    except EOFError:
        message = "its process died"
    if isinstance(message, str):
        raise ChildProcessError(message)
    return message


def _report(name, peer, folder, sender):
    os.chdir(folder)
    case = CASES[name]
    job = case.peers[peer] if peer else case.job
    try:
        job(case.make(case.size))  # compiles
        for size in (case.size, 10 * case.size):
            given = case.make(size)
            sender.send(True)
            sender.send(_run(job, given))
    except Exception as error:
        sender.send(repr(error))


def _run(job, given):
    modules = len(sys.modules)
    with install_recorder("numba:compile") as compiled:
        seconds, mib = _first_run(job, given)
    if compiled.buffer or len(sys.modules) > modules:  # A larger input may take another path.
        seconds, mib = _first_run(job, given)
    times = [seconds]
    while len(times) < 20 and sum(times) < (_ENOUGH_SECONDS if times[1:] else _ONCE_SECONDS):
        times.append(_seconds(job, copy.deepcopy(given)))
    return Run(min(times), mib)


def _first_run(job, given):
    fresh = copy.deepcopy(given)  # A result keeps what it has worked out.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = process_mib("VmRSS")
    return _seconds(job, fresh), process_mib() - before


def _seconds(job, given):
    start = _CLOCK()
    job(given)
    return _CLOCK() - start
