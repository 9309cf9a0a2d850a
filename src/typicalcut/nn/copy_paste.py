"""Copy-paste augmentation. Touching objects are the hard case, and a few images hold few.

References
----------
Ghiasi et al., "Simple copy-paste is a strong data augmentation method for instance
segmentation", CVPR 2021.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from typicalcut.core.edges import ends

_MOST_OVERLAP = 0.35


def crowd(
    pixels: np.ndarray, labels: np.ndarray, spacing: Sequence[float], rng: np.random.Generator
) -> None:
    """Add to a patch, in place, a copy of some of its objects about one diameter away.

    `labels` is (z, y, x), with 0 for the background.
    """
    objects = labels.clip(0)
    sizes = np.bincount(objects.ravel())
    if len(sizes) == 1 or not (labels == 0).any():
        return
    size = rng.choice(sizes[1:], p=sizes[1:] / sizes[1:].sum()) * math.prod(spacing)
    distance = size ** (1 / len(spacing)) * rng.uniform(0.7, 1.2)
    angle = rng.uniform(0, 2 * math.pi)
    shift = (
        round(distance * math.sin(angle) / spacing[-2]),
        round(distance * math.cos(angle) / spacing[-1]),
    )
    copies = _shifted(objects, shift)
    covered = np.bincount(copies[labels != 0], minlength=len(sizes))
    has_room = covered <= _MOST_OVERLAP * np.bincount(copies.ravel(), minlength=len(sizes))
    kept = has_room & (rng.random(len(sizes)) < 0.8)
    kept[0] = False
    pasted = kept[copies]

    # Objects may be lighter or darker than the background; whichever stands out more is seen.
    ground = np.median(pixels[labels == 0][::7], axis=0)
    own = pixels - ground
    glow = np.minimum(1, 3 * _blurred(pasted.astype(np.float32)))
    added = _shifted(own, shift) * (glow * np.float32(1.6 ** rng.uniform(-1, 0.6)))[..., None]
    lead = np.abs(added).sum(axis=-1) - np.abs(own).sum(axis=-1)
    np.copyto(pixels, ground + added, where=(lead > 0)[..., None])
    won = pasted & ((labels == 0) | ((labels > 0) & (_blurred(lead) > 0)))
    labels[won] = copies[won] + len(sizes)


def _shifted(array: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    moved = np.zeros_like(array)
    source, target = ends(array.shape[:3], (0, *shift))
    moved[target] = array[source]
    return moved


def _blurred(slices: np.ndarray) -> np.ndarray:
    return gaussian_filter(slices, 1.8, mode="mirror", radius=4, axes=(1, 2))
