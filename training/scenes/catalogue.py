"""The kinds of scene, how often each is drawn, and at what sizes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.scenes import aerial, cells, general, graphics, materials, raster, tissue
from training.scenes.fields import SIZE, Scene, chance, log_uniform
from training.scenes.imaging import photograph


class Kind(NamedTuple):
    draw: Callable[[Generator, float], Scene]
    weight: float
    smallest: float = 4  # typical diameter, in pixels
    largest: float = 220
    harshness: float = 1  # of the imaging; 0 for none
    grey: float = 0.05  # how often colour is dropped


KINDS = {
    "objects": Kind(general.objects, 14),
    "tiling": Kind(general.tiling, 6, 9, harshness=0.8),
    "nuclei": Kind(cells.nuclei, 12, harshness=1.5),
    "cytoplasm": Kind(cells.cytoplasm, 4.5, 14),
    "unstained": Kind(cells.unstained, 4.5, 12, harshness=0.6),
    "microbes": Kind(cells.microbes, 5, 6, 110, 0.7),
    "blood": Kind(cells.blood, 1.5, 9, 120, 0.6),
    "endothelium": Kind(cells.endothelium, 3.5, 9, 70),
    "histology": Kind(tissue.histology, 13, 9, 36, 0.35),
    "neuropil": Kind(tissue.neuropil, 6.5, 20, 130, 0.5),
    "walled_cells": Kind(tissue.walled_cells, 3, 12, harshness=0.8),
    "myelin": Kind(tissue.myelin, 1, 12, 120, 0.7),
    "boundary_map": Kind(tissue.boundary_map, 1, 10, 120, 0.1),
    "stones": Kind(materials.stones, 6.5, 12, 150, 0.25, 0.15),
    "tabletop": Kind(materials.tabletop, 2.5, harshness=0.4, grey=0.2),
    "sem_particles": Kind(materials.sem_particles, 4, 6, harshness=0.6),
    "tem_particles": Kind(materials.tem_particles, 3),
    "metal": Kind(materials.metal, 3, 12, 160, 0.45),
    "bubbles": Kind(materials.bubbles, 3, 7, harshness=0.5),
    "pores": Kind(materials.pores, 1, harshness=0.7),
    "canopy": Kind(aerial.canopy, 1.5, 9, 100, 0.3),
    "farmland": Kind(aerial.farmland, 1.5, 16, 120, 0.3),
    "text": Kind(graphics.text, 1.7, 7, 100, 0),
    "flat": Kind(graphics.flat, 3, harshness=0),
    "noisy_discs": Kind(graphics.noisy_discs, 1.5, 5, 120, 0),
    "empty": Kind(graphics.empty, 6.3, harshness=0),
}


def _diameter(rng: Generator, kind: Kind) -> float:
    # Many kinds cannot be small, so the others are small more often.
    bands = ((4, 10), (10, 60), (60, 220))
    while True:
        diameter = log_uniform(rng, *bands[rng.choice(3, p=(0.27, 0.58, 0.15))])
        if kind.smallest <= diameter <= kind.largest:
            return diameter


def _tidy(labels: np.ndarray) -> np.ndarray:
    """Number objects from 1. Specks, and pieces cut off by another object, are ambiguous."""
    labels = labels.astype(np.int32)
    labels[raster.strays(labels, 5)] = -1
    present = np.bincount(labels[labels > 0], minlength=1) > 0
    return np.append(np.cumsum(present), -1).astype(np.int32)[labels]


def draw_scene(seed: int, *, kind: str | None = None) -> Scene:
    """Draw one labelled scene, of a random kind unless `kind` names one of `KINDS`.

    Returns float32 pixels of shape (256, 256, 3), about 0 to 1, and int32 labels: 0 for
    background, 1 to n for the visible parts of objects, and -1 where nothing should be learned.
    """
    rng = np.random.default_rng(seed)
    weights = np.array([each.weight for each in KINDS.values()])
    recipe = KINDS[kind or str(rng.choice(list(KINDS), p=weights / weights.sum()))]
    diameter = _diameter(rng, recipe)
    scene = recipe.draw(rng, diameter)
    if recipe.harshness:
        grey = chance(rng, recipe.grey)
        scene = photograph(rng, scene, diameter, harshness=recipe.harshness, grey=grey)
    pixels = np.broadcast_to(np.atleast_3d(scene[0]), (SIZE, SIZE, 3))
    return np.array(pixels, dtype=np.float32, order="C"), _tidy(scene[1])
