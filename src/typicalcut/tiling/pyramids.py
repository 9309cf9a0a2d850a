"""Writing lazy labels or a lazy map of boundaries as OME-Zarr, a tile at a time."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike

from typicalcut.core.image import Image
from typicalcut.core.lazy import LazyArray
from typicalcut.core.units import METRE, MICROMETRE
from typicalcut.tiling.running import delayed, run, shared
from typicalcut.tiling.tiles import SIDES, Tile, cut_tiles

_MOST_LEVELS = 5  # Tiles are multiples of 16, so each has its own chunk in this many halvings.
_SMALLEST_LEVEL = 256
_UNITS = {MICROMETRE: "micrometer", METRE: "meter"}


def new_array(
    group: zarr.Group, name: str, shape: tuple[int, ...], chunk: tuple[int, ...], dtype: DTypeLike
) -> zarr.Array:
    return group.create_array(
        name,
        shape=shape,
        chunks=chunk,
        dtype=np.dtype(dtype),
        fill_value=0,
        chunk_key_encoding={"name": "v2", "separator": "/"},
        compressors={"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0},
        overwrite=True,
    )


def write_pyramid(
    folder: Path, name: str, frames: Sequence[LazyArray], image: Image, workers: int
) -> None:
    """`name` is "labels" or "boundaries". The frames lie where those of `image` do."""
    shape, times = frames[0].shape, (len(frames),) if "T" in image.axes else ()
    group = zarr.open_group(folder, mode="a", zarr_format=2)
    count = min(_MOST_LEVELS, max(1, ((max(shape) - 1) // _SMALLEST_LEVEL).bit_length()))
    levels = [
        new_array(
            group,
            str(level),
            times + tuple(-(-length >> level) for length in shape),
            (1,) * len(times) + (SIDES[len(shape)] >> level,) * len(shape),
            frames[0].dtype,
        )
        for level in range(count)
    ]
    jobs = [
        delayed(partial(_write, name, levels, (time,) if times else (), tile), frame)
        for time, frame in enumerate(map(shared, frames))
        for tile in cut_tiles(shape)
    ]
    run("writing", jobs, workers)
    group.attrs.update(_description(name, image, count))


def _write(
    name: str, levels: list[Any], time: tuple[int, ...], tile: Tile, frame: LazyArray
) -> None:
    values = frame[tile.core]
    for level, array in enumerate(levels):
        box = tuple(slice(part.start >> level, -(-part.stop >> level)) for part in tile.core)
        array[time + box] = values
        for axis, length in enumerate(values.shape):
            if name == "labels":
                values = values[(slice(None),) * axis + (slice(None, None, 2),)]
            else:  # Thin lines would fall between the pixels that are kept.
                values = np.maximum.reduceat(values, np.arange(0, length, 2), axis)


def _description(name: str, image: Image, n_levels: int) -> dict[str, Any]:
    names, n_times = image.axes.strip("TC").lower(), image.axes.count("T")
    unit = {"unit": _UNITS[image.unit]} if image.unit in _UNITS else {}
    axes = [{"name": axis, "type": "space", **unit} for axis in names]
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
        "multiscales": [{"version": "0.4", "name": name, "axes": axes, "datasets": datasets}],
        **({"image-label": {"version": "0.4"}} if name == "labels" else {}),
        **(on_map if image.transform else {}),
    }
