"""Reading and writing label images, whose every value must survive exactly."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import blaming, relative_spacing, require_unmasked, require_whole
from typicalcut.core.image import MICROMETRE, Image, spatial_axes
from typicalcut.core.saving import write_whole
from typicalcut.io.images import IMAGE_SUFFIXES, read_lossless
from typicalcut.io.masks import read_mask_folder
from typicalcut.io.matlab import decode_matlab
from typicalcut.io.writing import encode_npy, encode_png, encode_tiff

if TYPE_CHECKING:
    from typicalcut.core.result import Segmentation

LABEL_SUFFIXES = IMAGE_SUFFIXES | {".mat"}
PNG_MAX_LABEL = 2**16 - 1


def read_labels(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a label image.

    Parameters
    ----------
    path : path
        A grey image gives its values and a palette image its indices. In a colour image
        black is 0 and the other colours are numbered from 1 in scan order.
        A folder holds one mask per object, itself or in its sub-folder `masks`. They are
        numbered from 1 by name, and where they overlap the smaller one wins.

    Returns
    -------
    ndarray of shape (Y, X) or (Z, Y, X)
        int32, or int64 where the labels need it.

    Raises
    ------
    ValueError
        If the file is damaged, holds fractions, or is in a lossy format such as JPEG.
        Also if it holds several people's labels, which `read_labellings` reads.
    """
    first, *others = read_labellings(path)
    if others:
        raise ValueError(
            f"{path} holds {1 + len(others)} labellings, where one is needed; "
            "read_labellings gives them all"
        )
    return first


def read_labellings(path: str | os.PathLike[str]) -> list[np.ndarray]:
    """Read every labelling in a file, such as each person's in the ground truth of BSDS.

    Parameters
    ----------
    path : path
        A .mat file, or anything else that `read_labels` reads, which holds one labelling.

    Returns
    -------
    list of ndarray of shape (Y, X) or (Z, Y, X)
    """
    if Path(path).is_dir():
        return [read_mask_folder(Path(path))]
    is_matlab = Path(path).suffix.lower() == ".mat"
    image = None if is_matlab else read_lossless(path, stored_values=True)
    with blaming(f"cannot read {path} as labels"):
        if image is None:
            return [_as_integers(labels) for labels in decode_matlab(Path(path))]
        if "C" not in image.axes or _is_npy_volume(path, image.pixels):
            return [_as_integers(image.pixels)]
        return [_as_integers(_labels_from_colors(image.pixels))]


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
    labels : Segmentation, or array of whole numbers of shape (Y, X) or (Z, Y, X)
        A result brings its `image` along.
    image : Image, optional
        What was labelled. A TIFF keeps its time axis, and its spacing or its place on a map.
    spacing : sequence of float, optional
        The size of a pixel along each axis, in micrometres. Only a TIFF keeps it.

    Raises
    ------
    ValueError
        If the format cannot hold these labels.
    """
    path = Path(path)
    with blaming(f"cannot write {path}"):
        data = encode_labels(_label_image(labels, image, spacing), path.suffix.lower())
    write_whole(path, data)


def _label_image(
    labels: ArrayLike | Segmentation, image: Image | None, spacing: Sequence[float] | None
) -> Image:
    """The labels as the pixels of an image that lies where the labelled one does."""
    if hasattr(labels, "labels"):
        labels, image = labels.labels, image or getattr(labels, "image", None)
    require_unmasked("labels", labels)
    pixels = _as_integers(np.asarray(labels))
    if image is None:
        image = Image(pixels=pixels, axes="TZYX"[-pixels.ndim :])
    elif pixels.shape != image.shape:
        raise ValueError(f"the labels have shape {pixels.shape}, but the image has {image.shape}")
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
        raise ValueError("labels need a format that keeps every value: use .png, .tif or .npy")
    if labels.ndim > 2:
        raise ValueError(f"PNG cannot hold a volume of shape {labels.shape}; use .tif or .npy")
    if not fits_16_bits:
        raise ValueError(
            f"PNG holds labels from 0 to {PNG_MAX_LABEL}, and these run from {lowest} to "
            f"{highest}; use .tif or .npy"
        )
    return encode_png(labels.astype(np.uint16))


def _is_npy_volume(path: str | os.PathLike[str], pixels: np.ndarray) -> bool:
    """A narrow volume has the shape of a colour picture, but colours are bytes."""
    return Path(path).suffix.lower() == ".npy" and pixels.ndim == 3 and pixels.dtype != np.uint8


def _labels_from_colors(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[-1] not in (3, 4) or pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(
            f"it has {pixels.shape[-1]} channels of {pixels.dtype}, "
            "where labels are one channel, or RGB of 8 or 16 bits"
        )
    red, green, blue = (pixels[..., channel].astype(np.int64) for channel in range(3))
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red
    # Black goes in front, so it is first in scan order whether or not the picture has any.
    colors = np.append(0, red << 32 | green << 16 | blue)
    starts = np.flatnonzero(np.append(True, colors[1:] != colors[:-1]))  # Runs are few to sort.
    _, first_seen, color_index = np.unique(colors[starts], return_index=True, return_inverse=True)
    ranks = first_seen.argsort().argsort()[color_index]
    return ranks.repeat(np.diff(starts, append=len(colors)))[1:].reshape(red.shape)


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
