"""Handing a task for each tile to Dask, and keeping what the tasks make."""

import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import dask
import dask.array as da
import imagecodecs
import numpy as np
from dask.callbacks import Callback
from tqdm.auto import tqdm

from typicalcut.core.saving import write_whole
from typicalcut.tiling.tiles import Box, Tile

Arrays = dict[str, np.ndarray]


class Source(NamedTuple):
    """An image that is read a window at a time."""

    array: Any  # of Dask, or anything that can be sliced and pickled
    axes: tuple[int, ...]  # its spatial axes, then that of channels if it has one
    shape: tuple[int, ...]  # without channels
    workers: int
    spacing: tuple[float, ...] | None = None  # in units of the smallest

    def map(
        self, title: str, task: Callable[[Tile, np.ndarray], Any], tiles: Sequence[Tile]
    ) -> list[Any]:
        """`task(tile, pixels)` for each tile, with its window's channels last."""
        jobs = []
        for tile in tiles:
            parts = dict(zip(self.axes, tile.window, strict=False))
            box = tuple(parts.get(axis, slice(None)) for axis in range(len(self.axes)))
            job = partial(_on_pixels, task, tile, self.axes)
            if isinstance(self.array, da.Array):
                jobs.append(delayed(job, self.array[box]))
            else:
                jobs.append(delayed(partial(_on_window, job, self.array, box)))
        return run(title, jobs, self.workers)


def _on_window(job: Callable[[np.ndarray], Any], array: Any, box: Box) -> Any:
    return job(array[box])


def _on_pixels(task: Callable[..., Any], tile: Tile, axes: Sequence[int], window: Any) -> Any:
    if np.ma.is_masked(window):
        raise ValueError("an image in tiles cannot have masked pixels; fill them in")
    pixels = np.asarray(window).transpose(axes)
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    return task(tile, pixels if pixels.ndim > len(tile.core) else pixels[..., None])


def delayed(job: Callable[..., Any], *inputs: Any) -> Any:
    return dask.delayed(job, name="tile", pure=False)(*inputs)


def run(title: str, jobs: list[Any], workers: int) -> list[Any]:
    """Compute on the current `distributed` client, or else on threads. A terminal shows a bar."""
    with tqdm(total=len(jobs), desc=title, unit="tile", leave=False, disable=None) as bar:
        if client := _current_client():
            from distributed import as_completed

            futures = client.compute(jobs)
            try:
                for _ in as_completed(futures, with_results=True):
                    bar.update()
                return client.gather(futures)
            finally:
                client.cancel(futures)
        keys = {job.key for job in jobs}
        with Callback(posttask=lambda key, *_: bar.update(key in keys)):
            return list(dask.compute(*jobs, num_workers=workers))


def _current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


class TileStore:
    """A folder of results by tile. Each is there whole or not at all, so work can resume."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def temporary(cls) -> Self:
        """One that is deleted with the last array that reads from it in this process."""
        store = cls(Path(tempfile.mkdtemp(prefix="typicalcut-")))
        weakref.finalize(store, shutil.rmtree, store.folder, ignore_errors=True)
        return store

    def missing(self, kind: str, tiles: Sequence[Tile]) -> list[Tile]:
        return [tile for tile in tiles if not self._path(kind, tile).exists()]

    def save(self, kind: str, tile: Tile, arrays: Arrays) -> None:
        if not self.folder.is_dir():
            raise OSError(
                f"a worker cannot see {self.folder}; the output must be in a folder that all share"
            )
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_whole(self._path(kind, tile), bytes(imagecodecs.zstd_encode(buffer.getvalue(), 1)))

    def load(self, kind: str, tile: Tile) -> Arrays:
        path = self._path(kind, tile)
        try:
            data = imagecodecs.zstd_decode(path.read_bytes())
        except imagecodecs.ZstdError:
            raise ValueError(f"{path} is damaged; delete it, and run again") from None
        with np.load(io.BytesIO(data)) as arrays:
            return dict(arrays)

    def _path(self, kind: str, tile: Tile) -> Path:
        return self.folder / f"{kind}.{tile.name}"
