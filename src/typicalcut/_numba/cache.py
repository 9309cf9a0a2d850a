"""How every kernel is compiled and cached."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from typicalcut.core.saving import write_whole

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use. It releases the GIL, so threads can share the work."""
    _file_digest(function.__code__.co_filename)  # now, in case the file is replaced while we run
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    try:
        compiled._cache = _KernelCache(function)
    except RuntimeError:  # No folder is writable.
        compiled._cache = _NoCache()
    return compiled


def helper(function: Kernel) -> Kernel:
    """Compile a small function into the kernels that call it. It may not allocate."""
    _file_digest(function.__code__.co_filename)
    # Without Numba's runtime, passing an array costs no atomic reference counting.
    return numba.njit(
        function, error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True
    )


class _KernelCache(FunctionCache):
    """Numba's disk cache, made safe from edited helpers, concurrent processes and damage."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._select_file(signature, context.codegen())
        found = super().load_overload(signature, context)
        if found is None:
            _announce("Compiling for this machine; later runs start faster.")
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._select_file(signature, compiled.codegen)
        with suppress(OSError):  # A full disk must not stop the work.
            super().save_overload(signature, compiled)

    def _select_file(self, signature: Any, codegen: Any) -> None:
        # Numba numbers a function's variants in one index, which two processes can garble.
        variant = _digest(repr((signature, codegen.magic_tuple())).encode())
        sources = sorted(_source_files(self._py_func, set()))
        self._cache_file = _SealedFile(
            Path(self._cache_path, f"{self._impl.filename_base}-{variant}.kernel"),
            [numba.__version__, *map(_file_digest, sources)],
        )


class _SealedFile:
    """Machine code behind a digest of itself and its origin, so damaged or stale code never runs.

    Numba's own index and data are two files, which a full disk or Ctrl-C can leave out of step.
    """

    def __init__(self, path: Path, origin: list[str]) -> None:
        self._path, self._origin = path, origin

    def load(self, key: Any) -> Any:
        try:
            seal, _, code = self._path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return pickle.loads(code) if seal == self._seal(key, code) else None

    def save(self, key: Any, compiled: Any) -> None:
        code = dumps(compiled)
        write_whole(self._path, self._seal(key, code) + b"\n" + code, durable=False)

    def _seal(self, key: Any, code: bytes) -> bytes:
        return _digest(repr((self._origin, key)).encode() + code).encode()


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("Compiling. To do that only once, set NUMBA_CACHE_DIR to a writable folder.")


def _source_files(function: Any, seen: set[Any]) -> set[str]:
    """The files whose code ends up in `function`."""
    seen.add(function)
    files = {__file__, function.__code__.co_filename}
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        callee = getattr(used, "py_func", None) or getattr(used, "_defn", None)
        if callee and callee not in seen:
            files |= _source_files(callee, seen)
    return files


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


@cache
def _file_digest(path: str) -> str:
    return _digest(Path(path).read_bytes())


@cache
def _announce(message: str) -> None:
    logging.getLogger("typicalcut").info(message)
