"""Sections of tissue, under the light and the electron microscope."""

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
    sometimes,
    spots,
    step,
    tint,
    varied,
)
from training.scenes.general import any_texture
from training.scenes.layout import Layout, any_mosaic, mosaic, scatter


def _chromatin(rng: Generator, layout: Layout, diameter: float) -> np.ndarray:
    """Haematoxylin in nuclei: small ones solid, large ones often pale with a rim and nucleoli."""
    openness = (
        layout.uniform(rng, -0.6, 0.6) + rng.uniform(-0.4, 1) + layout.radius / diameter - 0.5
    )
    openness = np.clip(openness, 0, 1) * min(1, diameter / 14)
    width = max(0.9, diameter / 18)
    grain = layout.texture(rng, fractal(rng, max(2, diameter * rng.uniform(0.1, 0.25)), 0.9))
    rim = bump(layout.depth - width, width) * (1 + 0.3 * grain)
    nucleoli = spots(rng, max(1, diameter / 12), rng.uniform(0.03, 0.12))
    vesicular = (
        rng.uniform(0.3, 0.55) * np.exp(0.3 * grain) + rng.uniform(0.2, 0.5) * rim + 0.6 * nucleoli
    )
    solid = np.exp(rng.uniform(0.06, 0.22) * grain) * (0.6 + 0.5 * layout.cushion(0.5))
    return mix(solid, vesicular, openness) * layout.gain(rng, rng.uniform(0.1, 0.4))


def histology(rng: Generator, diameter: float) -> Scene:
    """Stains mixed by the Beer-Lambert law. Only the nuclei are objects."""
    angle = rng.uniform(0, 7)
    epithelium = step(fractal(rng, rng.uniform(70, 160), 0.35) + rng.uniform(-0.7, 2.5), 0.4)
    lumen = step(fractal(rng, rng.uniform(40, 120), 0.45) - rng.uniform(0.6, 3), 0.12)
    family = "oval" if chance(rng, 0.65) else str(rng.choice(["blob", "stone"]))
    layout = scatter(
        rng,
        family,
        diameter,
        cover=rng.uniform(0.08, 0.55) * float(epithelium.mean()) + 0.01,
        spread=rng.uniform(0.12, 0.35),
        clumping=sometimes(rng, 0.6, 0.1, 0.6),
        reach=rng.uniform(0.7, 1.2),
        region=(epithelium > 0.5) & (lumen < 0.5),
        piled=chance(rng, 0.3),
    )
    stromal = scatter(
        rng,
        "cigar" if chance(rng, 0.75) else "spindle",
        0.75 * diameter,
        cover=rng.uniform(0.01, 0.1) * float(1.02 - epithelium.mean()),
        spread=0.25,
        clumping=0,
        reach=1.1,
        region=(epithelium < 0.5) & (lumen < 0.5),
        angle=angle,
    )
    free = (stromal.labels > 0) & ~np.isin(stromal.labels, stromal.labels[layout.labels > 0])
    labels = np.where(free, stromal.labels + len(layout.shapes), layout.labels)
    inside = blur(labels > 0, max(0.5, diameter / 35))
    # Nuclei that lie partly outside the section fade into their surroundings.
    soft = blur(inside, max(0.9, diameter / 13))
    inside = mix(inside, soft, step(noise(rng, diameter) + rng.uniform(-1, 1), 1.5))
    grain = fractal(rng, max(2.5, diameter / 3), 0.85)
    nuclear = np.where(
        free, stromal.gain(rng, 0.3) * np.exp(0.15 * grain), _chromatin(rng, layout, diameter)
    )

    strands = fibres(rng, max(2, diameter * rng.uniform(0.12, 0.4)), angle, rng.uniform(3, 12))
    stroma = np.exp(rng.uniform(0.1, 0.35) * strands + 0.1 * grain)
    stroma *= step(strands + 0.5 * noise(rng, 3 * diameter) + rng.uniform(0.5, 2.5), 1)
    cytoplasm = rng.uniform(0.5, 1) * np.exp(
        rng.uniform(0.08, 0.3) * grain + 0.2 * noise(rng, diameter)
    )
    vacuoles = fractal(rng, diameter * rng.uniform(0.5, 1.3), 0.5) - rng.uniform(0.2, 2.4)
    cytoplasm *= 1 - 0.92 * step(vacuoles, rng.uniform(0.4, 1.2))
    cytoplasm *= 1 - sometimes(rng, 0.3, 0.3, 0.8) * bump(layout.depth, diameter / 5)
    tissue = mix(stroma, cytoplasm, epithelium) * (1 - lumen)
    tissue *= np.exp(sometimes(rng, 0.7, 0.1, 0.4) * fractal(rng, 1.2 * diameter, 0.6))
    if chance(rng, 0.65):
        tissue *= 1 - _tears(rng, diameter) * (1 - np.minimum(1, 2 * blur(labels > 0, 1.5)))
    basophilia = mix(rng.uniform(0.02, 0.12), rng.uniform(0.1, 0.6), epithelium)
    # Shreds of nuclei from outside the section are too faint to count.
    shreds = sometimes(rng, 0.6, 0.05, 0.2) * step(noise(rng, diameter / 2) - 1.1, 1)
    around = np.minimum(tissue, 1.3) * (basophilia + shreds)
    blue = mix(around, np.maximum(nuclear, 0.6 * nuclear + around), inside)
    blue *= log_uniform(rng, 0.7, 2.3)
    pink = mix(tissue, rng.uniform(0.3, 0.8), inside) * log_uniform(rng, 0.25, 1.3)
    if chance(rng, 0.8):
        if chance(rng, 0.25):
            red_cells = step(spots(rng, diameter / 3, 0.15) - 0.5, 0.4) * step(noise(rng, 60) - 0.7)
            pink += 1.2 * red_cells * (1 - inside)
        density = blue[..., None] * varied(rng, (0.66, 0.85, 0.36), 0.12)
        density += pink[..., None] * varied(rng, (0.14, 0.85, 0.42), 0.22)
    else:
        positive = (layout.uniform(rng, 0, 1) < rng.uniform(0, 0.8)) * layout.inside
        brown = 1.6 * positive * nuclear + sometimes(rng, 0.5, 0.1, 0.7) * tissue * epithelium * (
            1 - inside
        )
        density = (0.65 * blue * (1 - 0.7 * positive))[..., None] * varied(
            rng, (0.75, 0.65, 0.3), 0.1
        )
        density += (brown + 0.08 * tissue)[..., None] * varied(rng, (0.36, 0.6, 0.85), 0.1)
    light = np.exp(-density) * tint(rng, 0.02) * rng.uniform(0.88, 1)
    focus = 0.3 + sometimes(rng, 0.7, 0.02, 0.07) * diameter
    return np.dstack([blur(plane, focus) for plane in np.moveaxis(light, -1, 0)]), labels


