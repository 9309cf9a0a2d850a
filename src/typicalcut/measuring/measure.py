"""`measure`: from labels, however users hold them, to a table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from typicalcut._numba.threads import resolve_workers
from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import real_array, require_whole
from typicalcut.core.extras import require
from typicalcut.core.image import Image, to_image
from typicalcut.core.lazy import is_lazy
from typicalcut.core.units import METRE, MICROMETRE
from typicalcut.io.images import as_image, is_zarr
from typicalcut.io.labels import open_labellings, read_labels
from typicalcut.measuring.columns import measure_frames

if TYPE_CHECKING:
    from typicalcut.core.result import Segmentation


def measure(
    labels: Segmentation | Image | str | os.PathLike[str] | ArrayLike,
    image: Image | str | os.PathLike[str] | ArrayLike | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    workers: int | None = None,
) -> dict[str, np.ndarray]:
    """Measure the size, place, shape and brightness of every object.

    Parameters
    ----------
    labels : Segmentation, Image, path or array of whole numbers
        Each value but 0 is an object, in one piece or several. A result brings its `image` and its
        `confidence` along. A result in tiles, and any Dask or Zarr array, is measured in tiles.
    image : Image, path, array or xarray, optional
        What was labelled. Every channel is measured, without its masked and NaN pixels.
        Without an image, the table has no columns of brightness.
    axes : str, optional
        As for `segment`, of the image, or else of the labels. By default, an axis of a bare array
        that the labels lack is its channels.
    spacing : sequence of float, optional
        The size of a pixel along each axis of space, in micrometres, or in metres on a map.
        By default the image's own.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.

    Returns
    -------
    dict of str to ndarray
        Columns with a row per object, by frame and then by rising label, ready for
        `pandas.DataFrame`. The manual's page on measuring defines them.

    Examples
    --------
    >>> labels = np.array([[0, 7, 7], [2, 0, 7]])
    >>> table = tc.measure(labels, 10 * labels, spacing=(0.5, 0.5))
    >>> [table[name].tolist() for name in ("label", "area", "area_um2", "mean")]
    [[2, 7], [1, 3], [0.25, 0.75], [20.0, 70.0]]
    """
    workers = resolve_workers(workers)
    given: Any = labels
    confidence = None
    if hasattr(given, "labels"):
        image = given.image if image is None else image
        given, confidence = given.labels, given.confidence
    opened = None
    if isinstance(given, str | os.PathLike):
        if is_zarr(Path(given)):
            given = as_image(given)
        elif image is None:
            given = _only_labelling(given)
        else:
            opened = None if _is_bare(image) else as_image(image, axes, "auto", spacing, False)
            given = read_labels(given, image=opened)
    values = given.pixels if isinstance(given, Image) else given
    tiled = is_lazy(values)
    values = values if tiled else _whole_numbers(values)

    if opened is None:
        source = given if image is None else image
        channel_axis = "auto" if axes or not _is_bare(source) else _extra_axis(source, values.shape)
        opened = as_image(source, axes, channel_axis, spacing, tiled)
    if spacing is not None:
        opened = replace(opened, unit=METRE if opened.transform else MICROMETRE)
    if tiled:
        require("large", "dask", "zarr")
        from typicalcut.tiling.measuring import measure_in_tiles

        return measure_in_tiles(
            values, opened, confidence=confidence, with_channels=image is not None, workers=workers
        )
    return measure_frames(
        to_image(opened, "labels", values),
        opened,
        confidence=confidence,
        with_channels=image is not None,
        workers=workers,
    )


def _only_labelling(path: str | os.PathLike[str]) -> Image:
    first, *others = open_labellings(path)
    if others:
        raise ValueError(f"{path} holds {1 + len(others)} labellings, where one is needed")
    return first


def _whole_numbers(labels: ArrayLike) -> np.ndarray:
    array = real_array("labels", labels)
    require_whole("labels", array)
    if array.dtype.kind == "f" and float(np.abs(array).max(initial=0)) >= 2**63:
        raise ValueError("labels must fit a signed 64-bit integer")
    return array.astype(
        array.dtype.newbyteorder("=") if array.dtype.kind in "iu" else np.int64, copy=False
    )


def _is_bare(image: object) -> bool:
    """Whether it says nothing about its axes."""
    return (
        isinstance(image, np.ndarray | list | tuple) or type(image).__module__ == "dask.array.core"
    )


def _extra_axis(image: Any, shape: tuple[int, ...]) -> ChannelAxis:
    """The axis of channels, by which a bare array differs from labels of `shape`."""
    own = np.shape(image)
    fitting = [axis for axis in range(len(own)) if own[:axis] + own[axis + 1 :] == shape]
    return None if own == shape else max(fitting) if fitting else "auto"
