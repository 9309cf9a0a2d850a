"""Small filters on an image in memory."""

import math
from dataclasses import replace

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.image import Image


def denoised(picture: Image, limit: int) -> Image:
    """A uint8 `picture` blurred by [1, 2, 1] along each axis, except over steps above `limit`."""
    pixels, mask = picture.pixels, picture.mask
    channels = pixels.shape[-1]
    keep = np.empty(0, bool) if mask is None else np.repeat(mask.ravel(), channels)
    for axis, length in enumerate(picture.shape):
        lines = pixels.reshape(-1, math.prod(pixels.shape[axis:]))
        smooth = lines.copy()
        _blur_lines(
            lines, keep.reshape(-1, lines.shape[1]), lines.shape[1] // length, limit, smooth
        )
        pixels = smooth.reshape(pixels.shape)
    return replace(picture, pixels=pixels)


@kernel
def _blur_lines(
    lines: np.ndarray, keep: np.ndarray, step: int, limit: int, out: np.ndarray
) -> None:
    for line in range(len(lines)):
        before, here, after = lines[line], lines[line, step:], lines[line, 2 * step :]
        blurred = out[line, step:]
        for at in range(len(after)):
            back = np.int32(np.int32(before[at]) - np.int32(here[at]))
            ahead = np.int32(np.int32(after[at]) - np.int32(here[at]))
            pull = back * (abs(back) <= limit) + ahead * (abs(ahead) <= limit)
            blurred[at] = here[at] + ((pull + 2) >> 2)
        for at in range(len(after) if len(keep) else 0):
            if not (keep[line, at] and keep[line, at + 2 * step]):
                blurred[at] = here[at]


def filled(picture: Image) -> Image:
    """`picture` with each masked pixel copied from its nearest one, so the mask makes no edges."""
    pixels, mask = picture.pixels, picture.mask
    if mask is None or mask.all() or not mask.any():
        return picture
    from scipy.ndimage import distance_transform_cdt

    nearest = distance_transform_cdt(~mask, return_distances=False, return_indices=True)
    hidden, pixels = ~mask, pixels.copy()
    pixels[hidden] = pixels[tuple(index[hidden] for index in nearest)]
    return replace(picture, pixels=pixels)
