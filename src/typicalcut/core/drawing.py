"""Pictures of a segmentation.

Images have any dtype, and the shape of their labels plus an optional last axis of channels.
Every picture is uint8 RGB, and a volume gives one picture per slice.
"""

import numpy as np

from typicalcut.core.edges import ends
from typicalcut.core.pixels import to_byte_scale
from typicalcut.core.resampling import resize_area, resize_nearest
from typicalcut.core.runs import Runs

_OVERSHOOT = 32  # how far below black noise or a filter can take an ordinary picture
_OUTLINE_COLOR = (255, 235, 0)
_DARKENED = np.rint(0.65 * np.arange(256)).astype(np.uint8)
_PIXELS_PER_OUTLINE_WIDTH = 1000
_PREVIEW_MIN_SIDE, _PREVIEW_MAX_SIDE = 256, 900
_NO_DATA_BEYOND = 8


def overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw the outlines of the segments on the image."""
    picture = to_rgb(image, labels)
    if labels.ndim == 2:
        return _outline(picture, labels)
    return np.stack([_outline(*pair) for pair in zip(picture, labels, strict=True)])


def mean_colors(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fill each segment with its mean colour, and label 0 with black."""
    runs = Runs.of(labels)
    colors = runs.means(to_rgb(image, labels)).round().astype(np.uint8)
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


def preview(labels: np.ndarray, image: np.ndarray | None = None) -> np.ndarray:
    """Draw one picture of a size that suits a notebook; of a volume, the middle slice."""
    if labels.ndim == 3:
        middle = len(labels) // 2
        labels, image = labels[middle], None if image is None else image[middle]

    side = max(labels.shape)
    scale = _PREVIEW_MAX_SIDE / side if side > _PREVIEW_MAX_SIDE else -(-_PREVIEW_MIN_SIDE // side)
    shape = tuple(max(1, round(length * scale)) for length in labels.shape)
    resized_labels = resize_nearest(labels, shape)
    if image is None:
        return label_colors(resized_labels)
    return _outline(resize_area(to_rgb(image, labels), shape), resized_labels)


def to_rgb(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Show one channel as grey, two as magenta and green, and of more the first three."""
    channels = image.reshape(*labels.shape, -1)[..., :3]
    if channels.dtype != np.uint8:
        channels = _blank_unusable(channels, labels)
    channels = to_byte_scale(channels)
    if channels.dtype != np.uint8:
        if channels.min() < -_OVERSHOOT:  # signed data, such as CT, whose black is not at 0
            channels = (channels - channels.min()) * (255 / max(np.ptp(channels), 1))
        channels = channels.clip(0, 255).round().astype(np.uint8)
    if channels.shape[-1] < 3:
        channels = channels[..., [0, -1, 0]]
    return np.array(channels, order="C")


def _blank_unusable(channels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Keep NaN and no-data values such as -9999 under a mask from setting the scale."""
    usable = np.isfinite(channels)
    segmented = usable & (labels != 0)[..., None]
    if segmented.all():
        return channels
    values = channels[segmented if segmented.any() else usable]
    lowest, highest = values.min(initial=0), values.max(initial=0)
    # A background may well be brighter or darker than every object, but not by this much.
    margin = _NO_DATA_BEYOND * (float(highest) - float(lowest))
    plausible = (channels >= float(lowest) - margin) & (channels <= float(highest) + margin)
    return np.where(plausible, channels, lowest)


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
