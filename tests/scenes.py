"""Drawn pictures with their labels, and saving pictures."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from typicalcut.io.labels import open_labellings

COLORS = np.array(
    [(220, 70, 60), (70, 200, 90), (80, 100, 230), (225, 205, 70), (200, 90, 210), (90, 210, 215)]
)


def shadow_scene(seed, noise=5.0, shape=(64, 64)):
    """The picture, labels that ignore its shadow, and labels that follow it too."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    cells = np.argmin([np.hypot(y - a, x - b) for a, b in rng.random((5, 2))], axis=0)
    angle = rng.uniform(0, np.pi)
    shadow = np.abs((y - 0.5) * np.cos(angle) + (x - 0.5) * np.sin(angle)) < 0.17
    light = np.where(shadow, rng.uniform(0.35, 0.6), 1)[..., None]
    image = rng.permutation(COLORS)[cells] * light + rng.normal(0, noise, (*shape, 3))
    return image.clip(0, 255).round().astype(np.uint8), pieces(cells), pieces(2 * cells + shadow)


def field(seed, shape=(96, 96), radius=9, count=9):
    """Bright balls that may touch, on a noisy ground."""
    rng = np.random.default_rng(seed)
    centres = []
    while len(centres) < count:
        centre = rng.uniform(3, np.array(shape) - 3)
        if all(np.linalg.norm(centre - other) > 1.75 * radius for other in centres):
            centres.append(centre)
    grid = np.moveaxis(np.indices(shape), 0, -1)
    distances = np.linalg.norm(grid[..., None, :] - centres, axis=-1) / radius
    labels = (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < 1)
    image = 20 + (labels > 0) * (170 - 70 * distances.min(axis=-1) ** 2)
    return (image + rng.normal(0, 5, shape)).clip(0, 255).astype(np.uint8), labels


def pieces(labels):
    numbered = np.zeros(labels.shape, int)
    for value in np.unique(labels):
        parts = ndimage.label(labels == value)[0]
        numbered += np.where(parts, parts + numbered.max(), 0)
    return numbered


def save_as(names, pixels):
    """Write one picture under each of the space-separated names."""
    for name in names.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)


def read_mask(path):
    """As the command's --mask does."""
    return open_labellings(path)[0].pixels != 0
