"""Particles, stones, grains, bubbles and pores."""

import numpy as np
from numpy.random import Generator

from training.scenes.fields import (
    Scene,
    bump,
    chance,
    fractal,
    log_uniform,
    mix,
    noise,
    relief,
    rotated,
    sign,
    sometimes,
    spots,
    step,
    tint,
    varied,
)
from training.scenes.general import any_texture
from training.scenes.layout import Layout, lattice, mosaic, scatter
from training.scenes.lighting import facets, facing, shadow, side_lit


def stones(rng: Generator, diameter: float) -> Scene:
    layout = scatter(
        rng,
        "stone" if chance(rng, 0.8) else "oval",
        diameter,
        cover=rng.uniform(0.2, 1) ** 0.6,
        spread=rng.uniform(0.3, 0.8),
        reach=rng.uniform(0.45, 0.9),
        clumping=rng.uniform(0, 0.6),
        piled=True,
    )
    mottle = layout.texture(rng, fractal(rng, max(3, diameter / 2), 0.75))
    speckle = noise(rng, rng.uniform(1, 2.5)) * layout.gain(rng, 1)
    albedo = layout.gain(rng, rng.uniform(0.2, 0.6)) * np.exp(
        rng.uniform(0.04, 0.14) * mottle + rng.uniform(0.02, 0.1) * speckle
    )
    veins = bump(layout.stripes(rng, diameter) + 0.4 * mottle, 0.25) * (
        layout.uniform(rng, 0, 1) < 0.12
    )
    albedo = (albedo * (1 + 0.35 * veins))[..., None] * layout.colours(rng, rng.uniform(0.02, 0.09))
    albedo *= varied(rng, (0.5, 0.49, 0.46), 0.04)
    grit = fractal(rng, max(2, diameter * rng.uniform(0.08, 0.25)), 0.9)
    sand = np.exp(rng.uniform(0.1, 0.3) * (grit + relief(grit, 1)) + 0.18 * noise(rng, diameter))
    ground = sand[..., None] * varied(rng, (0.5, 0.45, 0.35), 0.06) * rng.uniform(0.3, 1.25)
    if chance(rng, 0.5):
        dust = step(fractal(rng, diameter, 0.7) - 0.8, 1.2) * rng.uniform(0.3, 0.8)
        albedo = mix(albedo, ground, dust[..., None])
    return side_lit(rng, layout, diameter, albedo, ground), layout.labels


def tabletop(rng: Generator, diameter: float) -> Scene:
    """Seeds, coins, pills and colonies, on a plate or a cloth."""
    family = str(rng.choice(["disc", "disc", "oval", "oval", "rod", "spindle", "stone"]))
    spread = log_uniform(rng, 0.03, 0.4)
    layout = scatter(rng, family, diameter, spread=spread, reach=rng.uniform(0.75, 1.1), piled=True)
    texture = layout.texture(rng, any_texture(rng, diameter))
    albedo = layout.gain(rng, 0.2) * np.exp(log_uniform(rng, 0.02, 0.25) * texture)
    albedo *= 1 + sometimes(rng, 0.3, -0.4, 0.4) * bump(layout.rho - 0.82, 0.07)
    albedo *= 1 - sometimes(rng, 0.2, 0.15, 0.4) * bump(layout.v, 0.1) * step(0.8 - layout.rho, 0.2)
    light, dark = rng.uniform(0.55, 0.85), rng.uniform(0.06, 0.35)
    body, plate = (light, dark) if chance(rng, 0.55) else (dark + 0.08, light + 0.1)
    albedo = albedo[..., None] * layout.colours(rng, log_uniform(rng, 0.02, 0.5)) * tint(rng, 0.4)
    cloth = np.exp(log_uniform(rng, 0.01, 0.15) * any_texture(rng, diameter))
    ground = cloth[..., None] * tint(rng, 0.3) * plate
    return side_lit(rng, layout, diameter, albedo * body, ground), layout.labels


