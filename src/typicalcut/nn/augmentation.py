"""Randomly turned, scaled and exposed patches of labelled pictures."""

import math
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.nn.features import FeatureMap
from typicalcut.nn.kernels import Triple

MOST_PEOPLE = 8  # `nn.targets` gives each a bit


class Scene(NamedTuple):
    pixels: np.ndarray  # (z, y, x, channels) on the 0-255 scale
    labels: np.ndarray  # (people, z, y, x), int32; negative where unlabelled
    features: FeatureMap | None = None


class Variation(NamedTuple):
    """How far patches may differ from the pictures. Factors range from 1 / x to x."""

    turns: bool
    zoom: float
    gain: float
    tint: float  # the gain of each channel alone
    gamma: float
    noise: float  # the highest standard deviation
    grey: float  # the share of patches whose channels are averaged


def random_patch(scene: Scene, shape: Triple, vary: Variation, rng: np.random.Generator) -> Scene:
    angle = rng.uniform(0, 2 * math.pi) if rng.random() < 0.5 else rng.integers(4) * math.pi / 2
    cos, sin = (math.cos(angle), math.sin(angle)) if vary.turns else (1.0, 0.0)
    mirrors = rng.choice([-1, 1], 3) if vary.turns else [1, 1, rng.choice([-1, 1])]
    zoom = vary.zoom ** rng.uniform(-1, 1) if rng.random() < 0.8 else 1.0
    turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) * mirrors
    turn *= [1, zoom, zoom]
    half, extent = (np.array(shape) - 1) / 2, np.array(scene.labels.shape[1:]) - 1
    # Turned patches hang over the edge, or the edge would seldom be seen.
    inset = np.minimum(half * [1, zoom, zoom] * (0.6 if vary.turns else 1), extent / 2)
    origin = np.round(rng.uniform(inset, extent - inset) - turn @ half)
    people = rng.permutation(len(scene.labels))[:MOST_PEOPLE]
    pixels, labels = warp(scene.pixels, scene.labels, turn, origin, shape, people)
    features = scene.features and scene.features.moved(turn[1:, 1:], origin[1:])
    return Scene(_varied_exposure(pixels, vary, rng), labels, features)


def warp(
    source: np.ndarray,
    source_labels: np.ndarray,
    turn: np.ndarray,
    origin: np.ndarray,
    shape: Triple,
    people: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and labels at `origin + turn @ (z, y, x)`, mirrored beyond the edges."""
    people = np.arange(len(source_labels)) if people is None else people
    pixels = np.empty((*shape, source.shape[3]), np.float32)
    labels = np.empty((len(people), *shape), np.int32)
    _warp(source, source_labels, people, turn, origin, pixels, labels)
    return pixels, labels


def _varied_exposure(pixels: np.ndarray, vary: Variation, rng: np.random.Generator) -> np.ndarray:
    channels = pixels.shape[3]
    mixing = np.diag(vary.gain ** rng.uniform(-1, 1) * vary.tint ** rng.uniform(-1, 1, channels))
    grey = rng.random() < vary.grey
    if grey:
        mixing = np.tile(mixing.diagonal()[:, None] / channels, channels)
    varied = (pixels.clip(0) / np.float32(255)) ** np.float32(vary.gamma ** rng.uniform(-1, 1))
    rows = varied.reshape(-1, channels) @ (255 * mixing).astype(np.float32)
    varied = rows.reshape(pixels.shape)
    if rng.random() < 0.2:
        noise = rng.standard_normal((*pixels.shape[:3], 1 if grey else channels), np.float32)
        varied += noise * np.float32(vary.noise * rng.random() ** 2)
    return varied.clip(0, 255, out=varied)


@helper
def _reflected(position: float, last: int) -> float:
    while last and not 0 <= position <= last:
        position = -position if position < 0 else 2 * last - position
    return position if last else 0.0


@kernel
def _warp(
    source: np.ndarray,
    source_labels: np.ndarray,
    people: np.ndarray,
    turn: np.ndarray,
    origin: np.ndarray,
    pixels: np.ndarray,
    labels: np.ndarray,
) -> None:
    depth, height, width, channels = source.shape
    for z in range(pixels.shape[0]):
        plane = np.uint64(_reflected(origin[0] + turn[0, 0] * z, depth - 1))
        for y in range(pixels.shape[1]):
            for x in range(pixels.shape[2]):
                row = _reflected(origin[1] + turn[1, 1] * y + turn[1, 2] * x, height - 1)
                column = _reflected(origin[2] + turn[2, 1] * y + turn[2, 2] * x, width - 1)
                top, left = np.uint64(row), np.uint64(column)
                bottom, right = np.uint64(math.ceil(row)), np.uint64(math.ceil(column))
                down, across = row - top, column - left
                for c in range(channels):
                    upper = (1 - across) * source[plane, top, left, c]
                    upper += across * source[plane, top, right, c]
                    lower = (1 - across) * source[plane, bottom, left, c]
                    lower += across * source[plane, bottom, right, c]
                    pixels[z, y, x, c] = upper + down * (lower - upper)
                nearest = plane, np.uint64(row + 0.5), np.uint64(column + 0.5)
                for at in range(len(people)):
                    labels[at, z, y, x] = source_labels[(np.uint64(people[at]), *nearest)]
