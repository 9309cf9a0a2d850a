"""Reading masks, and folders that hold one mask per object."""

import logging
import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from typicalcut.core.checks import blaming
from typicalcut.core.image import Image
from typicalcut.io.images import IMAGE_SUFFIXES, outer_file, read_lossless
from typicalcut.io.label_pixels import color_labels, grey_labels

MASKS_SUBFOLDER = "masks"


def read_values(path: str | os.PathLike[str]) -> Image:
    """Read one value per pixel. Labels and masks both come from here, so that they agree."""
    image = read_lossless(path, stored_values=True)
    pixels, axes = image.pixels, image.axes
    is_array = outer_file(Path(path)).suffix.lower() in (".npy", ".h5", ".hdf5")
    if pixels.ndim > 2 and pixels.shape[-1] == 1:
        pixels, axes = pixels[..., 0], "TZYX"[1 - pixels.ndim :]
    elif is_array and pixels.ndim == 3 and pixels.dtype != np.uint8:
        axes = "ZYX"  # A narrow volume has the shape of a colour picture, but colours are bytes.
    with blaming(f"cannot read {path} as labels or a mask"):
        values = color_labels(pixels) if "C" in axes else grey_labels(pixels)
    return replace(image, pixels=values, axes=axes.removesuffix("C"))


def read_object(path: Path) -> np.ndarray:
    """Read the mask of one object. A label image is refused, as its objects would merge."""
    values = read_values(path).pixels
    mask = values != 0
    inside = values[mask]
    if (inside != inside[:1]).any():
        raise ValueError(
            f"{path} is not the mask of one object: it has several values besides black"
        )
    return mask


def list_masks(folder: Path) -> list[Path]:
    """Whatever is not hidden in the folder, or in its `masks` if it has that, 2 before 10."""
    if (folder / MASKS_SUBFOLDER).is_dir():
        folder /= MASKS_SUBFOLDER
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def read_mask_folder(folder: Path) -> np.ndarray:
    """Number the masks from 1 by name. An overlap goes to the smaller, then to the earlier."""
    paths = [path for path in list_masks(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not paths:
        raise ValueError(f"cannot read {folder} as labels: there are no masks in this folder")
    areas = np.full(len(paths) + 1, math.inf)
    for label, path in enumerate(paths, 1):
        mask = read_object(path)
        if label == 1:
            labels = np.zeros(mask.shape, np.int32)
        if mask.shape != labels.shape:
            raise ValueError(f"{path} has shape {mask.shape}, but {paths[0]} has {labels.shape}")
        inside = np.flatnonzero(mask)
        areas[label] = inside.size
        labels.flat[inside[areas[labels.flat[inside]] > inside.size]] = label

    lost = np.flatnonzero(np.bincount(labels.ravel(), minlength=len(areas))[1:] == 0)
    if lost.size:
        logging.getLogger("typicalcut").warning(
            "%s%s gives no object: it is all black, or other masks cover it",
            paths[lost[0]],
            f", like {lost.size - 1:,} more," if lost.size > 1 else "",
        )
    return labels
