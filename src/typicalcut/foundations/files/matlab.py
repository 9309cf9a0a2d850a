"""Finding the label images in a MATLAB file, such as the ground truth of BSDS."""

import io
from collections.abc import Iterator

import numpy as np


def decode_matlab(data: bytes) -> list[np.ndarray]:
    """The images in `groundTruth`, in `segs`, or else in the only variable that holds any."""
    from scipy.io import loadmat  # slow to import

    try:
        variables = loadmat(io.BytesIO(data))
    except MemoryError:
        raise
    except NotImplementedError:
        raise ValueError("it is in MATLAB's 7.3 format; save it with the option -v7") from None
    except Exception as error:  # The reader raises almost any type on bad data.
        raise ValueError(f"it is not a MATLAB file, or is truncated or damaged ({error})") from None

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
