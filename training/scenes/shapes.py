"""Random populations of shapes, in the form that `raster` paints."""

import numpy as np
from numpy.random import Generator

from training.scenes import raster
from training.scenes.fields import SIZE, chance, log_uniform, sometimes

FAMILIES = ("disc", "oval", "blob", "polygon", "stone", "spiky", "spindle", "rod", "worm")
_TURN = np.linspace(-np.pi, np.pi, raster.RAYS + 1)
_OUTLINES = 24


def _waves(rng: Generator, roughness: float, decay: float = 1.3) -> np.ndarray:
    order = np.arange(2, 14)[:, None]
    size = rng.normal(0, roughness, (_OUTLINES, 12, 1)) * (2 / order) ** decay
    phase = rng.uniform(0, 7, (_OUTLINES, 12, 1))
    return np.exp((size * np.cos(order * _TURN + phase)).sum(1))


def _polygon(rng: Generator, sides: int, jitter: float, sharpness: float) -> np.ndarray:
    normals = (np.arange(sides) + rng.uniform(-jitter, jitter, sides)) * 2 * np.pi / sides
    offsets = 1 + rng.uniform(-jitter, jitter, (sides, 1)) / 2
    faces = np.maximum(np.cos(_TURN - normals[:, None]) / offsets, 0.3)
    return (faces**sharpness).sum(0) ** (-1 / sharpness)


def _arms(rng: Generator, length: float) -> np.ndarray:
    count = rng.integers(2, 7)
    apart = np.abs((_TURN - rng.uniform(0, 7, (count, 1))) % (2 * np.pi) - np.pi)
    arms = rng.uniform(0.3, 1, (count, 1)) * np.exp(-apart / rng.uniform(0.15, 0.4, (count, 1)))
    return 1 + length * arms.max(0)


def outlines(rng: Generator, family: str) -> np.ndarray:
    """Radii along each ray for a few outlines of unit mean radius, then the longest radius."""
    each = range(_OUTLINES)
    if family == "box":
        radii = np.array([_polygon(rng, 4, 0.02, 60) for _ in each])
    elif family == "polygon" and chance(rng, 0.6):
        sides, sharpness = int(rng.choice([3, 4, 4, 4, 6])), log_uniform(rng, 6, 60)
        radii = np.array([_polygon(rng, sides, 0.04, sharpness) for _ in each])
    elif family in ("polygon", "stone"):
        sharpness = 50 if family == "polygon" else log_uniform(rng, 4, 20)
        radii = np.array([_polygon(rng, rng.integers(4, 8), 0.3, sharpness) for _ in each])
        radii *= _waves(rng, rng.uniform(0, 0.04), 0.8)
    elif family == "spiky":
        length = rng.uniform(0.6, 2.2)
        radii = np.array([_arms(rng, length) for _ in each]) * _waves(rng, 0.1)
    elif family == "spindle":
        radii = (1 + 0.5 * np.exp(-3 * np.abs(np.sin(_TURN)))) * _waves(rng, 0.07)
    else:
        most = {"oval": 0.06, "cigar": 0.08, "blob": 0.2}.get(family, 0.0)
        radii = _waves(rng, most * rng.uniform(0.3, 1), rng.uniform(0.9, 1.8))
    radii /= radii.mean(1, keepdims=True)
    return np.column_stack([radii, radii.max(1)])


def population(
    rng: Generator, family: str, count: int, diameter: float, spread: float
) -> np.ndarray:
    """Shapes at random places, whose log diameter has the standard deviation `spread`."""
    shapes = np.zeros((count, raster.COLUMNS))
    # Small ones are more numerous, so that the area is typically in objects of `diameter`.
    scatter = np.clip(rng.normal(-0.5 * spread, 1, count), -2.5, 2.2)
    radius = np.clip(diameter / 2 * np.exp(spread * scatter), 1.8, 125)
    stretch = {"disc": 0.06, "polygon": 0.6, "spindle": 0.7, "rod": 0, "worm": 0}.get(family, 0.75)
    log_aspect = rng.uniform(0, stretch * rng.uniform(0.2, 1.3), count)
    if family in ("spindle", "cigar"):
        log_aspect += rng.uniform(0.4, 1)
    shapes[:, raster.MAJOR] = radius * np.exp(log_aspect / 2)
    shapes[:, raster.MINOR] = np.maximum(radius * np.exp(-log_aspect / 2), 1.7)
    if family in ("rod", "worm"):
        aspect = rng.uniform(2, 6) if family == "rod" else rng.uniform(7, 20)
        width = np.maximum(radius * aspect**-0.35, 1.7)
        shapes[:, raster.MINOR] = width
        shapes[:, raster.MAJOR] = width * (rng.uniform(0.7, 1.4) if family == "rod" else 2.5)
        shapes[:, raster.LENGTH] = width * (aspect - 1) * rng.uniform(0.45, 1.2, count)
    if family in ("rod", "worm", "spindle", "cigar", "blob"):
        half = shapes[:, raster.LENGTH] + shapes[:, raster.MAJOR]
        worm = family == "worm"
        shapes[:, raster.WAVE] = rng.uniform(1, 4 if worm else 1.8, count) / half
        slope = sometimes(rng, 0.8 if worm else 0.5, 0.2, 1.1 if worm else 0.5)
        shapes[:, raster.BEND] = slope * rng.random(count) / shapes[:, raster.WAVE]
        shapes[:, raster.PHASE] = rng.uniform(0, 7, count)
    border = 0.5 * radius[:, None]
    shapes[:, :2] = rng.random((count, 2)) * (SIZE + 2 * border) - border
    shapes[:, raster.ANGLE] = rng.uniform(0, 7) + rng.normal(
        0, 0.25 if chance(rng, 0.2) else 9, count
    )
    shapes[:, raster.OUTLINE] = rng.integers(_OUTLINES, size=count)
    return shapes
