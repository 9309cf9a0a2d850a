"""From pixels to the first graph of regions."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all, spans
from typicalcut.agglomeration.embedding_features import feature_sums
from typicalcut.agglomeration.region_graph import Regions, first_regions
from typicalcut.agglomeration.watershed import basins
from typicalcut.core.adjacency import plain_grid
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image, spatial_image
from typicalcut.core.partition import components
from typicalcut.nn.features import FeatureMap
from typicalcut.nn.tensor import Layer, Runner, Tensor
from typicalcut.nn.unet import (
    OBJECT,
    ON,
    THICK,
    Band,
    cell_shape,
    look,
    texture_bands,
    to_pixels,
)
from typicalcut.nn.whitening import Whitening

_ALIKE = 8.0  # a difference per channel at which two pixels count as half alike
_SURE_OBJECT = 0.75
_WORTH_A_THREAD = 1 << 15  # pixels
# The texture is the largest tensor. Past this many pixels it is made twice, rather than kept.
_KEPT_TEXTURE = 1 << 20


class Surveyor(NamedTuple):
    """A contour network, with what it needs to know about the pictures that it is for."""

    whitening: Whitening
    layers: list[Layer]
    spacing: tuple[float, ...]
    smallest_object: int | None  # None where there is no background
    follows_steps: bool = True  # whether boundaries lie on steps in colour, rather than on lines

    def survey(
        self,
        picture: Image,
        workers: int,
        features: FeatureMap | None = None,
        split: Callable[[np.ndarray, int], tuple[np.ndarray, int]] | None = None,
    ) -> tuple[np.ndarray, Regions]:
        """The finest regions of a uint8 picture, as labels that are 0 outside, and their graph.

        `split` takes the flat labels and their count, and gives finer ones to use instead.
        """
        pixels, mask = picture.pixels, picture.mask
        shape = (1, *picture.shape)[-3:]
        values = self.whitening(pixels).reshape(*shape, -1)
        workers = workers if math.prod(shape) >= _WORTH_A_THREAD else 1
        maps, textures, context = self._look(values, workers, features)
        near = neighbourhood(picture.shape, 1, self.spacing)
        if self.smallest_object is None:
            maps[OBJECT] = 0
        else:
            mask = _objects(maps[OBJECT].reshape(picture.shape), mask, self.smallest_object)

        epsilon = _ALIKE * pixels.shape[-1]
        planes = ColorGraph(spatial_image(pixels, mask), near, epsilon).planes()
        likeness = GridGraph(np.multiply(planes, epsilon, out=planes), near.offsets, mask)
        # The network says nothing of boundaries between thick slices; those are the judge's.
        axes = [axis for axis, size in enumerate(self.spacing) if size < THICK]
        leaves, count = basins(maps[ON].reshape(picture.shape), likeness, axes, self.follows_steps)
        if split:
            leaves, count = split(leaves, count)
        flat = maps.ravel()
        parts = spans(len(flat), len(flat) // (4 * _WORTH_A_THREAD))
        run_all(lambda span: _logistic(flat[slice(*span)]), parts, workers)
        leaves, cell = leaves.reshape(shape), cell_shape(self.spacing)
        regions = first_regions(
            leaves, count, values, maps, likeness, textures, context, cell, workers
        )
        leaves = leaves.reshape(picture.shape)
        if features is not None:
            regions = regions._replace(features=feature_sums(features, leaves, count))
        return leaves, regions

    def _look(
        self, values: np.ndarray, workers: int, features: FeatureMap | None
    ) -> tuple[np.ndarray, Iterable[Band], Tensor]:
        """The network's log-odds at each pixel, its texture and its context."""
        shape = values.shape[:3]
        keep = math.prod(shape) <= _KEPT_TEXTURE
        cells, texture, context = look(
            self.layers, values, self.spacing, Runner(workers), features, keep
        )
        maps = to_pixels(cells, shape, self.spacing, workers)
        if texture is not None:
            return maps, [Band((0, shape[0], 0, shape[1]), texture.data, texture.pad)], context
        first = self.layers[features is not None]
        return maps, texture_bands(first, values, self.spacing), context


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities, in place of the log-odds."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(log_odds, out=log_odds), out=log_odds)
    return np.reciprocal(np.add(log_odds, 1, out=log_odds), out=log_odds)


def _objects(log_odds: np.ndarray, mask: np.ndarray | None, min_size: int) -> np.ndarray:
    """Where an object is likelier than not, less the pieces that are small or doubtful."""
    inside = log_odds > 0 if mask is None else (log_odds > 0) & mask
    pieces = components(plain_grid(inside.shape, inside), 1)[0][inside.ravel()]
    sizes, sureness = np.bincount(pieces), np.bincount(pieces, _logistic(log_odds[inside]))
    inside[inside] = ((sizes >= min_size) & (sureness >= _SURE_OBJECT * sizes))[pieces]
    return inside
