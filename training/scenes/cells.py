"""Cells under the light microscope."""

import numpy as np
from numpy.random import Generator

from training.scenes import raster
from training.scenes.fields import (
    Scene,
    blur,
    bump,
    chance,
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
    varied,
)
from training.scenes.general import any_texture, nucleus
from training.scenes.layout import Layout, any_mosaic, lattice, scatter


def _culture(rng: Generator, diameter: float) -> Layout:
    family = str(rng.choice(["spiky", "spiky", "spindle", "blob", "oval"]))
    return scatter(
        rng, family, diameter, spread=rng.uniform(0.1, 0.35), reach=rng.uniform(0.45, 0.9)
    )


def _microbes(rng: Generator, diameter: float) -> Layout:
    kind = rng.random()
    if kind < 0.55:
        clumping = 1 - log_uniform(rng, 0.003, 0.6)
        reach = rng.uniform(0.75, 1.1)
        return scatter(rng, "rod", min(diameter, 50), spread=0.07, clumping=clumping, reach=reach)
    if kind < 0.8:
        # Yeast: small ones that settle against large ones are the buds.
        spread = rng.uniform(0.15, 0.45)
        return scatter(rng, "oval", diameter, spread=spread, clumping=0.9, reach=0.88)
    cover = rng.uniform(0.03, 0.3)
    return scatter(rng, "worm", min(diameter, 50), cover=cover, spread=0.15, reach=0.9)


def nuclei(rng: Generator, diameter: float) -> Scene:
    family = str(rng.choice(["oval", "oval", "oval", "blob", "disc"]))
    layout = scatter(rng, family, diameter, spread=rng.uniform(0.08, 0.35), piled=chance(rng, 0.2))
    body = layout.gain(rng, rng.uniform(0.1, 0.7))
    if chance(rng, 0.15):
        body *= np.where(layout.uniform(rng, 0, 1) < 0.05, log_uniform(rng, 3, 20), 1)
    body *= mix(1, layout.dome, np.float32(rng.uniform(0.1, 0.9)))
    body *= 1 - rng.uniform(0.15, 0.5) * bump(layout.depth, max(1.2, diameter / 14))
    chromatin = layout.texture(rng, fractal(rng, max(1.5, diameter * rng.uniform(0.06, 0.3)), 0.8))
    body *= np.exp(log_uniform(rng, 0.04, 0.35) * chromatin * layout.gain(rng, 0.5))
    if diameter > 12 and chance(rng, 0.55):
        dots = spots(rng, diameter * rng.uniform(0.04, 0.11), rng.uniform(0.04, 0.15))
        body *= 1 + dots * (rng.uniform(0.4, 1.8) if chance(rng, 0.5) else -rng.uniform(0.3, 0.75))
    if chance(rng, 0.15):
        width = max(1, diameter / 14)
        body *= 0.6 + rng.uniform(0.3, 1) * bump(layout.depth - 1.3 * width, width)
    light = body * layout.inside
    if chance(rng, 0.6):
        light += rng.uniform(0.1, 0.8) * blur(np.minimum(light, 3), diameter * rng.uniform(0.2, 1))
    if chance(rng, 0.3):
        light += rng.uniform(0.05, 0.3) * step(fractal(rng, 4 * diameter), 2.5)
    light = light * rng.uniform(0.15, 0.55) + sometimes(rng, 0.7, 0, 0.15)
    if chance(rng, 0.8):
        return light, layout.labels
    counterstain = step(fractal(rng, 2 * diameter, 0.8), 3) * (1 - 0.7 * layout.inside)
    other = sometimes(rng, 0.6, 0.05, 0.3) * counterstain[..., None] * tint(rng, 2)
    return light[..., None] * tint(rng, 1.5) + other, layout.labels