def _particles(rng: Generator, diameter: float, reach: float) -> Layout:
    family = str(rng.choice(["disc", "disc", "oval", "polygon", "polygon", "stone", "blob", "rod"]))
    if family in ("disc", "polygon") and chance(rng, 0.15):
        return lattice(rng, family, diameter, jitter=rng.uniform(0.01, 0.06), fill=False)
    return scatter(rng, family, diameter, reach=reach, piled=True)


def sem_particles(rng: Generator, diameter: float) -> Scene:
    """Secondary electrons escape most from edges and from faces turned to the detector."""
    layout = _particles(rng, diameter, rng.uniform(0.35, 1))
    angle = rng.uniform(0, 7)
    body = 1 + rng.uniform(0.1, 1) * layout.rho ** rng.uniform(2, 10) * sign(rng, 0.85) * 0.8
    body *= 1 + rng.uniform(0, 0.4) * facing(layout, angle)
    body *= 1 + sometimes(rng, 0.4, 0.1, 0.4) * facets(rng, layout)
    surface = relief(layout.texture(rng, fractal(rng, max(2.5, diameter / 8))), angle)
    body *= np.exp(log_uniform(rng, 0.02, 0.2) * surface / (surface.std() + 1e-3))
    if diameter > 35 and chance(rng, 0.4):
        warts = relief(spots(rng, diameter / 22, 0.05), angle)
        body *= 1 + 0.5 * warts / (np.abs(warts).max() + 1e-3)
    body *= 0.45 * layout.gain(rng, rng.uniform(0.05, 0.35))
    ground = rng.uniform(0.03, 0.3) * np.exp(
        log_uniform(rng, 0.02, 0.25) * any_texture(rng, diameter)
    )
    grey = mix(ground, body, layout.inside)
    grey *= 1 - rng.uniform(0.15, 0.6) * shadow(layout, angle, max(1.5, diameter / 10))
    return grey * (1 - rng.uniform(0, 0.4) * bump(layout.depth, 1)), layout.labels


def tem_particles(rng: Generator, diameter: float) -> Scene:
    """Translucent particles, darker where they overlap, on a grainy film."""
    layout = _particles(rng, diameter, rng.uniform(0.75, 1.2))
    mass = mix(layout.cushion(0.25), layout.dome, np.float32(rng.random()))
    mass = (0.25 + mass) * layout.gain(rng, rng.uniform(0.1, 0.6))
    mass *= np.exp(
        sometimes(rng, 0.6, 0.03, 0.25) * layout.texture(rng, any_texture(rng, diameter))
    )
    if chance(rng, 0.2):
        # A core in a shell, or a hollow.
        mass *= 1 + rng.uniform(-0.65, 1.2) * step(rng.uniform(0.5, 0.8) - layout.rho, 0.1)
    mass = (mass + 0.6 * np.maximum(layout.layers - 1, 0)) * layout.inside
    density = log_uniform(rng, 0.35, 2.2)
    film = rng.uniform(0.01, 0.07) * fractal(rng, rng.uniform(1.5, 5), 1)
    fringe = sometimes(rng, 0.4, 0.05, 0.25) * bump(layout.depth + 1.5, 1.3)
    grey = rng.uniform(0.55, 0.9) * np.exp(film + fringe - density * mass)
    return (0.95 - grey if chance(rng, 0.15) else grey), layout.labels


