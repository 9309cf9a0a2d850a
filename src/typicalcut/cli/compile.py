"""`typicalcut compile`: do the first run's compiling now, for every feature."""

from __future__ import annotations

import argparse

from typicalcut.cli import arguments, console


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "compile",
        help="compile everything ahead, for containers and clusters",
        description="Compile every feature's kernels, so that later runs seldom have to.",
        epilog="They are compiled for this kind of processor. NUMBA_CACHE_DIR names their folder.",
    )
    arguments.add_workers(parser)
    return parser


def run(options: argparse.Namespace) -> int:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from typicalcut._numba.ahead import compile_entry, jobs
    from typicalcut._numba.cache import can_cache
    from typicalcut._numba.threads import resolve_workers

    if not can_cache():
        raise ValueError("no folder for compiled code can be written; set NUMBA_CACHE_DIR to one")
    entries = list({repr(entry): entry for job in jobs().values() for entry in job}.values())
    pool = ProcessPoolExecutor(min(resolve_workers(options.workers), 16), get_context("spawn"))
    try:
        with console.progress(len(entries), "kernel") as advance:
            for _ in pool.map(compile_entry, entries):
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    console.report(f"{len(entries)} kernels are ready")
    return 0
