"""What optics, sensors and file formats do to a picture."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image

from training.scenes.fields import (
    SIZE,
    Scene,
    X,
    Y,
    blur,
    chance,
    log_uniform,
    mix,
    noise,
    resize,
    sometimes,
    step,
    white_noise,
)


def jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """Channels last in and out. Values are scaled, not clipped, to fit eight bits."""
    top = max(1.0, float(pixels.max()))
    data = np.clip(pixels * (255 / top) + 0.5, 0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(data.squeeze()).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32).reshape(pixels.shape) * (top / 255)


def vignette(rng: Generator, strength: float) -> np.ndarray:
    y, x = rng.uniform(0, SIZE, 2).tolist()
    squared = (Y - y) ** 2 + (X - x) ** 2
    return 1 - strength * squared / squared.max()


def _contrast(grey: np.ndarray, labels: np.ndarray) -> float:
    """The typical range of values across a border, which limits how much noise is fair."""
    y, x = np.nonzero(labels[:, 3:-4] != labels[:, 4:-3])
    if not len(y):
        return 0.3
    return float(np.median(np.ptp(grey[y[:, None], x[:, None] + np.arange(8)], axis=1)))


def _annotate(rng: Generator, pixels: np.ndarray, labels: np.ndarray) -> None:
    """Sometimes a scale bar, or the dark surround of a round field of view."""
    if chance(rng, 0.03):
        y, x = rng.integers(5, SIZE - 20), rng.integers(5, SIZE - 90)
        height, width = rng.integers(2, 8), rng.integers(25, 80)
        pixels[y : y + height, x : x + width] = float(chance(rng, 0.6))
        labels[y - 1 : y + height + 1, x - 1 : x + width + 1] = -1
    if chance(rng, 0.025):
        y, x = rng.uniform(60, SIZE - 60, 2).tolist()
        within = rng.uniform(130, 200) - np.hypot(Y - y, X - x)
        pixels *= step(within)[..., None]
        labels[within < 0] = 0 if (labels == 0).any() else -1


def photograph(
    rng: Generator, scene: Scene, diameter: float, *, harshness: float = 1.0, grey: bool = False
) -> Scene:
    """Image a scene, with nuisances in proportion to its contrast and the size of its objects."""
    pixels, labels = scene
    pixels = np.atleast_3d(pixels).astype(np.float32)
    if grey and pixels.shape[2] == 3:
        pixels = pixels @ np.float32([[0.3], [0.55], [0.15]])
    # Large objects are often small ones enlarged, with the sensor's grain enlarged too.
    zoom = log_uniform(rng, 1.2, diameter / 22) if diameter > 50 and chance(rng, 0.5) else 1.0
    size = int(SIZE / zoom)
    widest = np.clip(diameter / zoom / 14, 0.6, 2.5) * harshness**0.7
    sigma = zoom * log_uniform(rng, 0.45, max(0.5, widest))
    planes = [blur(plane, sigma) for plane in pixels.transpose(2, 0, 1)]
    if chance(rng, 0.12 * harshness):
        defocus = step(noise(rng, 150), 2)
        planes = [mix(plane, blur(plane, 1.5 * sigma), defocus) for plane in planes]
    light = np.stack(planes)
    contrast = max(0.02, _contrast(light.mean(0), labels))
    if chance(rng, 0.3):
        light *= vignette(rng, rng.uniform(0.1, 0.7))
    if chance(rng, 0.35):
        glow = noise(rng, max(70, diameter * rng.uniform(3, 8)))
        light += (glow - glow.min()) * min(0.12, contrast * harshness * rng.uniform(0.05, 0.45))
    if zoom > 1:
        light = np.stack([resize(plane, size) for plane in light])
    most = 0.45 * harshness * float(np.clip(diameter / zoom / 20, 0.4, 1.4))
    level = contrast * most * (rng.uniform(0.3, 1) if chance(rng, 0.3) else rng.uniform(0, 0.3))
    grain = np.stack([white_noise(rng, size) for _ in light])
    if len(light) == 3:
        grain = mix(grain, grain[0], np.float32(rng.random() ** 0.5))
    if chance(rng, 0.3):
        width = rng.uniform(0.5, 1.1)
        grain = np.stack([blur(plane, width) for plane in grain])
        grain *= 0.6 / grain.std()
    if chance(rng, 0.5):
        # Shot noise grows with the root of the light.
        typical = max(float(light.mean()), contrast)
        grain *= np.sqrt(np.maximum(light, 0) / typical + 0.1)
    light += level * grain
    if chance(rng, 0.06):
        light += 0.3 * level * rng.standard_normal((size, 1), dtype=np.float32)
    if chance(rng, 0.05):
        light[:, rng.random((size, size)) < log_uniform(rng, 1e-4, 3e-3)] = rng.uniform(0.7, 1.5)
    if zoom > 1:
        light = np.stack([resize(plane, SIZE) for plane in light])
    pixels = np.maximum(light.transpose(1, 2, 0), 0)
    bright = float(np.quantile(pixels[::4, ::4], 0.9))
    if bright > 1:
        pixels /= bright
    if chance(rng, 0.3):
        pixels = np.minimum(pixels, max(1 - sometimes(rng, 0.3, 0, 0.3), min(bright, 1.0)))
    _annotate(rng, pixels, labels)
    if chance(rng, 0.1):
        quantum = contrast / rng.uniform(4, 12)
        pixels = np.round(pixels / quantum) * quantum
    if chance(rng, 0.18) and pixels.max() < 2:
        pixels = jpeg(pixels, int(rng.integers(30 if contrast > 0.15 else 70, 92)))
    return pixels, labels
