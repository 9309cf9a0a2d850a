"""The conventions that make the formats agree: size limits, orientation and transparency."""

import math
from pathlib import Path

import numpy as np

from typicalcut.core.checks import IN_TILES

MAX_BYTES = 4 * 2**30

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


def resolve_alpha(pixels: np.ndarray) -> np.ndarray:
    """Turn grey or RGB plus alpha into RGBA that hides nothing, or drop a uniform alpha."""
    color, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == alpha.max():
        is_empty_layer = not alpha.any() and (color == color[(0,) * (color.ndim - 1)]).all()
        return np.zeros_like(color) if is_empty_layer else color
    rgba = np.concatenate([np.broadcast_to(color, (*alpha.shape[:-1], 3)), alpha], axis=-1)
    # Editors leave whatever was erased under transparent pixels. It must not make segments.
    rgba[alpha[..., 0] == 0] = 0
    return rgba
