"""Where the objects lie: scattered, clumped, piled, or filling the picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from training.scenes import raster, shapes
from training.scenes.fields import (
    SIZE,
    X,
    Y,
    blur,
    chance,
    log_uniform,
    noise,
    sample,
    sometimes,
)


@dataclass
class Layout:
    """Labels, and for each pixel its place in its object."""

    labels: np.ndarray
    rho: np.ndarray  # 0 in the middle, 1 on the outline, be that hidden or not
    u: np.ndarray  # -1 to 1 along the object
    v: np.ndarray  # -1 to 1 across it
    layers: np.ndarray  # how many objects overlap here
    shapes: np.ndarray  # by label

    @cached_property
    def inside(self) -> np.ndarray:
        return (self.labels > 0).astype(np.float32)

    @cached_property
    def distance(self) -> np.ndarray:
        """Distance to the nearest visible border, on either side of it."""
        border = np.zeros((SIZE, SIZE), bool)
        rows, columns = np.diff(self.labels, axis=0) != 0, np.diff(self.labels, axis=1) != 0
        border[1:] |= rows
        border[:-1] |= rows
        border[:, 1:] |= columns
        border[:, :-1] |= columns
        if not border.any():
            return np.full((SIZE, SIZE), SIZE, np.float32)
        return ndimage.distance_transform_edt(~border).astype(np.float32) + 0.5

    @cached_property
    def depth(self) -> np.ndarray:
        """The same distance, negative outside objects, and without the steps of the grid."""
        return blur(self.distance * (2 * self.inside - 1), 0.45)

    @cached_property
    def radius(self) -> np.ndarray:
        """Half the width of the object at each pixel."""
        return self.shapes[:, raster.MINOR].astype(np.float32)[self.labels]

    @cached_property
    def dome(self) -> np.ndarray:
        """The thickness of each object as an ellipsoid, from 0 to 1."""
        return np.sqrt(np.clip(1 - self.rho**2, 0, 1)) * self.inside

    def cushion(self, share: float) -> np.ndarray:
        """Like `dome`, but falling to 0 at every visible border, over a share of the radius."""
        rise = np.clip(self.depth / (share * self.radius), 0, 1)
        return np.sqrt(rise * (2 - rise))

    def showing(self, visible: np.ndarray) -> np.ndarray:
        """The labels, with -1 for objects that have hardly a visible pixel."""
        seen = np.bincount(self.labels[visible], minlength=len(self.shapes)) >= 3
        seen[0] = True
        return np.where(seen[self.labels], self.labels, -1)

    def uniform(self, rng: Generator, low: float, high: float) -> np.ndarray:
        """One random value for each object."""
        return rng.uniform(low, high, len(self.shapes)).astype(np.float32)[self.labels]

    def gain(self, rng: Generator, spread: float) -> np.ndarray:
        return np.exp(self.uniform(rng, -spread, spread))

    def colours(self, rng: Generator, spread: float) -> np.ndarray:
        """A tint for each object, mostly along one axis of hue, as in real materials."""
        count = len(self.shapes)
        logs = rng.normal(0, 1, (count, 1)) * rng.normal(0, 1, 3) + rng.normal(0, 0.3, (count, 3))
        logs -= logs.mean(1, keepdims=True)
        return np.exp(np.clip(spread * logs, -1.5, 0.7)).astype(np.float32)[self.labels]

    def texture(self, rng: Generator, field: np.ndarray) -> np.ndarray:
        """Another part of the field in each object, so that no pattern crosses a border."""
        return sample(field, Y + self.uniform(rng, 0, SIZE), X + self.uniform(rng, 0, SIZE))

    def stripes(self, rng: Generator, period: float) -> np.ndarray:
        count = len(self.shapes)
        waves = np.exp(rng.uniform(-0.4, 0.4, count) + 1j * self.shapes[:, raster.ANGLE])
        waves = (waves * 2 * np.pi / period).astype(np.complex64)[self.labels]
        return np.sin(X * waves.imag - Y * waves.real)


def _build(
    rng: Generator,
    family: str,
    population: np.ndarray,
    moves: np.ndarray,
    reach: float,
    cover: float,
    margin: float,
    warp: tuple[float, float],
) -> Layout:
    labels = np.zeros((SIZE, SIZE), np.int32)
    maps = np.zeros((5, SIZE, SIZE), np.float32)
    maps[0] = -1e9
    outlines = shapes.outlines(rng, family)
    numbers = float(reach), float(cover), float(margin)
    placed = raster.place(population, outlines, moves, labels, maps, *numbers)
    labels = np.abs(labels)
    amount, scale = warp
    if amount:
        y, x = (
            np.clip(axis + 0.5 + amount * scale * noise(rng, scale), 0, SIZE - 1).astype(np.int32)
            for axis in (Y, X)
        )
        labels, maps = labels[y, x], maps.reshape(5, -1).take(y * SIZE + x, axis=1)
    if margin:
        labels[raster.strays(labels, 10)] = 0
        if not labels.all():
            nearest = ndimage.distance_transform_edt(
                labels == 0, return_distances=False, return_indices=True
            )
            labels = labels[nearest[0], nearest[1]]
    return Layout(labels, *maps[1:], population[np.r_[0, placed]])


def size_spread(rng: Generator) -> float:
    return log_uniform(rng, 0.05, 0.3) if chance(rng, 0.7) else rng.uniform(0.3, 0.85)


def _largest_first(rng: Generator, population: np.ndarray) -> np.ndarray:
    """Large shapes fit only while there is room, so give them an earlier turn."""
    return population[np.argsort(rng.random(len(population)) / population[:, raster.MINOR] ** 2)]


def scatter(
    rng: Generator,
    family: str,
    diameter: float,
    *,
    cover: float | None = None,
    spread: float | None = None,
    reach: float | None = None,
    clumping: float | None = None,
    piled: bool = False,
    region: np.ndarray | None = None,
    angle: float | None = None,
) -> Layout:
    """Objects on a background, covering at most the share `cover` of the picture.

    `reach` below 1 lets them overlap: they then press on each other, or hide each other if
    `piled`. `clumping` is the share that settles against another; the rest start in `region`.
    """
    spread = size_spread(rng) if spread is None else spread
    reach = rng.uniform(0.65, 1.1) if reach is None else reach
    clumping = sometimes(rng, 0.6, 0.2, 1) ** 0.5 if clumping is None else clumping
    share = (diameter / SIZE) ** 2
    few = cover is None and chance(rng, 0.08)
    if cover is None:
        cover = log_uniform(rng, 0.03, 0.3) if chance(rng, 0.45) else rng.uniform(0.3, 0.9)
        cover = max(cover * min(1, diameter / 12), min(0.6, 2 * share))
    count = int(rng.integers(1, 4)) if few else int(min(6000, 12 + 12 * cover**1.5 / share))
    population = shapes.population(rng, family, count, diameter, spread)
    # The first may seed the only clump, which should then be in view.
    central = count if few else 1
    population[:central, :2] = rng.uniform(30, SIZE - 30, (central, 2))
    if region is not None:
        allowed = sample(region, population[:, 0], population[:, 1])
        allowed[0] = True
        population = population[allowed]
        count = len(population)
    if cover > 0.4 and spread > 0.3:
        population = _largest_first(rng, population)
    if angle is not None:
        population[:, raster.ANGLE] = rng.normal(angle, 0.25, count)
    if piled:
        population[:, raster.HEIGHT] = 200 * rng.permutation(count)
    moves = np.zeros((count, 3))
    moves[:, 0] = np.where(rng.random(count) < clumping, rng.random(count), -1)
    moves[:, 1] = rng.uniform(0, 2 * np.pi, count)
    moves[:, 2] = family in ("rod", "spindle") and chance(rng, 0.75)
    if chance(rng, 0.3 if family == "rod" else 0.04):
        # Chains: each settles at the tip of the latest.
        moves[moves[:, 0] >= 0, 0] = 0.99999
        moves[:, 1], moves[:, 2] = rng.normal(0, 0.12, count), 1
    supple = family in ("blob", "spiky", "spindle")
    warp = sometimes(rng, 0.7 * supple, 0.04, 0.13), max(6, diameter * rng.uniform(0.3, 0.8))
    return _build(rng, family, population, moves, reach, cover, 0, warp)


def lattice(
    rng: Generator,
    family: str,
    diameter: float,
    *,
    jitter: float,
    fill: bool,
    bricks: bool = False,
    warp: float = 0,
) -> Layout:
    """Objects near the points of a hexagonal lattice, or in rows of unequal bricks."""
    aspect = rng.uniform(1.2, 3) if bricks else 1 + sometimes(rng, 0.3 * fill, 0, 0.7)
    pitch = diameter * (1 if fill else rng.uniform(0.95, 1.3))
    steps = int(0.85 * SIZE * aspect**0.5 / pitch) + 2
    row, column = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1)
    shift = rng.random(2 * steps + 1)[row] * chance(rng, 0.7) if bricks else row % 2 / 2
    x = (column + shift + rng.normal(0, jitter, len(row))) * aspect**0.5
    y = (row + rng.normal(0, jitter * (0.2 if bricks else 1), len(row))) * 0.87 / aspect**0.5
    angle = rng.uniform(0, 7)
    points = (x + 1j * y + complex(*rng.random(2))) * pitch * np.exp(1j * angle)
    keep = np.maximum(abs(points.real), abs(points.imag)) < SIZE / 2 + pitch
    keep &= (rng.random(len(row)) > sometimes(rng, 0.6, 0, 0.15)) | (abs(points) < pitch)
    points = points[keep] + SIZE / 2 * (1 + 1j)
    population = shapes.population(rng, family, len(points), diameter, 0.08 if fill else 0.04)
    population[:, 0], population[:, 1] = points.imag, points.real
    population[:, raster.ANGLE] = angle
    if fill:
        population[:, raster.MAJOR] *= 0.8 * aspect**0.5
        population[:, raster.MINOR] *= 0.8 / aspect**0.5
    moves = np.full((len(points), 3), -1.0)
    wobble = warp, diameter * rng.uniform(0.5, 2)
    return _build(rng, family, population, moves, 0, 2, 0.55 * diameter * fill, wobble)


def mosaic(
    rng: Generator,
    diameter: float,
    *,
    family: str = "oval",
    spread: float | None = None,
    warp: float = 0,
    slender: float = 0,
) -> Layout:
    """Shapes packed and grown until they fill the picture. The share `slender` is drawn out."""
    spread = size_spread(rng) if spread is None else spread
    count = int(min(5000, 30 + rng.uniform(3, 9) * (SIZE / diameter) ** 2))
    population = _largest_first(rng, shapes.population(rng, family, count, 0.9 * diameter, spread))
    stretch = np.where(rng.random(count) < slender, rng.uniform(1.4, 2.6, count), 1)
    population[:, raster.MAJOR] *= stretch
    population[:, raster.WAVE] /= stretch
    population[:, raster.MINOR] = np.maximum(population[:, raster.MINOR] / stretch, 2.5)
    moves = np.full((count, 3), -1.0)
    wobble = warp, max(7, diameter * rng.uniform(0.3, 1))
    reach = rng.uniform(0.75, 1)
    return _build(rng, family, population, moves, reach, 0.85, 2 + 0.22 * diameter, wobble)


def any_objects(rng: Generator, diameter: float, *, piled: bool = False) -> Layout:
    odds = np.array([4, 6, 4, 2, 2, 1.5, 1.2, 2.2, 0.9])
    family = str(rng.choice(shapes.FAMILIES, p=odds / odds.sum()))
    if family in ("disc", "oval", "polygon") and chance(rng, 0.1):
        return lattice(rng, family, diameter, jitter=rng.uniform(0, 0.08), fill=False)
    return scatter(rng, family, diameter, piled=piled)


def any_mosaic(rng: Generator, diameter: float) -> Layout:
    warp = sometimes(rng, 0.6, 0.02, 0.14)
    if chance(rng, 0.35):
        jitter = rng.uniform(0.05, 0.28)
        bricks = chance(rng, 0.3)
        return lattice(rng, "disc", diameter, jitter=jitter, fill=True, bricks=bricks, warp=warp)
    family = str(rng.choice(["disc", "oval", "oval", "blob", "stone", "spindle", "rod"]))
    return mosaic(rng, diameter, family=family, warp=warp, slender=sometimes(rng, 0.25, 0, 0.6))
