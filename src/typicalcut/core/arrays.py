"""From an array as users hold it to an `Image`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from typicalcut.core.axes import (
    UNNAMED,
    ChannelAxis,
    Layout,
    guess_axes,
    letters_of,
    ordered_axes,
)
from typicalcut.core.checks import real_array, relative_spacing
from typicalcut.core.image import Image
from typicalcut.core.lazy import is_lazy, view
from typicalcut.core.units import as_spacing, in_one_unit


def from_array(
    array: Any,
    axes: str | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: Sequence[float] | None = None,
) -> Image:
    """An image that shares the array's memory, and remembers the order of its axes."""
    if axes is not None and channel_axis != "auto":
        raise ValueError("give either axes or channel_axis")
    is_xarray = hasattr(array, "dims") and hasattr(array, "coords")
    data = array.data if is_xarray else array
    pixels = _checked(data)
    shape = tuple(pixels.shape)
    if axes is None and is_xarray and channel_axis == "auto":
        axes = _named_axes(array.dims, shape)
    if axes is None:
        axes = guess_axes(shape, channel_axis, spacing)
    axes = axes.upper() if isinstance(axes, str) else axes
    order = ordered_axes(axes, shape)
    names = "".join(axes[axis] for axis in order)
    spatial = [axis for axis in order if axes[axis] in "ZYX"]

    own = [axis for axis, name in enumerate(axes) if name != "C"]
    layout = Layout(
        tuple(shape[axis] for axis in own), tuple(own.index(axis) for axis in order if axis in own)
    )
    image = Image(pixels=view(pixels, order), axes=names)
    if layout.order != tuple(range(len(own))):
        image = replace(image, _layout=layout)
    if isinstance(data, np.ma.MaskedArray):
        hidden = view(np.ma.getmaskarray(data), order)
        image = replace(image, mask=~(hidden.any(axis=-1) if "C" in names else hidden))
    if is_xarray:
        image = _with_coordinates(image, array.coords, [array.dims[axis] for axis in order])
    if spacing is not None:
        sizes = _spacing_along(spatial, axes, spacing)
        image = replace(image, spacing=sizes, unit=None, origin=None)
    return image


def renamed(image: Image, axes: str | None, channel_axis: ChannelAxis) -> Image:
    """`image` with other names for its axes, for a file that has them wrong."""
    new = from_array(image.pixels, axes, channel_axis)
    stated = (axes or guess_axes(image.pixels.shape, channel_axis, None)).upper()
    if stated == image.axes:
        return image
    if stated.find("YX") != image.axes.find("YX"):
        raise ValueError(
            f"it is read as {image.axes} with shape {image.pixels.shape}, "
            f"so name its axes in that order, and not as {stated}"
        )
    # Only the sizes of Y and X still hold, and they are of no use without that of Z.
    spacing, origin = (
        None if values is None or "Z" in new.axes else values[-2:]
        for values in (image.spacing, image.origin)
    )
    return replace(
        image,
        pixels=new.pixels,
        axes=new.axes,
        spacing=spacing,
        origin=origin,
        unit=image.unit if spacing else None,
        channel_names=None,
        mask=_rearranged_mask(image, stated, new),
        _layout=None,
    )


def _rearranged_mask(image: Image, stated: str, new: Image) -> np.ndarray | None:
    if image.mask is None:
        return None
    mask = np.asarray(image.mask)
    every = np.broadcast_to(mask[..., None] if "C" in image.axes else mask, image.pixels.shape)
    moved = from_array(every, stated).pixels
    return moved.all(axis=-1) if "C" in new.axes else moved


def _checked(data: Any) -> Any:
    if not is_lazy(data):
        data = real_array("image", data, may_be_masked=True)
    elif not hasattr(data, "dtype"):
        raise TypeError(
            f"image must be an array, not {type(data).__name__}; of a Zarr group, pass its path"
        )
    elif data.dtype.kind not in "biuf":
        raise TypeError(f"image must be an array of real numbers, not an array of {data.dtype}")
    elif any(math.isnan(length) for length in data.shape):
        raise ValueError("image has an unknown shape; call compute_chunk_sizes() on it")
    if 0 in data.shape:
        raise ValueError(f"image is empty: its shape is {data.shape}")
    return data


def _named_axes(dims: Sequence[object], shape: tuple[int, ...]) -> str | None:
    """None for names that say nothing, such as xarray's own dim_0."""
    axes = letters_of(dims)
    if set(axes) == {UNNAMED}:
        return None
    try:
        ordered_axes(axes, shape)
    except ValueError:
        raise ValueError(
            f'the dims {tuple(dims)} are unclear; name them with T, C, Z, Y and X, as in axes="CYX"'
        ) from None
    return axes


def _spacing_along(spatial: list[int], axes: str, spacing: Sequence[float]) -> tuple[float, ...]:
    """`spacing` is in the caller's order, with or without the axes that do not count."""
    fuller = ([a for a, name in enumerate(axes) if name in names] for names in ("ZYX", "ZYX-"))
    meant = next((some for some in fuller if (len(some),) == np.shape(spacing)), sorted(spatial))
    relative_spacing(spacing, len(meant))
    return tuple(float(spacing[meant.index(axis)]) for axis in spatial)


def _with_coordinates(image: Image, coords: Any, dims: Sequence[object]) -> Image:
    """`dims` names each axis of the image. Evenly spaced coordinates give its spacing."""
    found = {name: coords[dim] for name, dim in zip(image.axes, dims, strict=True) if dim in coords}
    if "C" in found:
        image = replace(image, channel_names=tuple(map(str, np.asarray(found["C"]).tolist())))
    steps, starts = [], []
    for name in image.axes.strip("TC"):
        values = np.asarray(found.get(name, ()))
        if values.dtype.kind not in "iuf" or len(values) < 2:
            return image
        values = values.astype(np.float64)
        step = (values[-1] - values[0]) / (len(values) - 1)
        if not np.allclose(np.diff(values), step, rtol=0.05, atol=0):
            return image
        unit = str(getattr(found[name], "attrs", {}).get("units", ""))
        steps.append((float(step), unit))
        starts.append((float(values[0]), unit))
    spacing, common = as_spacing(steps)
    rises = spacing and all(step > 0 for step, _ in steps)
    origin = in_one_unit(starts)[0] if rises else None
    return replace(image, spacing=spacing, unit=common, origin=origin)
