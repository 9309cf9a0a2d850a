"""Arrays that stay on disk until they are sliced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Slicing it reads a window into a NumPy array. It pickles if `read` does."""

    read: Callable[[Box], np.ndarray]  # takes a start and a stop along every axis
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]  # the least that a read loads

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        parts = list(index) if isinstance(index, tuple) else [index]
        gap = parts.index(...) if ... in parts else len(parts)
        before, after = parts[:gap], parts[gap + 1 :]
        parts = [*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after]
        box, within = [], []
        for part, length in zip(parts, self.shape, strict=True):
            wanted = range(length)[part]
            ends = [wanted] if isinstance(wanted, int) else [*wanted[:1], *wanted[-1:]]
            box.append(slice(min(ends, default=0), max(ends, default=-1) + 1))
            within.append(0 if isinstance(wanted, int) else slice(None, None, wanted.step))
        return self.read(tuple(box))[tuple(within)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def is_lazy(value: object) -> bool:
    """Whether this is one of ours, a Zarr or Dask array, or wraps the last. It imports neither."""
    if isinstance(value, LazyArray) or type(value).__module__.partition(".")[0] == "zarr":
        return True
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def view(array: Any, order: Sequence[int], at: dict[int, int] | None = None) -> Any:
    """The axes in `order`, without reading. The others are taken at index 0, or as `at` says."""
    index = [
        slice(None) if axis in order else (at or {}).get(axis, 0)
        for axis in range(len(array.shape))
    ]
    if list(order) == list(range(len(index))):
        return array
    if hasattr(array, "transpose"):  # NumPy and Dask
        return array[tuple(index)].transpose(_ranks(order))
    shape, chunks = (tuple(sizes[axis] for axis in order) for sizes in (array.shape, array.chunks))
    return LazyArray(partial(_read_view, array, order, index), shape, array.dtype, chunks)


def mapped(
    function: Callable[[np.ndarray], np.ndarray], array: Any, ndim: int | None = None
) -> Any:
    """`function(array)`, if it treats each pixel alone. Pixels lie along the first `ndim` axes."""
    if not is_lazy(array):
        return function(array)
    shape, chunks = array.shape[:ndim], array.chunks[:ndim]
    pixel = function(np.zeros((1,) * len(shape) + array.shape[len(shape) :], array.dtype))
    rest = pixel.shape[len(shape) :]
    read = partial(_read_mapped, function, array, len(shape))
    return LazyArray(read, shape + rest, pixel.dtype, chunks + rest)


def both(first: Any, second: Any) -> Any:
    """Where two masks of one shape are true. It is lazy if either is."""
    if not (is_lazy(first) or is_lazy(second)):
        return np.logical_and(first, second)
    read = partial(_read_both, first, second)
    return LazyArray(read, tuple(first.shape), np.dtype(bool), (1,) * len(first.shape))


def repeated(array: Any, count: int) -> Any:
    """Along a new first axis, without copying or reading."""
    shape = (count, *array.shape)
    if not is_lazy(array):
        return np.broadcast_to(array, shape)
    return LazyArray(partial(_read_repeated, array), shape, array.dtype, (1,) * len(shape))


def _read_repeated(array: Any, box: Box) -> np.ndarray:
    part = np.asarray(array[box[1:]])
    return np.broadcast_to(part, (box[0].stop - box[0].start, *part.shape))


def _read_mapped(function: Callable[..., Any], array: Any, ndim: int, box: Box) -> np.ndarray:
    return function(array[box[:ndim]])[..., *box[ndim:]]


def _read_both(first: Any, second: Any, box: Box) -> np.ndarray:
    return np.logical_and(np.asarray(first[box]), np.asarray(second[box]))


def _read_view(array: Any, order: Sequence[int], index: list[Any], box: Box) -> np.ndarray:
    parts = dict(enumerate(index)) | dict(zip(order, box, strict=True))
    return array[tuple(parts.values())].transpose(_ranks(order))


def _ranks(order: Sequence[int]) -> list[int]:
    return [sorted(order).index(axis) for axis in order]