def _tears(rng: Generator, diameter: float) -> np.ndarray:
    """Clear spaces about as large as nuclei, which look like bright objects but are none."""
    if chance(rng, 0.6):
        field = fractal(rng, diameter * rng.uniform(1, 2.5), rng.uniform(0.45, 0.7))
        return step(field - rng.uniform(0, 1.2), rng.uniform(0.2, 0.8))
    cells = any_mosaic(rng, diameter * rng.uniform(0.8, 1.6))
    clear = cells.uniform(rng, 0, 1) < rng.uniform(0.15, 0.7)
    return clear * step(cells.depth - rng.uniform(1, 2.5) + noise(rng, diameter / 2), 2.5)


def neuropil(rng: Generator, diameter: float) -> Scene:
    """Profiles of neurites in TEM. Mitochondria and vesicles belong to the profile around them."""
    family = str(rng.choice(["blob", "blob", "oval", "spindle"]))
    spread, warp = rng.uniform(0.45, 0.9), rng.uniform(0.06, 0.16)
    layout = mosaic(
        rng, diameter, family=family, spread=spread, warp=warp, slender=rng.uniform(0.1, 0.6)
    )
    unit = float(np.clip((diameter / 35) ** 0.6 * rng.uniform(0.75, 1.3), 0.65, 2.4))
    depth = layout.depth
    grey = 0.7 + layout.uniform(rng, -1, 1) * rng.uniform(0.03, 0.13)
    grey -= (layout.uniform(rng, 0, 1) < 0.1) * rng.uniform(0, 0.25)
    grain = fractal(rng, 4.5 * unit, 0.9)
    grey += rng.uniform(0.025, 0.11) * grain * layout.gain(rng, 0.4)
    grey -= rng.uniform(0.1, 0.35) * spots(rng, 1.3 * unit, rng.uniform(0.01, 0.08))
    grey -= (
        sometimes(rng, 0.5, 0.1, 0.25)
        * bump(noise(rng, 9 * unit), 0.2)
        * step(noise(rng, 14 * unit) - 0.9)
    )

    vesicles = scatter(
        rng, "disc", rng.uniform(4.5, 8) * unit, cover=0.35, spread=0.12, reach=1, clumping=0
    )
    pools = step(layout.uniform(rng, -1.5, 1) + 0.6 * noise(rng, diameter), 0.5)
    rings = vesicles.inside * mix(1, vesicles.rho**2, np.float32(rng.uniform(0.4, 1)))
    grey -= rng.uniform(0.2, 0.45) * rings * pools

    size = max(9, diameter * rng.uniform(0.35, 0.7))
    region = depth > 0.4 * size
    bodies = scatter(rng, "oval", size, cover=0.6, spread=0.3, reach=1.2, clumping=0, region=region)
    crossing = np.isin(bodies.labels, bodies.labels[depth < 1.5 * unit])
    mitochondria = bodies.inside * ~crossing * (bodies.uniform(rng, 0, 1) < rng.uniform(0.15, 0.9))
    cristae = np.tanh(bodies.stripes(rng, 4.5 * unit) + 0.8 * grain)
    matrix = rng.uniform(0.24, 0.45) * bodies.gain(rng, 0.2) + rng.uniform(0.04, 0.2) * cristae
    matrix = np.where(bodies.uniform(rng, 0, 1) < 0.04, 0.8, matrix)
    matrix = mix(matrix, 0.22, step((bodies.rho - 1) * bodies.radius + 1.5 * unit))
    grey = mix(grey, matrix, mitochondria)

    # A membrane that is cut at a slant is wider and paler.
    smear = step(noise(rng, 22 * unit) - rng.uniform(0.6, 1.8), 1)
    width = rng.uniform(1.1, 2.5) * unit * np.exp(0.2 * noise(rng, 12 * unit)) * (1 + 1.6 * smear)
    wall = np.minimum(1.25 * bump(depth - 0.5, width), 1) * (1 - 0.45 * smear)
    if unit > 1.1 and chance(rng, 0.4):
        wall *= 1 - 0.7 * bump(depth - 0.5, 0.5 * width) * step(noise(rng, 25), 1)
    grey = mix(grey, rng.uniform(0.08, 0.33) + 0.05 * grain, wall)
    grey -= 0.3 * bump(depth, 5 * unit) * step(noise(rng, 20 * unit) - 1.8, 0.6)
    return grey + rng.uniform(0.01, 0.06) * noise(rng, 1.5 * unit), layout.showing(wall < 0.5)


