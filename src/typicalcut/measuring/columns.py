"""The table of a label image: its columns, their names and their units."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image, chosen_pixels, frames_of, per_frame
from typicalcut.measuring.hulls import convex_areas
from typicalcut.measuring.objects import STATISTICS, Moments, Objects, intensities
from typicalcut.measuring.outlines import outline_counts, outline_sizes

Table = dict[str, np.ndarray]


class Figures(NamedTuple):
    """All that the columns are worked out from, with a row per object."""

    values: np.ndarray
    moments: Moments
    outlines: np.ndarray
    convex_areas: np.ndarray
    intensities: np.ndarray | None


def measure_frames(
    labels: np.ndarray,
    image: Image,
    *,
    confidence: np.ndarray | None = None,
    with_channels: bool = True,
    workers: int = 1,
) -> Table:
    """`measure_window` of each frame, for labels in the shape of the image."""
    tables = [
        measure_window(
            own, frame, confidence=confidence, with_channels=with_channels, workers=workers
        )
        for own, frame in zip(per_frame(image, labels), frames_of(image), strict=True)
    ]
    if "T" not in image.axes:
        return tables[0]
    frames = np.repeat(np.arange(len(tables)), [len(table["label"]) for table in tables])
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {"frame": frames, **columns}


def measure_window(
    labels: np.ndarray,
    image: Image,
    *,
    origin: Sequence[int] | None = None,
    shape: Sequence[int] | None = None,
    confidence: np.ndarray | None = None,
    with_channels: bool = True,
    workers: int = 1,
) -> Table:
    """A row for each label but 0 of one frame, or of a window that holds its objects whole.

    `labels`, and the pixels and mask of `image`, are those of the window, in memory. All else that
    `image` says is about the whole frame, which has `shape`; the window starts at `origin` in it.
    `confidence` has label k at k - 1.
    """
    ndim = labels.ndim
    objects = Objects.of(labels, workers)
    figures = Figures(
        objects.values,
        Moments.of(objects, (0,) * ndim if origin is None else tuple(origin)),
        outline_counts(objects, ndim),
        convex_areas(objects, ndim),
        intensities(objects, chosen_pixels(image, None), image.mask) if with_channels else None,
    )
    return table_of(figures, image, labels.shape if shape is None else shape, confidence)


def table_of(
    figures: Figures, image: Image, shape: Sequence[int], confidence: np.ndarray | None
) -> Table:
    values, moments, outlines, convex, found = figures
    ndim, channels = len(shape), {} if found is None else _channel_columns(found, image)
    table = {
        "label": values,
        "area": moments.areas,
        **_per_axis("centroid_{}", moments.centroids),
        **_per_axis("min_{}", moments.lowest),
        **_per_axis("max_{}", moments.highest),
    }
    # The means and the confidence keep the places that scripts know them by.
    table |= dict(takewhile(lambda item: item[0].startswith("mean"), channels.items()))
    if confidence is not None:
        # Stored labels can have been painted on, with numbers that the model never gave.
        places = np.where((values > 0) & (values <= len(confidence)), values, 0)
        table["confidence"] = np.append(np.nan, confidence)[places].round(4)

    grid = (1.0,) * ndim
    spacing = tuple(image.spacing or grid)
    axes = _axis_lengths(moments, spacing)
    table |= _sizes(moments, outlines, grid, axes if spacing == grid else None)
    flatness = np.divide(axes[:, 0], axes[:, -1], out=np.ones(len(axes)), where=axes[:, -1] > 0)
    table["eccentricity"] = np.sqrt(1 - flatness**2)
    table["solidity"] = moments.areas / convex
    last = np.subtract(shape, 1)
    table["touches_frame"] = ((moments.lowest == 0) | (moments.highest == last)).any(axis=1)

    if image.spacing and (unit := image.unit):
        table[f"area_{unit}2" if ndim == 2 else f"volume_{unit}3"] = moments.areas * math.prod(
            spacing
        )
        for name, column in _sizes(moments, outlines, spacing, axes).items():
            table[f"{name}_{unit}{'2' if name == 'surface' else ''}"] = column
    table |= _places(moments.centroids, image)
    return {name: np.ascontiguousarray(column) for name, column in (table | channels).items()}


def _per_axis(name: str, values: np.ndarray) -> Table:
    return dict(zip(map(name.format, "zyx"[-values.shape[1] :]), values.T, strict=True))


def _axis_lengths(moments: Moments, spacing: tuple[float, ...]) -> np.ndarray:
    """Rising, of the ellipse or ellipsoid that has the same second moments."""
    variances = np.linalg.eigvalsh(moments.covariances * np.outer(spacing, spacing))
    return 2 * np.sqrt((len(spacing) + 2) * variances.clip(0))


def _sizes(
    moments: Moments, outlines: np.ndarray, spacing: tuple[float, ...], axes: np.ndarray | None
) -> Table:
    ndim = len(spacing)
    axes = _axis_lengths(moments, spacing) if axes is None else axes
    return {
        "perimeter" if ndim == 2 else "surface": outline_sizes(outlines, spacing),
        "equivalent_diameter": (2 * ndim / np.pi * math.prod(spacing) * moments.areas)
        ** (1 / ndim),
        "axis_major_length": axes[:, -1],
        "axis_minor_length": axes[:, 0],
    }


def _places(centroids: np.ndarray, image: Image) -> Table:
    if image.transform:
        a, b, c, d, e, f = image.transform
        row, column = centroids.T[-2:] + 0.5  # A transform counts from a pixel's corner.
        x, y = a * column + b * row + c, d * column + e * row + f
        return {"centroid_y_map": y, "centroid_x_map": x}
    if image.spacing and image.unit:
        places = centroids * image.spacing + (image.origin or 0)
        return _per_axis(f"centroid_{{}}_{image.unit}", places)
    return {}


def _channel_columns(found: np.ndarray, image: Image) -> Table:
    """By number, and again by name where that cannot be taken for a number, an axis or another."""
    numbers = range(found.shape[1])
    endings = {f"_{number}" if "C" in image.axes else "": number for number in numbers}
    names = [" ".join(name.split()) for name in image.channel_names or ()]
    named = {
        f"_{name}": number
        for number, name in zip(numbers, names, strict=False)
        if names.count(name) == 1 and not (name.isdecimal() or name in ("", *"zyx"))
    }
    return {
        f"{statistic}{ending}": found[:, number, column]
        for some in (endings, named)
        for column, statistic in enumerate(STATISTICS)
        for ending, number in some.items()
    }
