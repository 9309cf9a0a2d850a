"""The size of a pixel, as microscopes' TIFF files state it."""

import math
import uuid
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from typicalcut.core.image import MICROMETRE, Image, spatial_axes

# For some of "Z", "Y" and "X", a size and the name of its unit.
Lengths = dict[str, tuple[float, str]]

_MICROMETRES = {
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["å", "\\u00c5", "angstrom"], 1e-4),
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
    **dict.fromkeys(["in", "inch"], 25_400.0),
    "pm": 1e-6,
    "cm": 1e4,
}


def read_tiff_spacing(tiff: tifffile.TiffFile, axes: str) -> dict[str, Any]:
    """The spacing along `axes`, which is YX or ZYX, if the file states all of it.

    Resolution tags alone do not count: they are for printing, and say nothing about Z.
    """
    for read in (_ome_lengths, _lsm_lengths, _imagej_lengths):
        try:
            spacing = in_one_unit(read(tiff), axes)
        except (ValueError, TypeError, LookupError, ArithmeticError, ElementTree.ParseError):
            continue  # absent or damaged metadata is no reason to refuse good pixels
        if spacing:
            return spacing
    return {}


def placing_options(image: Image, axes: str, dtype: np.dtype) -> dict[str, Any]:
    """The arguments of `tifffile.imwrite` that record where `image` lies."""
    metadata: dict[str, Any] = {"axes": axes}
    # In the formats that hold a spacing, a volume of one slice would come back as a picture.
    if image.spacing is None or 1 in image.shape[:-2]:
        return {"metadata": metadata}
    sizes = dict(zip(spatial_axes(axes), image.spacing, strict=True))
    # ImageJ's format is the more widely read, but holds no wider integers or extreme sizes.
    if dtype in (np.uint8, np.uint16) and all(1e-6 < size < 1e6 for size in image.spacing):
        metadata["unit"] = "um" if image.unit == MICROMETRE else "pixel"
        if "Z" in sizes:
            metadata["spacing"] = sizes["Z"]
        resolution = 1 / sizes["X"], 1 / sizes["Y"]
        return {"imagej": True, "resolution": resolution, "metadata": metadata}
    if dtype == np.int64:
        raise ValueError("spacing can be kept only with labels that fit in 32 bits")
    for axis, size in sizes.items():
        metadata[f"PhysicalSize{axis}"] = size
        metadata[f"PhysicalSize{axis}Unit"] = "µm" if image.unit == MICROMETRE else "pixel"
    # A fresh UUID would make the file differ from run to run.
    return {"ome": True, "metadata": {**metadata, "UUID": str(uuid.UUID(int=0))}}


def in_one_unit(lengths: Lengths, axes: str) -> dict[str, Any]:
    sizes = [abs(lengths[axis][0]) for axis in axes]  # a stack taken downwards has a negative step
    units = [lengths[axis][1].casefold() for axis in axes]
    known = all(unit in _MICROMETRES for unit in units)
    if known:
        sizes = [size * _MICROMETRES[unit] for size, unit in zip(sizes, units, strict=True)]
    if not (known or len(set(units)) == 1) or not all(0 < size < math.inf for size in sizes):
        return {}
    # Rounded, because TIFF stores fractions that only come close.
    spacing = tuple(float(f"{size:.7g}") for size in sizes)
    return {"spacing": spacing, "unit": MICROMETRE if known else None}


def _ome_lengths(tiff: tifffile.TiffFile) -> Lengths:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").find("{*}Image/{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    return {
        axis: (float(stated[name]), stated.get(f"{name}Unit", "um"))
        for axis in "ZYX"
        if (name := f"PhysicalSize{axis}") in stated
    }


def _lsm_lengths(tiff: tifffile.TiffFile) -> Lengths:
    stated = tiff.lsm_metadata or {}
    return {axis: (float(stated[f"VoxelSize{axis}"]), "m") for axis in "ZYX"}


def _imagej_lengths(tiff: tifffile.TiffFile) -> Lengths:
    stated = tiff.imagej_metadata or {}
    if "unit" not in stated and "spacing" not in stated:
        return {}
    unit = str(stated.get("unit", ""))
    across, down = tiff.pages.first.get_resolution()
    lengths = {"X": (1 / across, unit), "Y": (1 / down, str(stated.get("yunit", unit)))}
    z_unit = str(stated.get("zunit", unit))
    # ImageJ leaves out a step of 1. That is believable of a micrometre, but not of an inch.
    is_implied = _MICROMETRES.get(z_unit.casefold()) == 1 and "slices" in stated
    if "spacing" in stated or is_implied:
        lengths["Z"] = float(stated.get("spacing", 1)), z_unit
    return lengths
