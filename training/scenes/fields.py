"""Random numbers and random fields that every scene is made from."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

SIZE = 256
Y, X = np.mgrid[:SIZE, :SIZE].astype(np.float32)

# Pixels, grey or colour, and their labels.
Scene = tuple[np.ndarray, np.ndarray]


def chance(rng: Generator, probability: float) -> bool:
    return bool(rng.random() < probability)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: Generator, probability: float, low: float, high: float) -> float:
    """The strength of an effect that is absent from some scenes."""
    return rng.uniform(low, high) if chance(rng, probability) else 0.0


def sign(rng: Generator, positive: float = 0.5) -> float:
    return 1.0 if chance(rng, positive) else -1.0


def step(values: np.ndarray, softness: float = 1.0) -> np.ndarray:
    """A soft threshold at zero."""
    return np.clip(values / softness + 0.5, 0, 1).astype(np.float32)


def bump(values: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum((values / width) ** 2, 30)).astype(np.float32)


def mix(under: np.ndarray | float, over: np.ndarray | float, alpha: np.ndarray) -> np.ndarray:
    return under + (over - under) * alpha


def resize(field: np.ndarray, size: int) -> np.ndarray:
    image = Image.fromarray(np.ascontiguousarray(field, dtype=np.float32))
    return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


def blur(field: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian blur of one channel. Wide ones run on a reduced copy, for speed."""
    field = field.astype(np.float32)
    if sigma < 4:
        return ndimage.gaussian_filter(field, sigma, truncate=3)
    size = max(8, int(2 * SIZE / sigma))
    return resize(ndimage.gaussian_filter(resize(field, size), sigma * size / SIZE), SIZE)


def white_noise(rng: Generator, size: int = SIZE) -> np.ndarray:
    return rng.standard_normal((size, size), dtype=np.float32)


def noise(rng: Generator, scale: float) -> np.ndarray:
    """A field of about unit variance whose features are `scale` pixels wide."""
    if scale <= 1:
        return white_noise(rng)
    return 1.2 * resize(white_noise(rng, min(SIZE, int(SIZE / scale) + 2)), SIZE)


def fractal(rng: Generator, scale: float, persistence: float = 0.65) -> np.ndarray:
    """Up to four octaves of noise, from `scale` down."""
    octaves = int(np.clip(np.log(max(scale, 1)) / np.log(2.3) + 1, 1, 4))
    total = sum(persistence**k * noise(rng, scale / 2.3**k) for k in range(octaves))
    return total / sum(persistence ** (2 * k) for k in range(octaves)) ** 0.5


def sample(field: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The nearest values of a field that is mirrored without end."""
    mirror = np.r_[0:SIZE, SIZE - 1 : -1 : -1]
    wrap = 2 * SIZE - 1
    return field[mirror[y.astype(np.int32) & wrap], mirror[x.astype(np.int32) & wrap]]


def rotated(angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates along and across a direction, from the middle of the picture."""
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    y, x = Y - SIZE / 2, X - SIZE / 2
    return x * cos + y * sin, y * cos - x * sin


def fibres(rng: Generator, width: float, angle: float, waviness: float = 6) -> np.ndarray:
    """Noise drawn out into wavy strands."""
    along, across = rotated(angle)
    across = across + waviness * (noise(rng, 60) + 0.2 * noise(rng, 14))
    return sample(noise(rng, 6), across * 6 / width, along * 6 / width / rng.uniform(4, 14))


def spots(rng: Generator, radius: float, cover: float) -> np.ndarray:
    """Soft dots of height up to 1, on about the share `cover` of the picture."""
    count = min(20000, rng.poisson(cover * SIZE**2 / (np.pi * radius**2)))
    field = np.zeros((SIZE, SIZE), np.float32)
    field[rng.integers(SIZE, size=count), rng.integers(SIZE, size=count)] = rng.uniform(
        0.5, 1.5, count
    )
    sigma = max(0.5, radius * 0.7)
    return np.clip(blur(field, sigma) * (3.2 * np.pi * sigma**2), 0, 1)


def relief(field: np.ndarray, angle: float) -> np.ndarray:
    """The slope in one direction, as side light or DIC shows it."""
    dy, dx = np.gradient(field)
    return dx * float(np.cos(angle)) + dy * float(np.sin(angle))


def tint(rng: Generator, saturation: float) -> np.ndarray:
    """A random colour whose brightest channel is 1."""
    colour = np.exp(rng.normal(0, saturation, 3))
    return (colour / colour.max()).astype(np.float32)


def varied(rng: Generator, colour: tuple[float, float, float], spread: float) -> np.ndarray:
    return (np.array(colour) * np.exp(rng.normal(0, spread, 3))).astype(np.float32)
