"""Handing a task for each tile to Dask, and keeping what the tasks make."""

import io
import shutil
import sys
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import dask
import dask.array as da
import imagecodecs
import numpy as np
from dask.callbacks import Callback
from tqdm.auto import tqdm

from typicalcut.core.digests import digest
from typicalcut.core.saving import write_whole
from typicalcut.tiling.tiles import Tile, cut_tiles

Arrays = dict[str, np.ndarray]

_JOBS_PER_THREAD = 4  # at a time, in a stream


class Source(NamedTuple):
    """An image that is read a window at a time."""

    array: Any  # of Dask, or anything that can be sliced and pickled; any channels come last
    shape: tuple[int, ...]  # without channels
    workers: int
    spacing: tuple[float, ...] | None = None  # in units of the smallest
    channels: tuple[int, ...] | None = None  # those that tasks get; None for all
    mask: Any = None  # like `array`, and false where there is no data
    proof: Any = None  # a shared `Proof`

    def map(
        self, title: str, task: Callable[[Tile, np.ndarray], Any], tiles: Sequence[Tile]
    ) -> list[Any]:
        """`task(tile, pixels)` for each tile, with its window's channels last.

        A window with masked pixels comes as a masked array, with 0 under the mask.
        """
        return run(title, [self.job(tile, task) for tile in tiles], self.workers)

    def job(self, tile: Tile, task: Callable[[Tile, np.ndarray], Any] | None = None) -> Any:
        """One of those calls, not yet made. Without a task it gives the window itself."""
        inputs = _window(self.array, tile), _window(self.mask, tile), self.proof
        return delayed(partial(_on_window, task, tile, self.channels), *inputs)

    def with_proof(self) -> "Source":
        """On a cluster, each worker must then show that it reads what this process does."""
        if _current_client() is None or _lives_on_cluster(self.array):
            return self
        tiles = cut_tiles(self.shape)
        # What a worker cannot see it takes for one fill value, so the window must hold more.
        for at in np.random.default_rng(0).permutation(len(tiles)):
            window = _window(self.array, tiles[at])
            pixels = _read_here(window)
            if (pixels != pixels.flat[0]).any():
                return self._replace(proof=shared(Proof(window, digest(pixels.tobytes()))))
        return self


class Proof:
    """A window of the input, and the digest that reading it must give."""

    passed: ClassVar[set[uuid.UUID]] = set()  # in this process

    def __init__(self, window: Any, expected: str) -> None:
        self._window = dask.optimize(window)[0] if isinstance(window, da.Array) else window
        self._expected, self._run = expected, uuid.uuid4()

    def check(self) -> None:
        if self._run in self.passed:
            return
        if digest(_read_here(self._window).tobytes()) != self._expected:
            raise OSError(
                f"a worker in {Path.cwd()} does not see the same pixels as this process; "
                "open the input by its whole path, in a folder that all workers share"
            )
        self.passed.add(self._run)


def _lives_on_cluster(array: Any) -> bool:
    return isinstance(array, da.Array) and bool(sys.modules["distributed"].futures_of(array))


def _window(array: Any, tile: Tile) -> Any:
    """Dask computes its own arrays' windows. Any other on disk is read by the task."""
    if array is None or isinstance(array, da.Array | np.ndarray):
        return None if array is None else array[tile.window]
    return partial(array.__getitem__, tile.window)


def _read_here(window: Any) -> np.ndarray:
    if isinstance(window, da.Array):
        return np.asanyarray(window.compute(scheduler="synchronous"))
    return np.asanyarray(window() if callable(window) else window)


def _on_window(
    task: Callable[..., Any] | None,
    tile: Tile,
    channels: tuple[int, ...] | None,
    window: Any,
    mask: Any,
    proof: Proof | None,
) -> Any:
    if proof is not None:
        proof.check()
    read = _read_here(window)
    read = read if read.ndim > len(tile.core) else read[..., None]
    read = read if channels is None else read[..., list(channels)]
    pixels = np.ascontiguousarray(read, read.dtype.newbyteorder("="))
    hidden: Any = np.ma.getmaskarray(read).any(axis=-1) if np.ma.is_masked(read) else np.False_
    if mask is not None:
        hidden = hidden | (_read_here(mask) == 0)
    if hidden.any():
        hidden = np.broadcast_to(hidden[..., None], pixels.shape)
        pixels = np.ma.MaskedArray(np.where(hidden, pixels.dtype.type(0), pixels), hidden)
    return task(tile, pixels) if task else pixels


def mask_of(window: np.ndarray) -> np.ndarray | None:
    """Where a window from a `Source` has data, or None if it has everywhere."""
    return ~np.ma.getmaskarray(window)[..., 0] if np.ma.is_masked(window) else None


def delayed(job: Callable[..., Any], *inputs: Any) -> Any:
    return dask.delayed(job, name="tile", pure=False)(*inputs)


def shared(value: Any) -> Any:
    """An input of many jobs, which is sent to each worker once."""
    return dask.delayed(value, name=f"shared-{uuid.uuid4()}", traverse=False)


def run(title: str, jobs: list[Any], workers: int) -> list[Any]:
    """Compute on the current `distributed` client, or else on threads. A terminal shows a bar."""
    with _bar(title, len(jobs)) as bar:
        return _compute(jobs, workers, bar)


def stream(title: str, jobs: Iterable[Any], count: int, workers: int) -> Iterator[Any]:
    """`run` a few jobs at a time, for results that would not all fit in memory."""
    client, jobs = _current_client(), iter(jobs)
    threads = max(1, sum(client.nthreads().values())) if client else workers
    with _bar(title, count) as bar:
        while batch := list(islice(jobs, _JOBS_PER_THREAD * threads)):
            yield from _compute(batch, workers, bar)


def _bar(title: str, count: int) -> Any:
    return tqdm(total=count, desc=title, unit="tile", leave=False, disable=None)


def _compute(jobs: list[Any], workers: int, bar: Any) -> list[Any]:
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

    def of_frame(self, number: int) -> Self:
        """A store of its own for a time point."""
        store = type(self)(self.folder / f"frame-{number}")
        store.folder.mkdir(exist_ok=True)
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
