"""From pixels to the first graph of regions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from typicalcut.algorithms.affinities import ColorGraph, neighbourhood
from typicalcut.algorithms.merging.basins import basins
from typicalcut.algorithms.merging.feature_cues import feature_sums
from typicalcut.algorithms.merging.sums import Regions, first_regions
from typicalcut.algorithms.network.contours import OBJECT, ON, THICK, cell_shape, look, to_pixels
from typicalcut.algorithms.network.features import FeatureMap
from typicalcut.algorithms.network.tensor import Layer, Runner
from typicalcut.algorithms.network.whitening import Whitening
from typicalcut.foundations.adjacency import plain_grid
from typicalcut.foundations.graph import GridGraph
from typicalcut.foundations.partition import components
from typicalcut.foundations.pixels import Picture

_ALIKE = 8.0  # a difference per channel at which two pixels count as half alike
_SURE_OBJECT = 0.75


class Surveyor(NamedTuple):
    """A contour network, with what it needs to know about the pictures that it is for."""

    whitening: Whitening
    layers: list[Layer]
    spacing: tuple[float, ...]
    smallest_object: int | None  # None where there is no background
    follows_steps: bool = True  # whether boundaries lie on steps in colour, rather than on lines

    def survey(
        self,
        picture: Picture,
        workers: int,
        features: FeatureMap | None = None,
        split: Callable[[np.ndarray, int], tuple[np.ndarray, int]] | None = None,
    ) -> tuple[np.ndarray, Regions]:
        """The finest regions of a uint8 picture, as labels that are 0 outside, and their graph.

        `split` takes the flat labels and their count, and gives finer ones to use instead.
        """
        pixels, mask = picture
        shape = (1, *picture.shape)[-3:]
        values = self.whitening(pixels).reshape(*shape, -1)
        sight = look(self.layers, values, self.spacing, Runner(workers), features)
        maps = to_pixels(sight.maps, values.shape[:3], self.spacing)
        near = neighbourhood(picture.shape, 1, self.spacing)
        if self.smallest_object is None:
            maps[OBJECT] = 0
        else:
            mask = _objects(maps[OBJECT].reshape(picture.shape), mask, self.smallest_object)

        epsilon = _ALIKE * pixels.shape[-1]
        planes = ColorGraph(Picture(pixels, mask), near, epsilon).planes()
        likeness = GridGraph(np.multiply(planes, epsilon, out=planes), near.offsets, mask)
        slopes = planes if self.follows_steps else np.sign(planes)
        # The network says nothing of boundaries between thick slices; those are the judge's.
        if thick := [axis for axis, size in enumerate(self.spacing) if size >= THICK]:
            slopes = slopes.copy()
            slopes[thick] = 0
        leaves, count = basins(
            maps[ON].reshape(picture.shape), GridGraph(slopes, near.offsets, mask)
        )
        if split:
            leaves, count = split(leaves, count)
        chances = _logistic(maps)
        cell = cell_shape(self.spacing)
        regions = first_regions(
            leaves.reshape(shape), count, values, chances, likeness, sight, cell, workers
        )
        if features is not None:
            sums = feature_sums(features, leaves.reshape(picture.shape), count)
            regions = regions._replace(features=sums)
        return leaves.reshape(picture.shape), regions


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
