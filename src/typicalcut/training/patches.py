"""Training patches for a `Pyramid`, at every level that it will see."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from typicalcut.core.adjacency import connected_pieces
from typicalcut.nn.augmentation import warp
from typicalcut.nn.outputs import BASIC_OUTPUTS, OBJECT, SCALE_LIMIT
from typicalcut.nn.pyramid import section_normals
from typicalcut.nn.targets import Targets, boundary_targets, centre_targets, scale_targets
from typicalcut.nn.training import Patch
from typicalcut.preprocessing.exposure import compressed
from typicalcut.preprocessing.multiscale import halved

LEVELS = 3
_SECTION_STEP = 3
_STROKE_WEIGHT = 1000  # in pixels, of the objects and of the background in a patch


class Variation(NamedTuple):
    """How far patches may differ from their sources."""

    channels: int = 3
    recolours: bool = True  # whether they may be inverted, grey, or in other colours
    wide: float = 0.3  # the share that are as large as they can be


class Source(NamedTuple):
    levels: list[np.ndarray]  # z-scores as (1, y, x, channels), at each halving
    labels: np.ndarray  # (2, 1, y, x): the labels, and the width of the nearest object

    @staticmethod
    def of(scores: np.ndarray, labels: np.ndarray) -> "Source":
        is_grey = (scores == scores[..., :1]).all()
        levels = [np.ascontiguousarray(scores[None, ..., : 1 if is_grey else None])]
        for _ in range(LEVELS - 1):
            levels.append(np.ascontiguousarray(halved(levels[-1], (1, 2))))
        pieces = connected_pieces(labels, labels > 0)[0]
        # Sixteen bits save memory. Objects that share a number are too far apart to touch.
        numbers = np.where(pieces > 0, (pieces - 1) % 32767 + 1, np.minimum(labels, 0))
        both = np.stack([numbers, _nearest_widths(pieces)])
        return Source(levels, both[:, None].astype(np.int16))

    def without_widths(self) -> "Source":
        """For strokes, which say nothing of their objects' sizes and centres."""
        return self._replace(labels=self.labels * np.array([1, 0], np.int16).reshape(2, 1, 1, 1))


def _nearest_widths(pieces: np.ndarray) -> np.ndarray:
    """An object's width is its area over its perimeter, scaled so as to be a disc's diameter."""
    if not pieces.any():
        return pieces
    areas = np.bincount(pieces.ravel())
    sides = [(pieces[1:], pieces[:-1]), (pieces[:, 1:], pieces[:, :-1])]
    perimeters = sum(np.bincount(x[a != b], minlength=len(areas)) for a, b in sides for x in (a, b))
    widths = np.ceil(16 / math.pi * areas / np.maximum(perimeters, 1)).clip(max=1000)
    nearest = ndimage.distance_transform_cdt(
        pieces == 0, return_distances=False, return_indices=True
    )
    return widths[pieces[tuple(nearest)]]


def sources_of(
    scores: np.ndarray, labels: np.ndarray, spacing: Sequence[float], zoom: float = 1
) -> list[Source]:
    """A picture, or a volume's sections across each axis. All have square pixels."""
    if labels.ndim == 2:
        return [_squared(scores, labels, np.multiply(spacing, zoom))]
    return [
        _squared(scores.take(at, axis), section, zoom * np.delete(spacing, axis))
        for axis in section_normals(labels.shape, tuple(spacing))
        for at in range(1, labels.shape[axis], _SECTION_STEP)
        if (section := labels.take(at, axis)).max() > 0 or at % (5 * _SECTION_STEP) == 1
    ]


def _squared(scores: np.ndarray, labels: np.ndarray, zoom: ArrayLike) -> Source:
    if np.any(np.not_equal(zoom, 1)):
        options = {"grid_mode": True, "mode": "nearest"}
        scores = ndimage.zoom(scores, np.append(zoom, 1), order=1, **options)
        labels = ndimage.zoom(labels, zoom, order=0, **options)
    return Source.of(scores, labels)


def random_patch(
    source: Source, vary: Variation, rng: np.random.Generator, tries: int = 4
) -> Patch:
    """It lies around an object, if one of so many random places is in one."""
    places = rng.integers(source.labels.shape[2:], size=(tries, 2))
    place = places[np.argmax(source.labels[0, 0, *places.T] > 0)]
    scores, labels, widths = _cut_out(source, place, vary, rng)
    shapes = Targets.joined(boundary_targets(labels[None, None]), centre_targets(labels))
    # Objects count alike whatever their area. Other levels answer for those out of range.
    weights = np.where(widths > 0, np.sqrt(24 / widths.clip(9, 70)), 1).astype(np.float32)
    weights[((widths > 0) & (widths < 3)) | (widths > 2.3 * SCALE_LIMIT)] = 0.15
    shapes = shapes._replace(weights=shapes.weights * weights[..., None])
    shapes.weights[0, widths == 0, len(BASIC_OUTPUTS) :] = 0  # A stroke has no centre.
    targets = Targets.joined(shapes, scale_targets(widths))
    if not widths.any() and labels.max() > 0:  # Strokes, whose few pixels would be drowned.
        for marked in (labels > 0, labels == 0):
            gain = _STROKE_WEIGHT / (np.count_nonzero(marked) + 1)
            targets.weights[0, marked, OBJECT] *= min(max(gain, 1), 30)
    targets.weights[:] *= np.float32(128 / len(labels))  # Large patches must not drown small.
    return Patch(compressed(varied(scores, vary, rng))[None], targets)