def walled_cells(rng: Generator, diameter: float) -> Scene:
    """Plant cells and muscle fibres: thick walls, and gaps where three cells meet."""
    layout = any_mosaic(rng, diameter)
    width = max(0.9, diameter * rng.uniform(0.02, 0.07))
    # Smoothing the distance rounds each cell's corners.
    depth = np.minimum(
        layout.depth + 0.3, 2 * blur(np.minimum(layout.depth, 3 * width), 1.6 * width) - 1.7 * width
    )
    wall = step(width * np.exp(0.25 * noise(rng, diameter)) - depth, 1.2)
    labels = layout.showing(wall < 0.3)
    if chance(rng, 0.4):
        wall *= 1 - rng.uniform(0.4, 1) * step(-depth - 0.1 * width, 1)
    wall *= step(noise(rng, diameter / 3) + rng.uniform(1.2, 3.5), 2.5)
    texture = np.exp(rng.uniform(0.02, 0.15) * layout.texture(rng, any_texture(rng, diameter)))
    body = layout.gain(rng, rng.uniform(0.05, 0.5)) * texture
    dots = spots(rng, max(1, diameter / 16), sometimes(rng, 0.6, 0.02, 0.2)) * bump(
        depth, 3 * width
    )
    kind = rng.random()
    if kind < 0.4:
        light = wall * np.exp(0.3 * noise(rng, diameter)) + rng.uniform(0.03, 0.3) * body
        light = 0.55 * (light + 0.4 * blur(light, 2 * width))
        if chance(rng, 0.6):
            return light, labels
        return light[..., None] * tint(rng, 1.5) + dots[..., None] * tint(rng, 2), labels
    stain = mix(body, 0.1, wall) if kind < 0.7 else mix(0.15 * body, 1.3, wall)
    colour = varied(rng, (0.2, 0.9, 0.5), 0.2) if chance(rng, 0.5) else tint(rng, 0.6)
    density = stain[..., None] * colour + dots[..., None] * np.float32([0.9, 1, 0.4])
    return 0.95 * np.exp(-density * rng.uniform(0.6, 1.4)), labels


def myelin(rng: Generator, diameter: float) -> Scene:
    """Nerve fibres: a thick sheath and the axon in it are one object."""
    family = str(rng.choice(["oval", "blob", "stone"]))
    cover, spread = rng.uniform(0.35, 0.85), rng.uniform(0.25, 0.6)
    layout = scatter(rng, family, diameter, cover=cover, spread=spread, reach=rng.uniform(0.75, 1))
    thickness = 1 + layout.radius * rng.uniform(0.15, 0.45) * layout.gain(rng, 0.2)
    sheath = step(thickness * (1 + 0.15 * noise(rng, diameter / 4)) - layout.depth, 1.3)
    grain = fractal(rng, max(2, diameter / 4), 0.8)
    ring = 0.75 * layout.gain(rng, 0.15) * (1 - rng.uniform(0.2, 0.6) * bump(layout.depth, 1.3))
    body = mix(rng.uniform(0.05, 0.35), ring, sheath) + 0.04 * grain
    grey = mix(rng.uniform(0.05, 0.45) * np.exp(0.25 * grain), body, layout.inside)
    return (1 - grey if chance(rng, 0.4) else grey), layout.labels


def boundary_map(rng: Generator, diameter: float) -> Scene:
    """Another classifier's probability of a boundary, with its gaps and false alarms."""
    layout = any_mosaic(rng, diameter)
    width = log_uniform(rng, 1, max(1.3, diameter / 10))
    logit = 8 * bump(layout.depth - 0.5, 1.4 * width) - 4
    labels = layout.showing(logit < 0)
    logit += rng.uniform(0.5, 2) * fractal(rng, diameter / 2, 0.7)
    grey = 1 / (1 + np.exp(-logit * rng.uniform(0.4, 1.3)))
    return (1 - grey if chance(rng, 0.4) else grey), labels
