"""Train the small network that tells photographs from other images: `make chooser`.

It sees the photos of the BSDS500 training split, but none of their labels.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from training.objects.data import SHARES, read_set
from training.photo import read_split
from training.scenes import draw_scene
from typicalcut._numba.blas import one_blas_thread
from typicalcut.models.choosing import CHOOSER, thumbnail
from typicalcut.models.files.fields import write_fields
from typicalcut.models.files.stages import network_fields
from typicalcut.nn.targets import Targets
from typicalcut.nn.training import Patch, Trainer
from typicalcut.nn.unet import Architecture, UNet
from typicalcut.preprocessing.sampling import grid_positions

ARCHITECTURE = Architecture(
    3, (1.0, 1.0), ((16,), (32,), (32, 32), (48,), (48,)), ((32,), (32,), (16,), (16,)), ("photo",)
)
STEPS, SCENES = 6000, 2000


def cropped(pixels: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
    sides = (np.array(pixels.shape[:2]) * rng.uniform(least, 1, 2)).astype(int)
    y, x = rng.integers(pixels.shape[:2] - sides + 1)
    return pixels[y : y + sides[0], x : x + sides[1]][:, :: rng.choice([-1, 1])]


def photo(photos: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    pixels, other = (cropped(photos[at], 0.5, rng) for at in rng.integers(len(photos), size=2))
    if rng.random() < 0.3:  # There are few photos, so parts of two make another.
        pixels, (height, width) = pixels.copy(), np.minimum(pixels.shape, other.shape)[:2]
        pixels[-height // 2 :, :width] = other[-height // 2 :, :width]
    if rng.random() < 0.3:  # small, or with the sharpness of a large one shrunk
        pixels = np.asarray(Image.fromarray(pixels).reduce(int(rng.integers(2, 5))))
    return np.rot90(pixels, rng.integers(4)) if rng.random() < 0.04 else pixels


def specimen(groups: list[list[np.ndarray]], rng: np.random.Generator) -> np.ndarray:
    group = groups[0 if rng.random() < 0.6 else rng.integers(1, len(groups))]
    pixels = group[rng.integers(len(group))]
    pixels = pixels[rng.integers(len(pixels))] if pixels.ndim == 4 else pixels
    if rng.random() < 0.3:  # a wider field, with more and smaller objects
        pixels = np.tile(np.rot90(pixels), (*rng.integers(1, 4, 2), 1))
    pixels = np.rot90(cropped(pixels, 0.25, rng), rng.integers(4))
    return pixels.max() - pixels if rng.random() < 0.1 else pixels


def patch(pixels: np.ndarray, is_photo: bool, rng: np.random.Generator) -> Patch:
    grid = pixels[np.unravel_index(grid_positions(pixels.shape[:2]), pixels.shape[:2])]
    grid = (grid - grid.min()).astype(np.float32) / max(float(np.ptp(grid)), 1e-9)
    if rng.random() < (0.25 if is_photo else 0.1):
        grid = grid.mean(axis=-1, keepdims=True)
    grid = grid ** np.float32(1.6 ** rng.uniform(-1, 1)) * 1.2 ** rng.uniform(-1, 1, grid.shape[-1])
    if rng.random() < 0.35:
        grid = grid[..., rng.permutation(grid.shape[-1])]
    if rng.random() < 0.2:
        grid = grid + rng.normal(0, 0.06 * rng.random(), grid.shape)
    values = thumbnail(grid)
    answer = np.full((*values.shape[:3], 1), is_photo, np.float32)
    return Patch(values, Targets(answer, np.ones_like(answer)))


def train(data: Path) -> UNet:
    photos = read_split(data / "bsds500", "train")[0]
    groups = [[draw_scene(seed)[0] for seed in range(SCENES)]]
    groups += [[example.pixels for example in read_set(data, name)] for name in SHARES]

    def draw(rng: np.random.Generator) -> Patch:
        is_photo = rng.random() < 0.45
        return patch(photo(photos, rng) if is_photo else specimen(groups, rng), is_photo, rng)

    trainer = Trainer(UNet.random(ARCHITECTURE, np.random.default_rng(0)), STEPS, 0.15, batch=12)
    for _ in range(STEPS):
        trainer.step(draw, 1)
    return trainer.network


if __name__ == "__main__":
    with one_blas_thread():
        write_fields(CHOOSER, "chooser", network_fields(train(Path(sys.argv[1]))))