def metal(rng: Generator, diameter: float) -> Scene:
    """Etched or tinted grains, with pits and polishing scratches."""
    family = str(rng.choice(["disc", "oval", "polygon", "stone", "blob", "spindle"]))
    warp = sometimes(rng, 0.6, 0.02, 0.18)
    layout = mosaic(rng, diameter, family=family, spread=rng.uniform(0.2, 0.7), warp=warp)
    etched = chance(rng, 0.7)
    grey = 0.6 * layout.gain(rng, log_uniform(rng, 0.03, 0.4) if etched else 0.55)
    grey *= np.exp(log_uniform(rng, 0.02, 0.14) * layout.texture(rng, any_texture(rng, diameter)))
    lamellae = (layout.uniform(rng, 0, 1) < sometimes(rng, 0.35, 0.1, 0.7)) * rng.uniform(
        0.05, 0.25
    )
    grey *= 1 + lamellae * (layout.stripes(rng, max(3.5, diameter / 9)) - 0.7)
    if etched:
        line = bump(layout.depth - 0.5, log_uniform(rng, 0.6, max(1, diameter / 22)))
        grey *= 1 - rng.uniform(0.4, 0.9) * line * step(
            noise(rng, diameter / 3) + rng.uniform(0.4, 2), 1.6
        )
    grey *= 1 - sometimes(rng, 0.7, 0.3, 0.8) * spots(
        rng, rng.uniform(0.7, 2), log_uniform(rng, 0.002, 0.03)
    )
    for _ in range(rng.poisson(3) * chance(rng, 0.4)):
        grey *= 1 + rng.uniform(-0.3, 0.15) * bump(
            rotated(rng.uniform(0, 7))[0] - rng.uniform(-120, 120), 0.8
        )
    if etched and chance(rng, 0.7):
        return grey, layout.labels
    return grey[..., None] * layout.colours(rng, rng.uniform(0.15, 0.5)) * tint(
        rng, 0.25
    ), layout.labels


def bubbles(rng: Generator, diameter: float) -> Scene:
    """Bubbles, droplets and foam, with dark rings and highlights."""
    spread = log_uniform(rng, 0.04, 0.8)
    if chance(rng, 0.25):
        layout = mosaic(rng, diameter, family="disc", spread=spread)
    elif chance(rng, 0.15):
        layout = lattice(rng, "disc", diameter, jitter=0.03, fill=False)
    else:
        family = "disc" if chance(rng, 0.75) else "oval"
        layout = scatter(rng, family, diameter, spread=spread, piled=chance(rng, 0.4))
    filled = bool(layout.labels.all())
    width = 1 + layout.radius * log_uniform(rng, 0.03, 0.15 if filled else 0.65)
    ring = step(width - layout.depth, 1 + rng.random() * width)
    ground = rng.uniform(0.45, 0.85)
    body = ground * rng.uniform(0.75, 1.2) * layout.gain(rng, 0.1)
    body = mix(body, ground * rng.uniform(0.05, 0.5), ring)
    body += sometimes(rng, 0.4, 0.1, 0.35) * bump(layout.depth - 1.7 * width, 0.5 * width)
    body += sometimes(rng, 0.4, 0.15, 0.5) * bump(layout.depth - 0.5, 0.8)
    side = facing(layout, rng.uniform(0, 7))
    body += sometimes(rng, 0.5, 0.2, 0.6) * bump(side - 0.55, 0.15) * bump(layout.rho - 0.55, 0.18)
    body *= 1 + sometimes(rng, 0.5, 0.05, 0.3) * np.clip(side, -1, 1)
    # Other bubbles, out of focus, show through.
    behind = np.exp(sometimes(rng, 0.5, 0.02, 0.12) * noise(rng, diameter * rng.uniform(0.3, 1)))
    grey = mix(ground, body, layout.inside) * behind
    grey = 1.05 - grey if chance(rng, 0.25) else grey
    return (grey[..., None] * tint(rng, 0.3) if chance(rng, 0.3) else grey), layout.labels


def pores(rng: Generator, diameter: float) -> Scene:
    family = str(rng.choice(["disc", "oval", "blob", "blob", "spiky"]))
    layout = scatter(rng, family, diameter, reach=rng.uniform(1.15, 1.4), clumping=0)
    solid = 0.6 * np.exp(
        rng.uniform(0.02, 0.15) * fractal(rng, diameter * rng.uniform(0.2, 2), 0.9)
    )
    solid *= 1 + sometimes(rng, 0.6, 0.1, 0.6) * bump(layout.depth, max(1.2, diameter / 12))
    hole = rng.uniform(0.03, 0.25) * layout.gain(rng, 0.3) * np.exp(0.2 * noise(rng, diameter / 4))
    hole += sometimes(rng, 0.5, 0.05, 0.25) * np.maximum(facing(layout, 1), 0)
    return mix(solid, hole, layout.inside), layout.labels
