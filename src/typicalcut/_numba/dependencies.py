"""What Numba freezes into a kernel's machine code, so that the cache can tell when it is stale."""

import hashlib
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


def fingerprint(function: Any, argument_types: Any) -> list[str]:
    """The source files, constants and layouts of tuples that `function` is compiled from."""
    return [*_describe((function, *_classes(argument_types)), (), set())]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


@cache
def source_digest(path: str) -> str:
    return digest(Path(path).read_bytes())


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """`names` are those that the code at hand uses, and so the attributes that it can reach."""
    if callable(value):  # A kernel, a helper or an intrinsic stands for its Python function.
        value = getattr(value, "py_func", None) or getattr(value, "_defn", None) or value
    if isinstance(value, FunctionType) and not _is_library(value.__module__):
        if value not in seen:
            seen.add(value)
            yield from _describe_function(value, seen)
        yield value.__qualname__
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_library(value.__name__) and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe_names(vars(value), names, seen)
    elif isinstance(value, tuple):
        yield repr(getattr(value, "_fields", len(value)))
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {digest(value.tobytes())}"
    elif isinstance(value, type):
        layout = ("__qualname__", "_fields", "_field_defaults", "__members__")
        yield repr([getattr(value, name, None) for name in layout])
    elif isinstance(value, int | float | complex | str | bytes | Enum | np.generic | np.dtype):
        yield repr(value)
    else:  # Its repr may hold an address, which differs from run to run.
        yield getattr(value, "__name__", type(value).__name__)


def _describe_function(function: FunctionType, seen: set[Any]) -> Iterator[str]:
    yield source_digest(function.__code__.co_filename)
    names = tuple(dict.fromkeys(_names(function.__code__)))
    yield from _describe_names(function.__globals__, names, seen)
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    yield from _describe((function.__defaults__, *enclosed), names, seen)


def _describe_names(space: dict[str, Any], names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    for name in names:
        if name in space:
            yield from _describe(space[name], names, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _classes(numba_types: Any) -> Iterator[type]:
    """The NamedTuples and enums among arguments. Numba's signature omits their fields' names."""
    for kind in numba_types:
        if hasattr(kind, "instance_class"):
            yield kind.instance_class
        yield from _classes(getattr(kind, "types", ()))


def _is_library(module: str | None) -> bool:
    return module is None or module.partition(".")[0] in _LIBRARIES
