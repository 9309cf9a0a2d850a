"""Checks on arguments, for use at the public boundary."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.lazy import is_lazy

MAX_NODES = 2**28
MAX_SIZE = 2**48  # pixels, which is more than any image in tiles has
IN_TILES = (
    "to segment it in tiles, give `segment` a Dask or Zarr array, or open a TIFF "
    "with tiled=True, which is --tiled in the command (see docs/large-images.md)"
)


def whole_number(name: str, value: object, *, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    if int(value) > maximum:
        raise ValueError(f"{name} is too large: it can be at most {maximum:,}")
    return int(value)


def real_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def positive_number(name: str, value: object) -> float:
    number = real_number(name, value)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return number


def label_options(background: object, ignore: object) -> None:
    """The labels that mean "no object" and "not labelled". Either may be None."""
    for name, label in (("background", background), ("ignore", ignore)):
        if isinstance(label, bool) or not isinstance(label, Integral | None):
            raise TypeError(f"{name} must be a label, such as 0, not {label!r}")
    if background is not None and background == ignore:
        raise ValueError(f"label {ignore} cannot be both the background and ignored")


def require_unmasked(name: str, value: object) -> None:
    """NumPy would drop the mask, and the hidden values would count like any others."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} is a masked array; say what its gaps hold with .filled(value)")


def real_array(name: str, value: ArrayLike, *, may_be_masked: bool = False) -> np.ndarray:
    if not may_be_masked:
        require_unmasked(name, value)
    if is_lazy(value):
        raise TypeError(
            f"{name} is a Dask or Zarr array, which would be loaded whole here; "
            "if it fits in memory, pass numpy.asarray of it"
        )
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    return array


def require_whole(name: str, array: np.ndarray) -> None:
    if array.dtype.kind == "f" and not (np.isfinite(array) & (array == np.floor(array))).all():
        raise ValueError(f"{name} must be whole numbers, not fractions, NaN or infinity")


def guess_channel_axis(shape: tuple[int, ...]) -> int | None:
    """A fourth axis, or a third of up to four entries. `segment` goes further, in `guess_axes`."""
    return -1 if len(shape) == 4 or (len(shape) == 3 and shape[-1] <= 4) else None


def node_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    count = math.prod(shape)
    if count == 0:
        raise ValueError(f"{name} is empty: its shape is {shape}")
    if count > MAX_NODES:
        advice = f"; {IN_TILES}" if name == "image" else ""
        raise ValueError(
            f"{name} is too large: {count:,} elements, and the limit is {MAX_NODES:,}{advice}"
        )
    return shape


def boolean_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """A private copy of `mask`, true where it is not zero."""
    if mask is None:
        return None
    array = real_array("mask", mask)
    if array.shape != shape:
        raise ValueError(f"mask has shape {array.shape}, but must have shape {shape}")
    return np.ascontiguousarray(array != 0)


def relative_spacing(spacing: Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    """A pixel's size along each axis, in units of the smallest."""
    if spacing is None:
        return (1.0,) * ndim
    if np.shape(spacing) != (ndim,):
        raise ValueError(f"spacing must have {ndim} numbers, one per axis, not {spacing!r}")
    sizes = [positive_number("spacing", size) for size in spacing]
    return tuple(size / min(sizes) for size in sizes)


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Start the message of any check that fails in here with `subject`."""
    try:
        yield
    except TypeError as error:
        raise TypeError(f"{subject}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None
