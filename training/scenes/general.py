"""Any layout with any mix of effects, for the kinds of image that no recipe foresees."""

import numpy as np
from numpy.random import Generator

from training.scenes.fields import (
    Scene,
    blur,
    bump,
    chance,
    fibres,
    fractal,
    log_uniform,
    mix,
    noise,
    relief,
    sign,
    sometimes,
    spots,
    step,
    tint,
)
from training.scenes.layout import Layout, any_mosaic, any_objects


def any_texture(rng: Generator, diameter: float) -> np.ndarray:
    """A pattern of about unit contrast, much finer than the objects."""
    scale = log_uniform(rng, 1.2, max(1.5, diameter / 5))
    kind = rng.random()
    if kind < 0.55:
        return fractal(rng, scale, rng.uniform(0.5, 1))
    if kind < 0.75:
        return 2.5 * sign(rng) * spots(rng, scale / 2, log_uniform(rng, 0.02, 0.25))
    if kind < 0.9:
        return fibres(rng, scale, rng.uniform(0, 7))
    return 1.6 * np.abs(noise(rng, 1.5 * scale)) - 1.3


def organelles(rng: Generator, layout: Layout, diameter: float) -> np.ndarray:
    """A nucleus and granules, which a segmenter must learn to leave in their cell."""
    field = np.zeros_like(layout.inside)
    if diameter > 14 and chance(rng, 0.3):
        field += sign(rng) * rng.uniform(0.3, 0.9) * nucleus(rng, layout)
    if diameter > 14 and chance(rng, 0.35):
        dots = spots(rng, max(0.8, diameter * rng.uniform(0.02, 0.07)), rng.uniform(0.02, 0.15))
        field += sign(rng) * rng.uniform(0.3, 1) * dots
    return field


def nucleus(rng: Generator, layout: Layout) -> np.ndarray:
    u = (layout.u + layout.uniform(rng, -0.2, 0.2)) * rng.uniform(1, 1.3)
    v = layout.v + layout.uniform(rng, -0.2, 0.2)
    size = rng.uniform(0.25, 0.5) * layout.gain(rng, 0.2)
    return step((size - np.hypot(u, v)) * layout.radius, 1.5) * step(layout.depth - 1.5)


def objects(rng: Generator, diameter: float) -> Scene:
    layout = any_objects(rng, diameter, piled=chance(rng, 0.35))
    # Tiny objects have too few pixels to show through texture or to be hollow.
    busy = min(1, diameter / 14) ** 2
    inside, depth = layout.inside, layout.depth
    width = log_uniform(rng, 0.8, max(1, diameter / 10))
    fill = (
        sign(rng) * rng.uniform(0.4, 1)
        if chance(rng, 1 - 0.25 * busy)
        else rng.uniform(-0.15, 0.15)
    )
    body = fill * layout.gain(rng, rng.uniform(0.1, 0.7))
    if chance(rng, 0.07):
        body *= np.sign(layout.uniform(rng, -1, 1))
    # Something must always part touching objects: a rim, or a fall towards the border.
    if abs(fill) < 0.4 or chance(rng, 0.45 * busy):
        rim = (
            sign(rng)
            * rng.uniform(0.45, 1)
            * (1 + sometimes(rng, 0.5, 0.1, 0.35) * noise(rng, diameter / 2))
        )
        body += rim * bump(depth - sometimes(rng, 0.6, 0.5, 1.2) * width, width)
    else:
        body *= mix(1, layout.cushion(rng.uniform(0.3, 1)), np.float32(rng.uniform(0.4, 0.9)))
    body += organelles(rng, layout, diameter) * 0.7
    if chance(rng, 0.65):
        body += (
            busy * log_uniform(rng, 0.04, 0.25) * layout.texture(rng, any_texture(rng, diameter))
        )
    if diameter > 16 and chance(rng, 0.08):
        body += rng.uniform(0.05, 0.25) * layout.stripes(rng, max(3.5, diameter / 8))
    if chance(rng, 0.25):
        body += layout.u * layout.uniform(rng, -0.3, 0.3)
    ground = np.zeros_like(inside)
    if chance(rng, 0.45):
        ground += busy * log_uniform(rng, 0.02, 0.17) * any_texture(rng, diameter)
    if chance(rng, 0.3):
        ground += rng.uniform(0.03, 0.14) * fractal(rng, 3 * diameter)
    if chance(rng, 0.3):
        ground += rng.uniform(-0.5, 0.5) * bump(depth, width * rng.uniform(1, 3))
    if diameter > 25 and chance(rng, 0.2):
        ground += rng.uniform(-0.5, 0.5) * spots(rng, rng.uniform(0.6, 1.3), 0.004)
    field = mix(ground, body + rng.random() * ground, inside)
    if chance(rng, 0.3):
        height = blur(layout.cushion(rng.uniform(0.3, 1)) * layout.radius, 0.8)
        field += rng.uniform(0.15, 0.6) * np.tanh(0.7 * relief(height, rng.uniform(0, 7)))
    return _develop(rng, field, layout)


def tiling(rng: Generator, diameter: float) -> Scene:
    layout = any_mosaic(rng, diameter)
    width = log_uniform(rng, 0.7, max(1, diameter / 11))
    walled = chance(rng, 0.85)
    field = layout.uniform(rng, -1, 1) * (sometimes(rng, 0.7, 0.03, 0.45) if walled else 1)
    if walled:
        strength = np.exp(rng.uniform(0.1, 0.5) * noise(rng, diameter * rng.uniform(0.2, 1.5)))
        widths = width * np.exp(rng.uniform(0, 0.3) * noise(rng, diameter))
        wall = bump(layout.depth - 0.5 - sometimes(rng, 0.15, 1, 1.5) * width, widths)
        field = mix(field, sign(rng) * np.minimum(strength, 1.6), wall)
    if chance(rng, 0.35):
        field += rng.uniform(-0.5, 0.5) * layout.cushion(1)
    if chance(rng, 0.15):
        field += 0.4 * np.tanh(relief(blur(layout.cushion(0.5) * layout.radius, 1), 1))
    field += 0.7 * organelles(rng, layout, diameter)
    if chance(rng, 0.75):
        texture = layout.texture(rng, any_texture(rng, diameter))
        field += log_uniform(rng, 0.04, 0.22) * texture * layout.gain(rng, 0.5)
    return _develop(rng, field, layout)[0], layout.showing(layout.depth > width)


def _develop(rng: Generator, field: np.ndarray, layout: Layout) -> Scene:
    """Map a field to brightness, and often to colour."""
    field = (field - field.min()) / max(float(np.ptp(field)), 1e-3)
    span = rng.uniform(0.35, 1)
    grey = field * span + rng.uniform(0, 1 - span)
    if chance(rng, 0.55):
        return grey, layout.labels
    colour = mix(tint(rng, 0.5), tint(rng, 0.4), field[..., None])
    own = layout.colours(rng, sometimes(rng, 0.6, 0.05, 0.4)) * tint(rng, 0.25)
    return grey[..., None] * colour * mix(1, own, layout.inside[..., None]), layout.labels