def cytoplasm(rng: Generator, diameter: float) -> Scene:
    """Fluorescent cells, whose nucleus shows in the same channel or in another."""
    layout = any_mosaic(rng, diameter) if chance(rng, 0.2) else _culture(rng, diameter)
    core = nucleus(rng, layout)
    body = layout.gain(rng, rng.uniform(0.2, 0.7)) * layout.inside
    body *= mix(1, bump(layout.rho, 0.8), np.float32(rng.uniform(0.1, 0.7)))
    body *= np.exp(rng.uniform(0.05, 0.25) * layout.texture(rng, any_texture(rng, diameter)))
    width = max(1.2, diameter * rng.uniform(0.02, 0.06))
    edge = rng.uniform(0.7, 2.5) if chance(rng, 0.4) else -rng.uniform(0.35, 0.7)
    body *= 1 + edge * bump(layout.depth, width) * step(noise(rng, diameter / 2) + 1.2, 2.5)
    body = 0.4 * (body + 0.2 * blur(body, diameter / 4)) + rng.uniform(0, 0.1)
    if chance(rng, 0.45):
        return body * (1 + core * rng.uniform(-0.8, 1.3)), layout.labels
    body *= 1 - core * rng.uniform(0, 0.8)
    core *= layout.gain(rng, 0.4) * (0.6 + 0.1 * noise(rng, max(2, diameter / 14)))
    third = sometimes(rng, 0.5, 0.2, 1.2) * body * layout.gain(rng, 0.8)
    return np.dstack([third, body, core]), layout.labels


def _transmitted(rng: Generator, layout: Layout, diameter: float) -> Scene:
    """Phase contrast, DIC or bright field, from each object's optical thickness."""
    width = float(np.median(layout.shapes[:, raster.MINOR]))
    thickness = mix(
        layout.inside, layout.cushion(rng.uniform(0.4, 1)), np.float32(rng.uniform(0.6, 1))
    )
    thickness *= layout.gain(rng, 0.3)
    grain = fractal(rng, max(1.6, diameter * rng.uniform(0.04, 0.14)), 0.9)
    detail = log_uniform(rng, 0.04, 0.25) * min(1, width / 7) * grain
    if width > 7:
        detail += sometimes(rng, 0.5, -0.3, 0.3) * nucleus(rng, layout)
        detail += sometimes(rng, 0.6, 0.1, 0.5) * spots(rng, max(0.9, width / 9), 0.06)
    thickness *= 1 + detail
    debris = sometimes(rng, 0.5 * (width > 5), 0.1, 0.5) * spots(rng, 1, 0.003)
    thickness += debris + sometimes(rng, 0.5, 0, 0.025) * noise(rng, rng.uniform(2, 12))
    kind = rng.random()
    if kind < 0.45:
        halo = blur(thickness, max(1.5, width * rng.uniform(0.15, 0.8)))
        field = rng.uniform(0.7, 1.1) * halo - thickness
        field += (
            sometimes(rng, 0.75, 0.2, 1.1)
            * bump(layout.depth + 1, max(1.3, width / 6))
            * step(noise(rng, diameter) + 0.7, 2)
        )
        if chance(rng, 0.3):
            # Cells that round up to divide shine.
            field += (layout.uniform(rng, 0, 1) < 0.15) * thickness * (0.3 + 0.7 * layout.rho**2)
    elif kind < 0.7:
        field = relief(blur(thickness, 0.8), rng.uniform(0, 7))
        field = field / (np.abs(field).max() + 1e-3) - rng.uniform(0.05, 0.3) * bump(
            layout.depth, 1.2
        )
    else:
        rim = max(0.9, width * rng.uniform(0.05, 0.2))
        field = -bump(layout.depth - 0.5 * rim, rim) * (1 + 0.2 * noise(rng, diameter / 2))
        field += sometimes(rng, 0.6, 0.2, 0.7) * bump(
            layout.depth - 2.2 * rim * sign(rng), 1.3 * rim
        )
        field += rng.uniform(-0.7, 0.25) * thickness - 1.5 * detail * layout.inside
    field /= float(np.quantile(np.abs(field[::2, ::2]), 0.999)) + 0.05
    grey = rng.uniform(0.35, 0.65) * np.exp(rng.uniform(0.4, 1.1) * np.clip(field, -1.5, 1.2))
    return (grey[..., None] * tint(rng, 0.2) if chance(rng, 0.15) else grey), layout.labels