def _cut_out(
    source: Source, place: np.ndarray, vary: Variation, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Z-scores, labels and widths of a random patch."""
    width, chance = max(int(source.labels[1, 0, *place]), 1), rng.random()
    level = math.floor(math.log2(2 * width / SCALE_LIMIT) + rng.uniform(-0.8, 0.5))
    level = int(rng.integers(LEVELS)) if chance < 0.2 else min(max(level, 0), LEVELS - 1)
    step = 2 ** rng.uniform(-0.6, 0.6) if rng.random() < 0.7 else 1.0
    if chance > 0.88:  # enlarged, or too large for its level
        level, step = 0, max(2 ** rng.uniform(-2.3, 0), min(width / 200, 1))
    pixels = source.levels[level]
    while level and min(pixels.shape[1:3]) < 32:
        pixels = source.levels[level := level - 1]
    extent = np.array(pixels.shape[1:3]) - 1
    # Small patches are more varied for their cost, but only in large ones is the edge far away.
    side = np.clip(4 * width / 2**level / step, 96, 160) if rng.random() < 1 - vary.wide else 240
    size = int(max(min(side, (extent.min() + 1) / step), 32)) // 16 * 16
    angle = rng.uniform(0, 2 * math.pi) if rng.random() < 0.35 else rng.integers(4) * math.pi / 2
    stretch = 2 ** rng.uniform(-0.2, 0.2) if step != 1 else 1
    turn = np.eye(3)
    turn[1:, 1:] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    turn[1:, 1:] *= [step * stretch, rng.choice([-step, step]) / stretch]
    half = np.full(2, (size - 1) / 2)
    inset = np.minimum(half * step, extent / 2)
    centre = (place / 2**level + rng.uniform(-0.6, 0.6, 2) * inset).clip(inset, extent - inset)
    origin = np.array([0, *np.round(centre - turn[1:, 1:] @ half)])
    shape = (1, size, size)
    scores = warp(pixels, source.labels[:0], turn, origin, shape)[0]
    # The labels come from the full size, where a coarse pixel's middle is this far in.
    scale = np.array([1, 2**level, 2**level])
    no_pixels = np.empty((*source.labels.shape[1:], 0), np.float32)
    origin = origin * scale + (scale - 1) / 2 + rng.uniform(-0.01, 0.01, 3) * (scale > 1)
    both = warp(no_pixels, source.labels, turn * scale[:, None], origin, shape)[1][:, 0]
    return scores[0], both[0], (both[1] / (step * 2**level)).astype(np.float32)


def varied(scores: np.ndarray, vary: Variation, rng: np.random.Generator) -> np.ndarray:
    """(y, x, channels) z-scores under other light, stains and noise."""
    is_grey = scores.shape[-1] == 1
    if vary.recolours and not is_grey and rng.random() < 0.15:
        scores, is_grey = scores.mean(axis=-1, keepdims=True), True
    if rng.random() < 0.15:
        scores = ndimage.gaussian_filter(scores, [*rng.uniform(0.3, 1.4, 2), 0], truncate=2.5)
    contrast = min(max(float(scores.std()), 0.3), 3)
    if rng.random() < 0.25:
        scores = scores * np.exp(0.5 * _smooth_field(len(scores), rng))
    if rng.random() < 0.25:
        scores = scores + contrast * rng.uniform(0, 2) * _smooth_field(len(scores), rng)
    if vary.recolours and rng.random() < (0.3 if is_grey else 0.1):
        scores = -scores
    gains: Any = 2 ** rng.uniform(-1.1, 1.1) if rng.random() < 0.93 else 2 ** rng.uniform(-3.5, -1)
    offsets: Any = rng.normal(0, 0.25)
    if not is_grey:
        gains = gains * 2 ** rng.uniform(-0.4, 0.4, vary.channels)
        offsets = offsets + rng.normal(0, 0.12, vary.channels)
        if vary.recolours and rng.random() < 0.2:
            scores = scores[..., rng.permutation(vary.channels)]
    if rng.random() < 0.25:
        noise = rng.standard_normal(scores.shape, np.float32)
        scores = scores + noise * np.float32(0.6 * contrast * rng.random() ** 2)
    scores = (scores + np.float32(offsets)) * np.float32(gains)
    scores = np.broadcast_to(scores, (*scores.shape[:2], vary.channels)).astype(np.float32)
    if vary.recolours and is_grey and rng.random() < 0.1:  # Only some channels show the objects.
        for channel in rng.permutation(3)[: rng.integers(1, 3)]:
            scores[..., channel] = rng.normal(0, rng.choice([0, 0.2, 0.6]), scores.shape[:2])
    return scores


def _smooth_field(side: int, rng: np.random.Generator) -> np.ndarray:
    waves = np.cos(np.linspace(0, 1, side)[:, None] * rng.uniform(0, 5, 4) + rng.uniform(0, 7, 4))
    return (waves @ rng.normal(0, 0.4, (4, 4)) @ waves[:, ::-1].T).astype(np.float32)[..., None]
