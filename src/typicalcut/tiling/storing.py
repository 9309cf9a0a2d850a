"""Labels as OME-Zarr. They are made under another name, and take their own only when whole."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import locket
import numpy as np
import zarr

from typicalcut.core.digests import digest, file_digest
from typicalcut.core.image import Image
from typicalcut.core.saving import prepare_folder, write_whole
from typicalcut.core.units import METRE, MICROMETRE
from typicalcut.tiling.running import TileStore, delayed, run
from typicalcut.tiling.tiles import SIDES, Tile

_MOST_LEVELS = 5  # Tiles are multiples of 16, so each has its own chunk in this many halvings.
_SMALLEST_LEVEL = 256
_KEY = "typicalcut"
_UNITS = {MICROMETRE: "micrometer", METRE: "meter"}


class Frame(NamedTuple):
    """The finished work on one time point, or on an image without T."""

    store: TileStore
    tables: list[np.ndarray]  # for each tile, the segment of each of its labels


def tile_labels(store: TileStore, tile: Tile, table: np.ndarray) -> np.ndarray:
    return table.take(store.load("labels", tile)["labels"])


class Output:
    def __init__(self, path: Path) -> None:
        """Fails now, rather than after the work, if the labels could not go there."""
        self.path = path.resolve()
        self._partial = self.path.with_name(f"{self.path.name}.partial")
        if self.path.exists() and self.facts() is None:
            raise FileExistsError(f"{path} is in the way: it is not labels that typicalcut wrote")
        if self._partial.exists() and not all(
            entry.name.startswith(f"{_KEY}-") for entry in self._partial.iterdir()
        ):
            raise FileExistsError(f"{self._partial} is in the way: typicalcut did not write it")
        self._lock = self._partial / f"{_KEY}-lock"
        prepare_folder(self.path.parent)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other runs out, as each would delete the other's unfinished work."""
        self._partial.mkdir(exist_ok=True)
        lock = locket.lock_file(self._lock, timeout=0)
        try:
            lock.acquire()
        except locket.LockError:
            raise FileExistsError(f"another run is writing {self.path}") from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                if list(self._partial.iterdir()) == [self._lock]:
                    self._lock.unlink()
                    self._partial.rmdir()

    def facts(self) -> dict[str, Any] | None:
        """What `finish` recorded, if finished labels are there."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return dict(json.loads((self.path / ".zattrs").read_bytes())[_KEY])
        return None

    def outdate(self) -> None:
        """Have the next run do all its work afresh. The labels stay until it has."""
        with self.alone():
            self._require_unedited()
            self._discard_work()
            if facts := self.facts():
                attributes = json.loads((self.path / ".zattrs").read_bytes())
                attributes[_KEY] = {**facts, "origin": None}
                write_whole(self.path / ".zattrs", json.dumps(attributes, indent=2).encode())

    def begin(self, origin: str) -> TileStore:
        """Keep only unfinished work from the same `origin`. Older labels stay until `finish`."""
        self._require_unedited()
        folder = self._partial / f"{_KEY}-{origin}"
        self._discard_work(keep=folder)
        folder.mkdir(exist_ok=True)
        return TileStore(folder)

    def _discard_work(self, keep: Path | None = None) -> None:
        for entry in set(self._partial.iterdir()) - {keep, self._lock}:
            shutil.rmtree(entry)

    def _require_unedited(self) -> None:
        """Viewers such as napari paint straight into the store."""
        if self.path.exists() and (self.facts() or {}).get("chunks") != _chunks_digest(self.path):
            raise FileExistsError(
                f"{self.path} is in the way: it was edited; move or delete it, "
                "or choose another output"
            )

    def finish(
        self,
        store: TileStore,
        frames: Sequence[Frame],
        tiles: Sequence[Tile],
        image: Image,
        facts: dict[str, Any],
        workers: int,
    ) -> None:
        shape, folder = tiles[0].image_shape, store.folder / "labels"
        times = (len(frames),) if "T" in image.axes else ()
        group = zarr.open_group(folder, mode="a", zarr_format=2)
        count = min(_MOST_LEVELS, max(1, ((max(shape) - 1) // _SMALLEST_LEVEL).bit_length()))
        levels = [
            group.require_array(
                str(level),
                shape=times + tuple(-(-length >> level) for length in shape),
                chunks=(1,) * len(times) + (SIDES[len(shape)] >> level,) * len(shape),
                dtype=np.int32,
                fill_value=0,
                chunk_key_encoding={"name": "v2", "separator": "/"},
                compressors={"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0},
            )
            for level in range(count)
        ]
        jobs = [
            delayed(partial(_write, frame.store, levels, (time,) if times else (), tile, table))
            for time, frame in enumerate(frames)
            for tile, table in zip(tiles, frame.tables, strict=True)
            if frame.store.missing("written", [tile])
        ]
        run("writing", jobs, workers)
        facts = {**facts, "chunks": _chunks_digest(folder)}
        group.attrs.update({**_description(image, count), _KEY: facts})
        self._require_unedited()
        if self.path.exists():  # Renamed first, so that half of them is never left in place.
            self.path.rename(self._partial / f"{_KEY}-old")
        folder.rename(self.path)
        self._discard_work()


def _chunks_digest(store: Path) -> str:
    files = sorted(path for path in store.rglob("[!.]*") if path.is_file())
    return digest(*(f"{path.relative_to(store).as_posix()} {file_digest(path)}" for path in files))


def _write(
    store: TileStore, levels: list[Any], time: tuple[int, ...], tile: Tile, table: np.ndarray
) -> None:
    labels = tile_labels(store, tile, table)
    for level, array in enumerate(levels):
        box = tuple(slice(part.start >> level, -(-part.stop >> level)) for part in tile.core)
        array[time + box] = labels[(slice(None, None, 1 << level),) * labels.ndim]
    store.save("written", tile, {})


def _description(image: Image, n_levels: int) -> dict[str, Any]:
    """OME-Zarr's attributes for labels that lie where `image` does."""
    names, n_times = image.axes.strip("TC").lower(), image.axes.count("T")
    unit = {"unit": _UNITS[image.unit]} if image.unit in _UNITS else {}
    axes = [{"name": name, "type": "space", **unit} for name in names]
    axes = [{"name": "t", "type": "time"}] * n_times + axes
    datasets = []
    for level in range(n_levels):
        scale = [float(size) * 2**level for size in image.spacing or (1,) * len(names)]
        changes = [{"type": "scale", "scale": [1.0] * n_times + scale}]
        if image.origin:  # A coarser level keeps the first pixel, so this is the same for all.
            changes.append(
                {"type": "translation", "translation": [0.0] * n_times + [*image.origin]}
            )
        datasets.append({"path": str(level), "coordinateTransformations": changes})
    on_map = {"proj:code": image.crs, "spatial:transform": image.transform}
    return {
        "multiscales": [{"version": "0.4", "name": "labels", "axes": axes, "datasets": datasets}],
        "image-label": {"version": "0.4"},
        **(on_map if image.transform else {}),
    }