def unstained(rng: Generator, diameter: float) -> Scene:
    layout = any_mosaic(rng, diameter) if chance(rng, 0.12) else _culture(rng, diameter)
    return _transmitted(rng, layout, diameter)


def microbes(rng: Generator, diameter: float) -> Scene:
    layout = _microbes(rng, diameter)
    if chance(rng, 0.7):
        return _transmitted(rng, layout, diameter)
    light = layout.cushion(1) * layout.gain(rng, rng.uniform(0.1, 0.7))
    light *= 1 + sometimes(rng, 0.4, 0.3, 1.5) * bump(layout.depth - 1.2, 1)
    light *= np.exp(rng.uniform(0, 0.2) * noise(rng, max(2, diameter / 4)))
    return 0.05 + 0.4 * (light + 0.4 * blur(light, 5)), layout.labels


def blood(rng: Generator, diameter: float) -> Scene:
    """Red cells with pale middles, and a few white cells with lobed nuclei."""
    family = "disc" if chance(rng, 0.7) else "oval"
    layout = scatter(rng, family, diameter, spread=0.1, cover=rng.uniform(0.2, 0.7), piled=True)
    pallor = bump(np.hypot(layout.u, layout.v) ** 2, rng.uniform(0.15, 0.35))
    red = (1 - pallor * layout.uniform(rng, 0.2, 1) * rng.uniform(0.4, 1)) * layout.gain(rng, 0.15)
    red *= (0.4 + 0.6 * layout.cushion(0.3)) * layout.layers**0.6
    white = (layout.uniform(rng, 0, 1) < 0.05) * layout.inside
    lobes = step(0.65 - layout.rho + 0.2 * noise(rng, diameter / 3), 0.1)
    purple = white * (0.25 + lobes) + spots(rng, max(1, diameter / 14), 0.004) * layout.inside
    density = (red * (1 - white))[..., None] * varied(rng, (0.25, 0.65, 0.5), 0.25)
    density += purple[..., None] * varied(rng, (0.8, 1.4, 0.4), 0.2)
    return np.exp(-density) * tint(rng, 0.06) * 0.93, layout.labels


def endothelium(rng: Generator, diameter: float) -> Scene:
    """Near-hexagonal cells with faint walls, unevenly lit."""
    jitter, warp = rng.uniform(0.08, 0.22), rng.uniform(0, 0.08)
    layout = lattice(rng, "disc", diameter, jitter=jitter, fill=True, warp=warp)
    width = max(0.9, diameter * rng.uniform(0.04, 0.13))
    wall = bump(layout.depth - 0.5, width) * np.exp(0.35 * noise(rng, diameter * 0.6))
    field = sign(rng, 0.3) * wall + layout.uniform(rng, -1, 1) * rng.uniform(0.03, 0.3)
    field += rng.uniform(0.04, 0.2) * fractal(rng, diameter / 3, 0.9)
    field += sometimes(rng, 0.4, 0.3, 1.5) * relief(blur(wall, 1), rng.uniform(0, 7))
    field += sometimes(rng, 0.25, -0.6, 0.4) * nucleus(rng, layout)
    labels = layout.labels.copy()
    if chance(rng, 0.3):
        # Guttae and folds hide the cells under them.
        hidden = step(noise(rng, 2.5 * diameter) - 1.5, 0.5)
        field = mix(field, 0.7 * noise(rng, 3) - 1.2, hidden)
        labels[hidden > 0.6] = -1
    light = np.exp(rng.uniform(0.05, 0.35) * fractal(rng, 140, 0.4))
    return 0.5 * light * np.exp(log_uniform(rng, 0.12, 0.7) * np.clip(field, -2, 1.3)), labels
