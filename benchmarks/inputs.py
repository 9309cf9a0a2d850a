"""Photos that nothing in the product was tuned on: the ones that scikit-image ships."""

from functools import cache

import cv2
import numpy as np
import skimage.data


@cache
def _photos():
    data = skimage.data
    left, *_ = data.stereo_motorcycle()
    return [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), left]


def small_photos():
    return [cv2.resize(photo, (481, 321), interpolation=cv2.INTER_AREA) for photo in _photos()]


def mosaic(height, width):
    """Photos side by side at their own resolution, so that a large image has real detail."""
    tiles = [photo[:300, :450] for photo in _photos()]
    rows = [
        np.hstack([tiles[(2 * row + column) % len(tiles)] for column in range(width // 450 + 1)])
        for row in range(height // 300 + 1)
    ]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def enlarged(height, width):
    """One photo enlarged, with the grain of a camera's sensor."""
    smooth = cv2.resize(_photos()[-1], (width, height), interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).normal(0, 2, smooth.shape)
    return np.clip(smooth + grain, 0, 255).astype(np.uint8)
