"""Land from above."""

import numpy as np
from numpy.random import Generator

from training.scenes import raster
from training.scenes.fields import (
    Scene,
    bump,
    chance,
    fibres,
    fractal,
    log_uniform,
    mix,
    noise,
    rotated,
    step,
    varied,
)
from training.scenes.general import any_texture
from training.scenes.layout import Layout, any_mosaic, scatter
from training.scenes.lighting import side_lit


def canopy(rng: Generator, diameter: float) -> Scene:
    """Tree crowns or roofs from above."""
    trees = chance(rng, 0.6)
    if trees:
        layout = scatter(rng, "blob" if chance(rng, 0.5) else "oval", diameter, piled=True)
        leaves = fractal(rng, max(2, diameter / 6), 0.9)
        albedo = np.exp(rng.uniform(0.12, 0.3) * leaves) * (0.5 + 0.6 * layout.dome)
        colour = varied(rng, (0.28, 0.4, 0.2), 0.15)
    else:
        cover = rng.uniform(0.1, 0.45)
        layout = scatter(
            rng, "box", diameter, cover=cover, reach=1.2, piled=True, angle=rng.uniform(0, 7)
        )
        albedo = 1 + np.sign(layout.v) * layout.uniform(rng, -0.25, 0.25) + 0.04 * noise(rng, 2)
        colour = varied(rng, (0.6, 0.52, 0.5), 0.12)
    albedo = (albedo * layout.gain(rng, 0.35))[..., None] * layout.colours(rng, 0.15) * colour
    soil = varied(rng, (0.45, 0.42, 0.3), 0.12) * (log_uniform(rng, 0.3, 1.4) if trees else 0.7)
    ground = mix(
        soil, soil * np.float32([0.6, 0.85, 0.6]), step(fractal(rng, 2 * diameter))[..., None]
    )
    ground *= np.exp(0.1 * any_texture(rng, diameter))[..., None]
    return side_lit(rng, layout, diameter, albedo, ground), layout.labels


def _parcels(rng: Generator, diameter: float) -> Layout:
    """Land divided again and again along nearly straight lines."""
    along, across = rotated(rng.uniform(0, 7))
    bend = rng.uniform(0, 4) * noise(rng, 120)
    points = np.stack([(along + bend).ravel(), (across - bend).ravel()])
    labels = np.zeros(along.size, np.int32)
    pending, count, skew = [np.arange(along.size)], 0, rng.uniform(0, 0.25)
    while pending:
        pixels = pending.pop()
        place = points[:, pixels]
        extent = np.ptp(place, axis=1) * np.exp(rng.normal(0, 0.5, 2))
        axis = int(extent.argmax())
        line = place[axis] + rng.normal(0, skew) * place[1 - axis]
        first = line < line.mean() + rng.uniform(-0.6, 0.6) * line.std()
        if len(pixels) > diameter**2 * log_uniform(rng, 0.8, 4) and 0 < first.sum() < len(pixels):
            pending += [pixels[first], pixels[~first]]
        else:
            count += 1
            labels[pixels] = count
    shapes = np.full((count + 1, raster.COLUMNS), diameter / 2)
    shapes[:, raster.ANGLE] = rng.uniform(0, 7) + np.pi / 2 * rng.integers(2, size=count + 1)
    flat = np.zeros_like(along)
    return Layout(labels.reshape(along.shape), flat, flat, flat, flat, shapes)


def farmland(rng: Generator, diameter: float) -> Scene:
    layout = _parcels(rng, diameter) if chance(rng, 0.8) else any_mosaic(rng, diameter)
    green, soil = varied(rng, (0.2, 0.34, 0.16), 0.15), varied(rng, (0.6, 0.52, 0.38), 0.1)
    growth = layout.uniform(rng, -0.2, 1.2) + 0.08 * layout.texture(rng, fractal(rng, diameter))
    rows = layout.stripes(rng, rng.uniform(3, 7)) * np.maximum(layout.uniform(rng, -0.15, 0.17), 0)
    light = layout.gain(rng, 0.3) * (1 + rows + 0.03 * fibres(rng, 2, 1, 1))
    colour = mix(green, soil, np.clip(growth, 0, 1)[..., None]) * layout.colours(rng, 0.07)
    hedge = bump(layout.depth - 0.5, rng.uniform(0.6, 1.8) * np.exp(0.25 * noise(rng, 4)))
    hedge *= step(noise(rng, diameter) + rng.uniform(0, 2), 2)
    verge = 0.5 * green if chance(rng, 0.6) else 1.2 * soil
    return mix(colour * light[..., None], verge, hedge[..., None]), layout.labels
