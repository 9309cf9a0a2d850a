"""Pictures that no lens made: text, flat graphics, test patterns and empty fields."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from training.scenes.fields import (
    SIZE,
    Scene,
    blur,
    bump,
    chance,
    log_uniform,
    mix,
    noise,
    rotated,
    sign,
    sometimes,
    spots,
    tint,
    white_noise,
)
from training.scenes.imaging import jpeg, vignette
from training.scenes.layout import any_mosaic, any_objects, scatter

_LETTERS = list(
    string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + " " * 26 + ".,"
)


def _save(rng: Generator, pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Smoothed or not, and perhaps scanned or stored as JPEG."""
    pixels = np.atleast_3d(pixels).astype(np.float32)
    if sigma:
        pixels = np.dstack([blur(plane, sigma) for plane in pixels.transpose(2, 0, 1)])
    if chance(rng, 0.25):
        pixels = pixels + rng.uniform(0, 0.05) * white_noise(rng)[..., None]
    return jpeg(pixels, int(rng.integers(20, 92))) if chance(rng, 0.45) else pixels


def text(rng: Generator, diameter: float) -> Scene:
    """A page in which each connected glyph is an object."""
    size = int(np.clip(1.5 * diameter, 13, 150))
    font = ImageFont.load_default(size)
    page = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(page)
    bold = int(size >= 24 and chance(rng, 0.35)) * max(1, size // 45)
    left, top = rng.uniform(-size / 2, 30, 2)
    for y in np.arange(top, SIZE, size * rng.uniform(1.1, 1.8)):
        line = "".join(rng.choice(_LETTERS, int(rng.uniform(1.2, 2.4) * SIZE / size) + 1))
        pen.text((left, y), line, fill=255, font=font, stroke_width=bold)
    ink = np.asarray(page, np.float32) / 255
    labels = ndimage.label(ink > 0.4, np.ones((3, 3)))[0]
    paper, colour = rng.uniform(0.75, 1), sometimes(rng, 0.5, 0, 0.35)
    if chance(rng, 0.25):
        paper, colour, ink = paper * tint(rng, 0.1), colour * tint(rng, 1), ink[..., None]
    return _save(rng, mix(paper, colour, ink), sometimes(rng, 0.5, 0.3, 0.4 + size / 50)), labels


def flat(rng: Generator, diameter: float) -> Scene:
    """Binary masks, and shapes or maps in flat colours."""
    kind = rng.random()
    if kind < 0.45:
        family = str(rng.choice(["disc", "disc", "oval", "blob", "polygon", "rod", "spiky"]))
        # Only round shapes may touch: the notch between them is all that tells them apart.
        reach = 0.95 if family in ("disc", "oval") and chance(rng, 0.4) else 1.45
        layout = scatter(rng, family, diameter, reach=reach, clumping=0)
        pixels = layout.inside if chance(rng, 0.7) else 1 - layout.inside
    else:
        filled = kind > 0.85
        layout = (
            any_mosaic(rng, max(10, diameter)) if filled else any_objects(rng, diameter, piled=True)
        )
        palette = rng.uniform(0, 0.75, (len(layout.shapes), 3 if chance(rng, 0.7) else 1))
        palette[0] = rng.uniform(0.92, 1)
        pixels = (palette if chance(rng, 0.6) else 1 - palette)[layout.labels]
        if diameter > 12 and chance(rng, 0.3):
            stroke = bump(layout.depth - 0.7, rng.uniform(0.7, 1.6))[..., None]
            pixels = mix(pixels, float(pixels[layout.labels == 0].sum() == 0), stroke)
    return _save(rng, pixels, sometimes(rng, 0.6, 0.4, 0.6 + diameter / 25)), layout.labels


def noisy_discs(rng: Generator, diameter: float) -> Scene:
    cover = log_uniform(rng, 0.005, 0.3)
    layout = scatter(rng, "disc", diameter, cover=cover, reach=1.15, clumping=0)
    # The eye pools noise over an object, so larger ones stay clear in more of it.
    level = min(1.3, diameter / 22) * rng.uniform(0.25, 1)
    field = blur(layout.inside, rng.uniform(0.1, 1)) + level * white_noise(rng)
    return 0.4 + sign(rng, 0.75) * field * 0.35 / (1 + level), layout.labels


def empty(rng: Generator, diameter: float) -> Scene:
    """No object at all, often stretched to full contrast as a reader would stretch it."""
    field = np.zeros((SIZE, SIZE), np.float32)
    if chance(rng, 0.7):
        field += white_noise(rng)
    if chance(rng, 0.4):
        smooth = blur(white_noise(rng), log_uniform(rng, 0.5, 8))
        field += smooth / smooth.std() * log_uniform(rng, 0.3, 4)
    if chance(rng, 0.3):
        field += rotated(rng.uniform(0, 7))[0] * log_uniform(rng, 0.005, 0.2)
    if chance(rng, 0.3):
        field += noise(rng, rng.uniform(90, 250)) * log_uniform(rng, 0.5, 10)
    if chance(rng, 0.3):
        field += vignette(rng, 1) * log_uniform(rng, 2, 40)
    if chance(rng, 0.15):
        field += 0.5 * rng.random() * np.sin(rotated(rng.uniform(0, 7))[0] / rng.uniform(0.6, 8))
    if chance(rng, 0.1):
        field += 6 * field.std() * spots(rng, 0.3, 0.0002)
    grey = rng.uniform(0.1, 0.8) + log_uniform(rng, 0.01, 0.25) * (field - field.mean()) / max(
        field.std(), 1e-3
    )
    pixels = np.clip(grey, 0, 1)[..., None] * (tint(rng, 0.3) if chance(rng, 0.25) else 1)
    return _save(rng, pixels, 0), np.zeros((SIZE, SIZE), np.int32)
