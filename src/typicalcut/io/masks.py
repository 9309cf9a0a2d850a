"""Reading masks, and folders that hold one mask per object."""

import logging
import math
import os
import re
from pathlib import Path

import numpy as np

from typicalcut.io.images import IMAGE_SUFFIXES, read_lossless

MASKS_SUBFOLDER = "masks"


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a mask: False where the picture is black or transparent."""
    return _not_black(_read_colors(path))


def read_object(path: Path) -> np.ndarray:
    """Read the mask of one object. A label image is refused, as its objects would merge."""
    colors = _read_colors(path)
    mask = _not_black(colors)
    inside = colors[mask]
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


def _read_colors(path: str | os.PathLike[str]) -> np.ndarray:
    image = read_lossless(path, stored_values=False)
    return image.pixels[..., :3] if "C" in image.axes else image.pixels[..., None]


def _not_black(colors: np.ndarray) -> np.ndarray:
    return np.asarray(colors.any(axis=-1))
