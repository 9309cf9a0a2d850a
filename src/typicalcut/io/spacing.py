"""The size of a pixel and the names of channels, as microscopes' TIFF files state them."""

import uuid
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from typicalcut.core.axes import spatial_axes
from typicalcut.core.image import Image
from typicalcut.core.units import MICROMETRE, Length, as_spacing, micrometres_in

# Absent or damaged metadata is no reason to refuse good pixels.
_UNSTATED = (ValueError, TypeError, LookupError, ArithmeticError, ElementTree.ParseError)


def stated_spacing(tiff: TiffFile, series: TiffPageSeries, image: Image) -> dict[str, Any]:
    """The `spacing` and `unit` of `image`, if the file states a size along each of its axes.

    Resolution tags alone do not count: they are for printing, and say nothing about Z.
    """
    for read in (_ome_lengths, _lsm_lengths, _imagej_lengths):
        with suppress(*_UNSTATED):
            lengths = read(tiff, series)
            spacing, unit = as_spacing([lengths[axis] for axis in spatial_axes(image.axes)])
            if spacing:
                return {"spacing": spacing, "unit": unit}
    return {}


def channel_names(tiff: TiffFile, series: TiffPageSeries, image: Image) -> tuple[str, ...] | None:
    count = image.pixels.shape[-1] if "C" in image.axes else 1
    for read in (_ome_names, _imagej_names, _gdal_names):
        with suppress(*_UNSTATED):
            names = read(tiff, series)
            if len(names) == count and any(names):
                return tuple(names)
    return None


def placing_options(image: Image, axes: str, dtype: np.dtype) -> dict[str, Any]:
    """The arguments of `tifffile.imwrite` that record the axes of `image`, and where it lies."""
    metadata: dict[str, Any] = {"axes": axes}
    if image._geo_tags:
        return {"metadata": metadata, "extratags": image._geo_tags}
    # In the formats that hold a spacing, a volume of one slice would come back as a picture.
    if (image.spacing is None and "T" not in axes) or 1 in image.shape[:-2]:
        return {"metadata": metadata}
    sizes = dict(zip(spatial_axes(axes), image.spacing or (), strict=False))
    in_micrometres = image.unit == MICROMETRE
    # ImageJ's format is the more widely read, but holds no wider integers or extreme sizes.
    if dtype in (np.uint8, np.uint16) and all(1e-6 < size < 1e6 for size in sizes.values()):
        if not sizes:
            return {"imagej": True, "metadata": metadata}
        metadata["unit"] = "um" if in_micrometres else "pixel"
        if "Z" in sizes:
            metadata["spacing"] = sizes["Z"]
        resolution = 1 / sizes["X"], 1 / sizes["Y"]
        return {"imagej": True, "resolution": resolution, "metadata": metadata}
    if dtype == np.int64:
        raise ValueError("spacing and time can be kept only with labels that fit in 32 bits")
    for axis, size in sizes.items():
        metadata[f"PhysicalSize{axis}"] = size
        metadata[f"PhysicalSize{axis}Unit"] = "µm" if in_micrometres else "pixel"
    # A fresh UUID would make the file differ from run to run.
    return {"ome": True, "metadata": {**metadata, "UUID": str(uuid.UUID(int=0))}}


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
    if len(images) == len(tiff.series):
        return images[tiff.series.index(series)].findall("{*}Pixels")[0]
    # tifffile leaves out the images whose files are missing.
    (image,) = (image for image in images if image.get("Name", "") == series.name)
    return image.findall("{*}Pixels")[0]


def _ome_lengths(tiff: TiffFile, series: TiffPageSeries) -> dict[str, Length]:
    stated = _ome_pixels(tiff, series).attrib
    return {
        axis: (float(stated[name]), stated.get(f"{name}Unit", "um"))
        for axis in "ZYX"
        if (name := f"PhysicalSize{axis}") in stated
    }


def _lsm_lengths(tiff: TiffFile, _: TiffPageSeries) -> dict[str, Length]:
    stated = tiff.lsm_metadata or {}
    return {axis: (float(stated[f"VoxelSize{axis}"]), "m") for axis in "ZYX"}


def _imagej_lengths(tiff: TiffFile, _: TiffPageSeries) -> dict[str, Length]:
    stated = tiff.imagej_metadata or {}
    if "unit" not in stated and "spacing" not in stated:
        return {}
    unit = str(stated.get("unit", ""))
    across, down = tiff.pages.first.get_resolution()
    lengths = {"X": (1 / across, unit), "Y": (1 / down, str(stated.get("yunit", unit)))}
    z_unit = str(stated.get("zunit", unit))
    # ImageJ leaves out a step of 1. That is believable of a micrometre, but not of an inch.
    is_implied = micrometres_in(z_unit) == 1 and "slices" in stated
    if "spacing" in stated or is_implied:
        lengths["Z"] = float(stated.get("spacing", 1)), z_unit
    return lengths


def _ome_names(tiff: TiffFile, series: TiffPageSeries) -> list[str]:
    return [channel.get("Name", "") for channel in _ome_pixels(tiff, series).findall("{*}Channel")]


def _imagej_names(tiff: TiffFile, _: TiffPageSeries) -> list[str]:
    """ImageJ has a label for each plane, and the planes go through the channels first."""
    stated = tiff.imagej_metadata or {}
    return [label.partition("\n")[0] for label in stated["Labels"][: stated["channels"]]]


def _gdal_names(tiff: TiffFile, _: TiffPageSeries) -> list[str]:
    stated = ElementTree.fromstring(tiff.pages.first.tags.valueof("GDAL_METADATA", ""))
    items = stated.findall("Item[@role='description']")
    return [item.text or "" for item in sorted(items, key=lambda item: int(item.attrib["sample"]))]
