"""Compile kernels in other processes, since Numba compiles on one thread. They share its cache.

`data/kernels.json` lists the kernels that each job calls, in order, with their arguments' types.
An entry that is missing or out of date costs only time.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from typicalcut._numba.threads import resolve_workers

LISTS = Path(__file__).parents[1] / "data" / "kernels.json"
_MOST_HELPERS = 3  # Each takes about 250 MiB.
_WORTH_A_HELPER = 6  # kernels

Entry = list[Any]  # a kernel's name, and a description of each argument
_helpers: list[subprocess.Popen] = []
_is_helper = False


@cache
def jobs() -> dict[str, list[Entry]]:
    return json.loads(LISTS.read_bytes())


def entry_of(function: Any, argument_types: Any) -> Entry:
    return [_name(function), *map(_description, argument_types)]


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _description(kind: Any) -> Any:
    if hasattr(kind, "layout"):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + " readonly" * (not kind.mutable)
    if hasattr(kind, "types"):
        name = _name(kind.instance_class) if hasattr(kind, "instance_class") else None
        return [name, *map(_description, kind.types)]
    return str(kind)


def _type(description: Any) -> Any:
    from numba import types

    if isinstance(description, list):
        name, *items = description
        return types.BaseTuple.from_types([*map(_type, items)], name and resolve_name(name))
    if description == "NumPyRandomGeneratorType":
        return types.NumPyRandomGeneratorType(description)
    name, *array = description.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(array[0]), array[1], len(array) > 2) if array else scalar


def compile_entry(entry: Entry) -> None:
    """For a process that does nothing else."""
    global _is_helper
    _is_helper = True
    resolve_name(entry[0]).compile(tuple(map(_type, entry[1:])))


def start_helpers(missing: Entry, locks: str) -> None:
    """Have the job that begins with `missing` compiled from its end, while the caller goes on."""
    # In a program that embeds Python, the executable is that program.
    can_start = Path(sys.executable or "").name.lower().startswith("python")
    if _is_helper or not can_start or any(helper.poll() is None for helper in _helpers):
        return
    places = {job: listed.index(missing) for job, listed in jobs().items() if missing in listed}
    if not places:
        return
    job = min(places, key=places.__getitem__)
    left = len(jobs()[job]) - places[job]
    count = min(resolve_workers(None) - 1, _MOST_HELPERS, left // _WORTH_A_HELPER)
    program = f"import sys, {__name__} as ahead; ahead._help(*sys.argv[1:])"
    for share in range(count):
        with suppress(OSError):
            _helpers.append(
                subprocess.Popen(
                    [sys.executable, "-P", "-c", program, job, str(share), str(count), locks],
                    env=os.environ
                    | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            )


def _help(job: str, share: str, count: str, locks: str) -> None:
    import locket

    # Of many programs that start at once, only the first one's helpers get past this.
    with locket.lock_file(Path(locks, f"typicalcut-helper-{share}.lock"), timeout=0):
        for entry in jobs()[job][::-1][int(share) :: int(count)]:
            compile_entry(entry)


@atexit.register
def _stop_helpers() -> None:
    for helper in _helpers:
        helper.kill()
        helper.wait()
