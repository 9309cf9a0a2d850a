"""Finding the label images in a MATLAB file, such as the ground truth of BSDS."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from typicalcut.core.checks import MAX_NODES
from typicalcut.io.raster import out_of_memory

_MAX_CELLS = 2**20


def decode_matlab(path: Path) -> list[np.ndarray]:
    """The images in `groundTruth`, in `segs`, or else in the only variable that holds any."""
    from scipy.io import loadmat, whosmat  # slow to import

    with path.open("rb") as file:
        try:
            # The reader fills the memory for a table of cells before it looks for them.
            for name, shape, kind in whosmat(file):
                limit = _MAX_CELLS if kind in ("cell", "struct", "object") else MAX_NODES
                if kind != "sparse" and math.prod(shape) > limit:
                    raise ValueError(f"{name} has shape {shape}, over the limit of {limit:,}")
            variables = loadmat(file)
        except MemoryError:
            raise out_of_memory(path) from None
        except NotImplementedError:
            raise ValueError("it is in MATLAB's 7.3 format; save it with the option -v7") from None
        except Exception as error:  # The reader raises almost any type on bad data.
            raise ValueError(
                f"it is not a MATLAB file, or is truncated, damaged or too large ({error})"
            ) from None

    found = {name: images for name, value in variables.items() if (images := [*_images(value)])}
    if not found:
        raise ValueError("it holds no label image")
    if usual := found.get("groundTruth") or found.get("segs"):
        return usual
    if len(found) > 1:
        raise ValueError(
            f"any of {', '.join(found)} could be the labels; "
            "save them alone, or name them groundTruth"
        )
    return found.popitem()[1]


def _images(value: object) -> Iterator[np.ndarray]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.names:
        if "Segmentation" in value.dtype.names:
            yield from _images(value["Segmentation"])
    elif value.dtype == object:
        for cell in value.ravel(order="F"):
            yield from _images(cell)
    elif value.dtype.kind in "buif" and min(value.shape, default=0) > 1:
        yield np.ascontiguousarray(value)
