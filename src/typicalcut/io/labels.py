"""Reading and writing label images, whose every value must survive exactly."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.axes import spatial_axes
from typicalcut.core.checks import (
    blaming,
    node_shape,
    relative_spacing,
    require_unmasked,
    require_whole,
    whole_number,
)
from typicalcut.core.image import Image, to_image
from typicalcut.core.saving import write_whole
from typicalcut.core.units import MICROMETRE
from typicalcut.io.images import IMAGE_SUFFIXES, is_zarr, open_image
from typicalcut.io.masks import read_mask_folder, read_values
from typicalcut.io.matlab import decode_matlab
from typicalcut.io.raster import is_turned, turn_back, turn_upright
from typicalcut.io.writing import encode_npy, encode_png, encode_tiff

if TYPE_CHECKING:
    from typicalcut.core.result import Segmentation

LABEL_SUFFIXES = IMAGE_SUFFIXES | {".mat"}
OUTLINE_SUFFIXES = frozenset({".geojson", ".json", ".roi", ".zip"})
PNG_MAX_LABEL = 2**16 - 1


def read_labels(
    path: str | os.PathLike[str], *, image: Image | None = None, shape: Sequence[int] | None = None
) -> np.ndarray:
    """Read a label image, or fill outlines.

    Parameters
    ----------
    path : path
        A grey image gives its values and a palette image its indices. In a colour image
        black is 0 and the other colours are numbered from 1 in scan order.
        A folder holds one mask per object, itself or in its sub-folder `masks`. They are
        numbered from 1 by name, and where they overlap the smaller one wins.
        Outlines are ImageJ's .roi or .zip, GeoJSON, or the .json of COCO or labelme.
    image : Image, optional
        What was labelled, from `open_image`. If an EXIF tag turned it upright, labels that were
        drawn on it as it is stored are turned too, or draw a warning where shapes cannot tell.
        Outlines take their shape and their map from it, and a COCO file the picture's name.
    shape : sequence of int, optional
        That of the labels. ROIs and GeoJSON need it, unless there is an `image`.

    Returns
    -------
    ndarray of shape (Y, X) or (Z, Y, X)
        int32, or int64 where the labels need it.

    Raises
    ------
    ValueError
        If the file is damaged, holds fractions or smoothed labels, or is lossy, as JPEG is.
        Also if it holds several people's labels, which `read_labellings` reads.
    """
    first, *others = read_labellings(path, image=image, shape=shape)
    if others:
        raise ValueError(
            f"{path} holds {1 + len(others)} labellings, where one is needed; "
            "read_labellings gives them all"
        )
    return first


def read_labellings(
    path: str | os.PathLike[str], *, image: Image | None = None, shape: Sequence[int] | None = None
) -> list[np.ndarray]:
    """Read every labelling in a file, such as each person's in the ground truth of BSDS.

    Parameters
    ----------
    path : path
        A .mat file, or anything else that `read_labels` reads, which holds one labelling.
    image : Image, optional
        As for `read_labels`.
    shape : sequence of int, optional
        As for `read_labels`.

    Returns
    -------
    list of ndarray of shape (Y, X) or (Z, Y, X)
    """
    if image is not None and not isinstance(image, Image):
        raise TypeError("image must come from open_image; of an array, pass the shape")
    if shape is not None:
        if np.ndim(shape) != 1 or not 2 <= len(shape) <= 4:
            raise ValueError(f"shape must be two to four numbers, such as (512, 512), not {shape}")
        shape = node_shape("shape", tuple(whole_number("shape", n, minimum=1) for n in shape))
    if has_outlines(Path(path)):
        from typicalcut.io.outlines.reading import read_outlines

        found = [read_outlines(Path(path), image.shape if image else shape, image)]
    else:
        found = [lined_up(labels, path, image) for labels in open_labellings(path)]
    if shape is not None and found[0].shape != shape:
        raise ValueError(f"the labels of {path} have shape {found[0].shape}, not {shape}")
    return found


def has_outlines(path: Path) -> bool:
    return path.suffix.lower() in OUTLINE_SUFFIXES and not path.is_dir()


def open_labellings(path: str | os.PathLike[str]) -> list[Image]:
    """Each labelling in a file or a folder of masks, with what the file says about it."""
    if has_outlines(Path(path)):
        return [_bare(read_labels(path))]
    if is_zarr(Path(path)):
        stored = open_image(path, tiled=False)
        with blaming(f"cannot read {path} as labels"):
            return [replace(stored, pixels=_as_integers(stored.pixels))]
    if Path(path).is_dir():
        return [_bare(read_mask_folder(Path(path)))]
    image = None if Path(path).suffix.lower() == ".mat" else read_values(path)
    with blaming(f"cannot read {path} as labels"):
        found = [image] if image else map(_bare, decode_matlab(Path(path)))
        return [replace(labels, pixels=_as_integers(labels.pixels)) for labels in found]


def lined_up(labels: Image, path: str | os.PathLike[str], image: Image | None) -> np.ndarray:
    """The pixels of labels or a mask from `path`, turned as `image` was if they need that."""
    if image is None or not is_turned(image._orientation) or is_turned(labels._orientation):
        return labels.pixels
    turned = turn_upright(labels.pixels, image._orientation, labels.pixels.ndim - 2)
    if turned.shape != image.shape:
        return labels.pixels
    if turned.shape != labels.shape:
        return turned
    logging.getLogger("typicalcut").warning(
        "%s may be upside down, turned or mirrored: its picture has EXIF orientation %d, which "
        "napari and scikit-image ignore. It is taken to fit the upright picture; if it was drawn "
        "in such a program, turn it the way that a photo viewer shows the picture",
        path,
        image._orientation,
    )
    return labels.pixels


def _bare(labels: np.ndarray) -> Image:
    return Image(pixels=labels, axes="TZYX"[-labels.ndim :])


def write_labels(
    path: str | os.PathLike[str],
    labels: ArrayLike | Segmentation,
    *,
    image: Image | None = None,
    spacing: Sequence[float] | None = None,
) -> None:
    """Write a label image, whole or not at all, so that `read_labels` gives it back.

    Parameters
    ----------
    path : path
        Ends in .png (16 bits: two axes, labels from 0 to 65,535), .tif, .tiff or .npy.
        For outlines along the edges of pixels, in .geojson (QuPath, QGIS) or .zip (ImageJ's ROIs).
    labels : Segmentation, or array of whole numbers of shape (Y, X) or (Z, Y, X)
        A result brings its `image` along.
    image : Image, optional
        What was labelled. The file has its order of axes, and a TIFF keeps its time axis,
        and its spacing or its place on a map. GeoJSON is on that map too, and else in pixels.
        If an EXIF tag turned it upright, all but .npy are stored as it was, images with its tag.
    spacing : sequence of float, optional
        The size of a pixel along each axis, in micrometres. Only a TIFF keeps it.

    Raises
    ------
    ValueError
        If the format cannot hold these labels.
    """
    path = Path(path)
    with blaming(f"cannot write {path}"):
        suffix = path.suffix.lower()
        if suffix == ".geojson" and hasattr(labels, "_write_geojson"):  # a result in tiles
            labels._write_geojson(path, image)
            return
        labelled = _label_image(labels, image, spacing)
        if suffix in (".geojson", ".zip"):
            _write_outlines(path, labelled)
        else:
            write_whole(path, encode_labels(labelled, suffix))


def _write_outlines(path: Path, image: Image) -> None:
    from typicalcut.io.outlines import geojson, imagej

    if image.shape[2:] == (1,):
        image = replace(image, pixels=image.pixels[..., 0], axes="YX")
    # ImageJ and QuPath show a picture as it is stored.
    labels = turn_back(image.pixels, image._orientation, image.pixels.ndim - 2)
    if path.suffix.lower() == ".zip":
        write_whole(path, imagej.encode_rois(labels, image.axes))
    else:
        geojson.write_geojson(path, geojson.features(labels, [0] * labels.ndim, image), image)


def _label_image(
    labels: ArrayLike | Segmentation, image: Image | None, spacing: Sequence[float] | None
) -> Image:
    """The labels as the pixels of an image that lies where the labelled one does."""
    if hasattr(labels, "labels"):
        labels, image = labels.labels, image or getattr(labels, "image", None)
    require_unmasked("labels", labels)
    pixels = np.asarray(labels)
    pixels = _as_integers(pixels if image is None else to_image(image, "labels", pixels))
    if image is None:
        image = _bare(pixels)
    if spacing is not None:
        relative_spacing(spacing, len(spatial_axes(image.axes)))
        image = replace(image, spacing=tuple(map(float, spacing)), unit=MICROMETRE)
    return replace(image, pixels=pixels, axes=image.axes.removesuffix("C"))


def encode_labels(image: Image, suffix: str) -> bytes:
    """Encode an image of integers in the format that `suffix` names."""
    labels = image.pixels
    if suffix == ".npy":
        return encode_npy(labels)
    lowest, highest = labels.min(), labels.max()
    fits_16_bits = lowest >= 0 and highest <= PNG_MAX_LABEL
    if suffix in (".tif", ".tiff"):
        return encode_tiff(labels.astype(np.uint16) if fits_16_bits else labels, image)
    if suffix != ".png":
        raise ValueError(
            "labels need a format that keeps every value: use .png, .tif or .npy, "
            "or for outlines .geojson or .zip"
        )
    if labels.shape[2:] == (1,):
        labels = labels[..., 0]
    if labels.ndim > 2:
        raise ValueError(f"PNG cannot hold a volume of shape {labels.shape}; use .tif or .npy")
    if not fits_16_bits:
        raise ValueError(
            f"PNG holds labels from 0 to {PNG_MAX_LABEL}, and these run from {lowest} to "
            f"{highest}; use .tif or .npy"
        )
    return encode_png(labels.astype(np.uint16), image._orientation)


def _as_integers(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind not in "buif":
        raise ValueError(f"labels must be an array of integers, not of {labels.dtype}")
    if not 2 <= labels.ndim <= 4 or labels.size == 0:
        raise ValueError(f"labels must have two to four non-empty axes, not shape {labels.shape}")
    require_whole("labels", labels)
    lowest, highest = int(labels.min()), int(labels.max())
    for dtype in (np.int32, np.int64):
        if np.iinfo(dtype).min <= lowest and highest <= np.iinfo(dtype).max:
            return labels.astype(dtype, copy=False)
    raise ValueError(f"labels from {lowest} to {highest} do not fit a signed 64-bit integer")
