"""Pictures of a segmentation.

Images have any dtype, and the shape of their labels plus an optional last axis of channels.
Every picture is uint8 RGB, and a volume gives one picture per slice.
"""

import numpy as np

from typicalcut.core.display import to_rgb
from typicalcut.core.edges import ends
from typicalcut.core.resampling import resize_area, resize_nearest
from typicalcut.core.runs import Runs

_OUTLINE_COLOR = (255, 235, 0)
_DARKENED = np.rint(0.65 * np.arange(256)).astype(np.uint8)
_PIXELS_PER_OUTLINE_WIDTH = 1000
_PREVIEW_SIDES = 256, 900  # for a notebook


def overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw the outlines of the segments on the image."""
    picture = to_rgb(image, labels)
    if labels.ndim == 2:
        return _outline(picture, labels)
    return np.stack([_outline(*pair) for pair in zip(picture, labels, strict=True)])


def mean_colors(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fill each segment with its mean colour, and label 0 with black."""
    runs = Runs.of(labels)
    colors = runs.means(to_rgb(image, labels, brighten=False)).round().astype(np.uint8)
    colors[runs.values == 0] = 0
    return runs.painted(colors)


def label_colors(labels: np.ndarray) -> np.ndarray:
    """Fill each segment with a colour that depends only on its label, and label 0 with black."""
    runs = Runs.of(labels)
    # Irrational steps keep consecutive labels, which tend to be neighbours, far apart.
    fractions = runs.values[:, None] * np.array([0.6180339887, 0.7548776662, 0.5698402910]) % 1
    hue, saturation, value = ([0, 0.4, 160] + fractions * [6, 0.5, 95]).T[..., None]
    sector = (hue + np.array([5, 3, 1])) % 6
    colors = (value * (1 - saturation * np.minimum(sector, 4 - sector).clip(0, 1))).astype(np.uint8)
    colors[runs.values == 0] = 0
    return runs.painted(colors)


def preview(
    labels: np.ndarray, image: np.ndarray | None = None, sides: tuple[int, int] = _PREVIEW_SIDES
) -> np.ndarray:
    """Draw one picture whose longer side is within `sides`; of a volume, the middle slice."""
    if labels.ndim == 3:
        middle = len(labels) // 2
        labels, image = labels[middle], None if image is None else image[middle]

    side, (least, most) = max(labels.shape), sides
    scale = most / side if side > most else -(-least // side)
    shape = tuple(max(1, round(length * scale)) for length in labels.shape)
    resized_labels = resize_nearest(labels, shape)
    if image is None:
        return label_colors(resized_labels)
    return _outline(resize_area(to_rgb(image, labels), shape), resized_labels)


def _outline(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw on `picture` in place."""
    edges = np.zeros(labels.shape, bool)
    edges[:-1] = labels[:-1] != labels[1:]
    edges[:, :-1] |= labels[:, :-1] != labels[:, 1:]

    # Wide enough to survive being shrunk to fit a screen.
    width = max(1, round(labels.size**0.5 / _PIXELS_PER_OUTLINE_WIDTH))
    line = _dilated(edges, width)
    # A dark rim keeps the line visible on white and yellow.
    rim = np.flatnonzero(_dilated(line, 2 * ((width + 1) // 2) + 1) ^ line)
    pixels = picture.reshape(-1).view("V3")  # Whole pixels are far quicker to index than rows.
    pixels[rim] = _DARKENED.take(pixels[rim].view(np.uint8)).view("V3")
    pixels[line.ravel()] = bytes(_OUTLINE_COLOR)
    return picture


def _dilated(mask: np.ndarray, side: int) -> np.ndarray:
    """Morphological dilation by a square."""
    for axis in np.eye(2, dtype=int):
        grown = mask.copy()
        for step in {*range(-(side // 2), (side + 1) // 2)} - {0}:
            here, there = ends(mask.shape, tuple(step * axis))
            grown[here] |= mask[there]
        mask = grown
    return mask
