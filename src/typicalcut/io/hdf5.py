"""The images and labels among the datasets of an HDF5 file."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from typicalcut.core.arrays import from_array
from typicalcut.core.axes import letters_of, ordered_axes, spatial_axes
from typicalcut.core.image import Image
from typicalcut.core.units import MICROMETRE, as_spacing
from typicalcut.io.raster import check_size

_LABEL_NAME = re.compile(r"(^|[\W_])(labels?|masks?|gt|seg(mentations?)?|ids)($|[\W_\d])")
_MAX_NAMED = 10


def count_images(path: Path) -> int:
    with h5py.File(path, "r") as file:
        return len(_preferred(_datasets(file), labels=False))


def decode_hdf5(path: Path, inner: str, index: int | None, *, labels: bool) -> Image:
    """The dataset named `inner`, or else one of those that are, or are not, named like labels."""
    with h5py.File(path, "r") as file:
        datasets = _datasets(file)
        if inner and inner not in datasets:
            raise ValueError(f"it has no image named {inner}; it has {_listed([*datasets])}")
        names = [inner] if inner else _preferred(datasets, labels)
        if (len(names) > 1) if index is None else index >= len(names):
            raise ValueError(f"it holds {_listed(names)}; name one, as in {path / names[0]}")
        return _image(datasets[names[index or 0]])


def _datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    found = {}

    def visit(name: str, item: Any) -> None:
        is_array = isinstance(item, h5py.Dataset) and item.dtype.kind in "buif"
        if is_array and item.ndim <= 5 and sum(side > 1 for side in item.shape or ()) > 1:
            found[name] = item

    file.visititems(visit)  # It follows no links to other files.
    if not found:
        raise ValueError("it has no dataset of numbers on two to five axes")
    return found


def _preferred(datasets: dict[str, h5py.Dataset], labels: bool) -> list[str]:
    names = [name for name in datasets if bool(_LABEL_NAME.search(name.lower())) == labels]
    return names or [*datasets]


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _image(dataset: h5py.Dataset) -> Image:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"the pixels of {dataset.name} lie in other files; open those")
    check_size(dataset.shape, dataset.dtype)
    pixels, axes = dataset[()], _axes(dataset)
    image = (
        replace(from_array(pixels, axes), _layout=None) if axes else Image(pixels=pixels, axes="")
    )
    with suppress(KeyError, TypeError, ValueError):  # as Fiji's HDF5 plugin and PlantSeg state it
        sizes = np.asarray(dataset.attrs["element_size_um"], float).tolist()
        count = len(spatial_axes(image.axes)) or len(sizes)
        if 2 <= count <= len(sizes):
            spacing, unit = as_spacing([(size, MICROMETRE) for size in sizes[-count:]])
            image = replace(image, spacing=spacing, unit=unit)
    return image


def _axes(dataset: h5py.Dataset) -> str | None:
    """As ilastik's tags or the labels of the dimensions name them."""
    with suppress(KeyError, TypeError, ValueError):
        if "axistags" in dataset.attrs:
            axes = letters_of(axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"])
        else:
            axes = letters_of(dimension.label for dimension in dataset.dims)
        ordered_axes(axes, dataset.shape)
        return axes
    return None
