"""The conventions that make the formats agree: size limits, orientation and transparency."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from typicalcut.core.checks import IN_TILES
from typicalcut.core.image import Image
from typicalcut.core.lazy import is_lazy
from typicalcut.core.wording import counted

MAX_BYTES = 4 * 2**30
_FEWEST_STEPS = 15
_LONGEST_RAMP = 7 * 256  # A whole circle of hues has six sides.

Stored = TypeVar("Stored")

EXIF_ORIENTATION = 0x0112  # the tag's number
# EXIF and TIFF orientation: (swap rows and columns, then flip rows, then flip columns).
_TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def check_size(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse, from the header alone, what a small file could otherwise inflate to."""
    size = math.prod(shape) * dtype.itemsize
    if size > MAX_BYTES:
        raise ValueError(
            f"its shape {shape} needs {size / 2**30:.1f} GiB, "
            f"over the limit of {MAX_BYTES / 2**30:g} GiB; {IN_TILES}"
        )


def chosen_image(images: Sequence[Stored], index: int | None) -> Stored:
    if (len(images) > 1) if index is None else index >= len(images):
        raise ValueError(
            f"it holds {counted(len(images), 'image')}; choose one with "
            f"open_image(path, index=...), from 0 to {len(images) - 1}"
        )
    return images[index or 0]


def out_of_memory(path: Path) -> MemoryError:
    return MemoryError(f"cannot read {path}: the size that it states does not fit in memory")


def is_turned(orientation: int) -> bool:
    return orientation in _TURNS


def turn_upright(pixels: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    swap, flip_rows, flip_columns = _TURNS.get(orientation, (False, False, False))
    if swap:
        pixels = pixels.swapaxes(row_axis, row_axis + 1)
    if flip_rows:
        pixels = np.flip(pixels, row_axis)
    if flip_columns:
        pixels = np.flip(pixels, row_axis + 1)
    return pixels


def turn_back(pixels: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """Undo `turn_upright`. Each orientation undoes itself, but for the two quarter turns."""
    return turn_upright(pixels, {6: 8, 8: 6}.get(orientation, orientation), row_axis)


def turn_spacing(spacing: tuple[float, ...] | None, orientation: int) -> tuple[float, ...] | None:
    """The spacing of the pixels that `turn_upright` gives."""
    if spacing is None or not _TURNS.get(orientation, (False,))[0]:
        return spacing
    *depth, height, width = spacing
    return (*depth, width, height)


def turned_upright(image: Image, orientation: int) -> Image:
    """`turn_upright` for a whole image, with its spacing and its mask."""
    if not is_turned(orientation):
        return image
    if is_lazy(image.pixels):
        raise ValueError("only an upright TIFF is read in tiles, and this one is turned or flipped")
    rows = image.axes.index("Y") if image.axes else image.pixels.ndim - 2
    mask = None if image.mask is None else turn_upright(image.mask, orientation, rows)
    pixels = turn_upright(image.pixels, orientation, rows)
    return replace(
        image,
        pixels=pixels,
        mask=mask,
        spacing=turn_spacing(image.spacing, orientation),
        _orientation=orientation,
    )


def resolve_alpha(pixels: np.ndarray) -> np.ndarray:
    """Turn grey or RGB plus alpha into RGBA that hides nothing, or drop a uniform alpha."""
    color, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == alpha.max():
        is_empty_layer = not alpha.any() and (color == color[(0,) * (color.ndim - 1)]).all()
        return np.zeros_like(color) if is_empty_layer else color
    return with_alpha(color, alpha)


def with_alpha(color: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    rgba = np.concatenate([np.broadcast_to(color, (*alpha.shape[:-1], 3)), alpha], axis=-1)
    # Editors leave whatever was erased under transparent pixels. It must not make segments.
    rgba[alpha[..., 0] == 0] = 0
    return rgba


def is_display_table(table: np.ndarray) -> bool:
    """Whether a palette, a row of RGB per index, only says how to show grey data.

    Such a table, like ImageJ's green, inverted or fire, is made of gentle straight ramps.
    The colours of a picture that was reduced to a palette jump from one index to the next.
    """
    steps = np.diff(table.astype(np.int64), axis=0)
    steps = steps[: np.flatnonzero(steps.any(axis=1)).max(initial=-1) + 1]  # less its padding
    if len(steps) < len(table) // 2 or len(steps) < _FEWEST_STEPS:
        return False
    slope, bend = (np.median(np.abs(d).max(axis=1)) for d in (steps, np.diff(steps, axis=0)))
    return bool(slope * len(steps) <= _LONGEST_RAMP and bend <= 1)
