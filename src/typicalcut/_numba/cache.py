"""How every kernel is compiled and cached.

This uses private parts of Numba, so pyproject.toml allows only the versions that were tested.
"""

import gc
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from typicalcut._numba.ahead import entry_of, start_helpers
from typicalcut._numba.dependencies import digest, fingerprint, source_digest
from typicalcut.core.saving import write_whole

Kernel = Callable[..., Any]
_OWN_SOURCE = source_digest(__file__)  # It holds the compiler's options.


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use. It releases the GIL, so threads can share the work."""
    source_digest(function.__code__.co_filename)  # now, in case the file is replaced while we run
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled.compile = partial(_without_garbage_collection, compiled.compile)
    try:
        compiled._cache = _KernelCache(function)
    except RuntimeError:  # No folder is writable.
        compiled._cache = _NoCache()
    return compiled


def helper(function: Kernel) -> Kernel:
    """Compile a small function into the kernels that call it. It may not allocate."""
    source_digest(function.__code__.co_filename)
    # Without Numba's runtime, passing an array costs no atomic reference counting.
    return numba.njit(
        function,
        error_model="numpy",
        forceinline=True,
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )


def can_cache() -> bool:
    return isinstance(kernel(lambda: 0)._cache, _KernelCache)  # type: ignore[attr-defined]


def _without_garbage_collection(compile: Kernel, signature: Any) -> Any:
    """Scanning the compiler's many objects would take an eighth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        return compile(signature)
    finally:
        if was_on:
            gc.enable()


class _KernelCache(FunctionCache):
    """Numba's disk cache, made safe from edits elsewhere, concurrent processes and damage."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._select_file(signature, context.codegen())
        found = super().load_overload(signature, context)
        if found is None:
            _announce("Compiling for this machine; later runs start faster.")
            entry = entry_of(self._py_func, normalize_signature(signature)[0])
            start_helpers(entry, self._cache_path)
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._select_file(signature, compiled.codegen)
        with suppress(OSError):  # A full disk must not stop the work.
            super().save_overload(signature, compiled)

    def _select_file(self, signature: Any, codegen: Any) -> None:
        # Numba numbers a function's variants in one index, which two processes can garble.
        variant = digest(repr((signature, codegen.magic_tuple())).encode())
        frozen = fingerprint(self._py_func, normalize_signature(signature)[0])
        self._cache_file = _SealedFile(
            Path(self._cache_path, f"{self._impl.filename_base}-{variant}.kernel"),
            [numba.__version__, _OWN_SOURCE, *frozen],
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
        return digest(repr((self._origin, key)).encode() + code).encode()


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("Compiling. To do that only once, set NUMBA_CACHE_DIR to a writable folder.")


@cache
def _announce(message: str) -> None:
    logging.getLogger("typicalcut").info(message)
