"""Shading and shadows of solid objects."""

import numpy as np
from numpy.random import Generator

from training.scenes import raster
from training.scenes.fields import (
    X,
    Y,
    blur,
    bump,
    chance,
    mix,
    noise,
    sample,
    sometimes,
    step,
)
from training.scenes.layout import Layout


def facing(layout: Layout, angle: float) -> np.ndarray:
    """How far towards the light a pixel lies on its object, from -1 to 1."""
    turn = (angle - layout.shapes[:, raster.ANGLE]).astype(np.float32)
    return layout.u * np.cos(turn)[layout.labels] + layout.v * np.sin(turn)[layout.labels]


def facets(rng: Generator, layout: Layout) -> np.ndarray:
    """A level from -1 to 1 for each of three plane faces of each object."""
    height = level = None
    for _ in range(3):
        slope = layout.uniform(rng, -1, 1)
        plane = (
            slope * layout.u + layout.uniform(rng, -1, 1) * layout.v + layout.uniform(rng, 0, 0.5)
        )
        level = slope if height is None else np.where(plane < height, slope, level)
        height = plane if height is None else np.minimum(plane, height)
    return level


def shadow(layout: Layout, angle: float, length: float) -> np.ndarray:
    """Where a higher object stands between a pixel and the light."""
    order = (layout.shapes[:, raster.HEIGHT] + 1).astype(np.float32)[layout.labels] * layout.inside
    shade = np.zeros_like(order)
    for share in (0.4, 1.0):
        reach = share * length
        shade += (
            sample(order, Y + 0.5 + reach * np.sin(angle), X + 0.5 + reach * np.cos(angle)) > order
        )
    return blur(shade / 2, max(0.6, length / 4))


def side_lit(
    rng: Generator, layout: Layout, diameter: float, albedo: np.ndarray, ground: np.ndarray
) -> np.ndarray:
    """Solid things in side light, with cast shadows and dark crevices."""
    angle = rng.uniform(0, 7)
    side = facing(layout, angle)
    shade = 1 + side * (rng.uniform(0.05, 0.3) + rng.uniform(0.1, 0.45) * layout.rho**3)
    shade *= mix(1, layout.dome, np.float32(rng.uniform(0.1, 0.5)))
    shade *= 1 + sometimes(rng, 0.5, 0.08, 0.3) * blur(facets(rng, layout), max(0.6, diameter / 40))
    shade = mix(1, shade, layout.inside)
    crevice = bump(layout.depth + 0.5, max(1.1, diameter * rng.uniform(0.02, 0.07)))
    shade *= 1 - rng.uniform(0.3, 0.9) * crevice * step(
        noise(rng, diameter / 2) + rng.uniform(-0.2, 1), 2
    )
    shade *= 1 - rng.uniform(0.2, 0.75) * shadow(
        layout, angle, max(1.5, diameter * rng.uniform(0.05, 0.22))
    )
    if chance(rng, 0.12):
        shade += (
            rng.uniform(0.3, 1)
            * bump(side - 0.45, 0.2)
            * bump(layout.rho - 0.45, 0.2)
            * layout.inside
        )
    return mix(ground, albedo, layout.inside[..., None]) * shade[..., None]
