"""Opening Zarr and OME-Zarr without reading their pixels."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from typicalcut.core.arrays import from_array
from typicalcut.core.axes import UNNAMED, letters_of
from typicalcut.core.image import Image
from typicalcut.core.lazy import Box, LazyArray
from typicalcut.core.units import as_spacing, in_one_unit
from typicalcut.io.raster import chosen_image

_LETTER_OF_TYPE = {"time": "T", "channel": "C"}


def count_images(path: Path) -> int:
    return len(_images_in(path))


def open_zarr(path: Path, index: int | None) -> Image:
    """The finest level of an image, or whichever array `path` names."""
    path = chosen_image(_images_in(path.resolve()), index)
    if isinstance(zarr.open(path, mode="r"), zarr.Group):
        multiscale = _attributes(path)["multiscales"][0]
        image = _level(path, multiscale, multiscale["datasets"][0])
    else:
        image = open_array(path)
    return replace(image, _layout=None)  # Nobody has seen the axes of length 1.


def open_array(path: Path) -> Image:
    """An array within an OME-Zarr has the axes that the image above it states."""
    for folder in path.parents[:3]:
        for multiscale in _attributes(folder).get("multiscales", ()):
            for dataset in multiscale["datasets"]:
                if folder / dataset["path"] == path:
                    return _level(folder, multiscale, dataset)
    array = zarr.open_array(path, mode="r")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    with suppress(ValueError):
        return from_array(
            _windows(path), letters_of(names if isinstance(names, list | tuple) else ())
        )
    return Image(pixels=_windows(path), axes="")


def folder_of(array: Any) -> Path | None:
    """Where a Zarr array lies, if that is on disk."""
    if isinstance(array, zarr.Array) and isinstance(array.store, zarr.storage.LocalStore):
        return array.store.root.resolve() / array.path
    return None


def _images_in(path: Path) -> list[Path]:
    if isinstance(zarr.open(path, mode="r"), zarr.Array):
        return [path]
    stated = _attributes(path)
    if stated.get("multiscales"):
        return [path]
    if "plate" in stated or "well" in stated:
        parts = stated["plate"]["wells"] if "plate" in stated else stated["well"]["images"]
        return [image for part in parts for image in _images_in(_within(path, part["path"]))]
    if "bioformats2raw.layout" in stated:
        numbered = takewhile(lambda name: (path / name).is_dir(), map(str, count()))
        if names := _attributes(path / "OME").get("series") or list(numbered):
            return [_within(path, name) for name in names]
    raise ValueError("it is a Zarr group but not an OME-Zarr image; name an array within it")


def _within(folder: Path, name: str) -> Path:
    if not Path(name).parts or Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"it lists {name!r}, which is not within it")
    return folder / name


def _attributes(folder: Path) -> dict[str, Any]:
    """Those of OME, which version 0.5 keeps under one key; or none if this is no group."""
    try:
        stated: Any = dict(zarr.open_group(folder, mode="r").attrs)
    except (OSError, ValueError):
        return {}
    return stated.get("ome", stated)


def _level(folder: Path, multiscale: dict[str, Any], dataset: dict[str, Any]) -> Image:
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = _letters(axes)
    image = from_array(_windows(_within(folder, dataset["path"])), letters)
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    changes = [c for h in (dataset, multiscale) for c in h.get("coordinateTransformations", [])]
    for change in changes:
        scale = scale * change.get("scale", 1)
        shift = shift * change.get("scale", 1) + change.get("translation", 0)
    spatial = [letters.index(name) for name in image.axes.strip("TC")]
    units = [str(axes[axis].get("unit", "")) for axis in spatial]
    spacing, unit = as_spacing(list(zip(scale[spatial].tolist(), units, strict=True)))
    origin, _ = in_one_unit(list(zip(shift[spatial].tolist(), units, strict=True)))
    channels = _attributes(folder).get("omero", {}).get("channels", [])
    names = tuple(str(channel.get("label", "")) for channel in channels)
    is_named = any(names) and len(names) == (image.pixels.shape[-1] if "C" in image.axes else 1)
    return replace(
        image,
        spacing=spacing,
        unit=unit,
        origin=origin if spacing and shift[spatial].any() else None,
        channel_names=names if is_named else None,
    )


def _letters(axes: list[dict[str, Any]]) -> str:
    """An axis's `type` says what it is. Its name is free, and counts only where it has no type."""
    named = letters_of(axis["name"] for axis in axes)
    letters = [
        _LETTER_OF_TYPE.get(axis["type"], "C") if axis.get("type") else name
        for axis, name in zip(axes, named, strict=True)
    ]
    space = [at for at, axis in enumerate(axes) if axis.get("type") == "space"]
    usual = "ZYX"[-len(space) :].rjust(len(space), UNNAMED)
    given = [named[at] for at in space]
    for at, letter in zip(space, given if set(given) == set(usual) else usual, strict=False):
        letters[at] = letter
    return "".join(letters)


def _windows(path: Path) -> LazyArray:
    array = zarr.open_array(path, mode="r")
    return LazyArray(partial(_read_window, path), array.shape, array.dtype, array.chunks)


def _read_window(path: Path, box: Box) -> np.ndarray:
    """Opened for each read: an open array gives zeros in silence if its folder is missing."""
    return np.asarray(zarr.open_array(path, mode="r")[box])
