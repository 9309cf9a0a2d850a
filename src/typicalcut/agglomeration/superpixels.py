"""The third stage of a model: oversegment a prediction into superpixels, and build their graph."""

from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all, spans
from typicalcut.agglomeration.region_graph import Groups, RegionGraph, region_graph
from typicalcut.agglomeration.watershed import watershed
from typicalcut.core.adjacency import plain_grid
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import spatial_image
from typicalcut.core.partition import components
from typicalcut.nn.outputs import OBJECT, ON
from typicalcut.nn.prediction import Prediction

_ALIKE = 8.0  # a difference per channel at which two pixels count as half alike
_WORTH_A_THREAD = 1 << 17  # values


class Foreground(NamedTuple):
    """Where an object is likelier than not, less the pieces that are small or doubtful."""

    min_size: int
    sureness: float = 0.75  # the least mean probability of a piece

    def __call__(self, log_odds: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        inside = log_odds > 0 if mask is None else (log_odds > 0) & mask
        pieces = components(plain_grid(inside.shape, inside), 1)[0][inside.ravel()]
        sizes, chances = np.bincount(pieces), np.bincount(pieces, _logistic(log_odds[inside]))
        inside[inside] = ((sizes >= self.min_size) & (chances >= self.sureness * sizes))[pieces]
        return inside


class Oversegmentation(NamedTuple):
    foreground: Foreground | None = None  # None where segments fill the image
    follows_steps: bool = True  # whether boundaries lie on steps in colour, rather than on lines

    def __call__(
        self, prediction: Prediction, mask: np.ndarray | None, groups: Groups, workers: int
    ) -> tuple[np.ndarray, RegionGraph]:
        """Superpixels, 0 in the background. The prediction's maps become probabilities in place."""
        maps, colors = prediction.maps, prediction.colors
        shape = colors.shape[:-1]
        workers = workers if maps.size >= _WORTH_A_THREAD else 1
        if self.foreground is not None:
            mask = self.foreground(maps[OBJECT].reshape(shape), mask)
        elif prediction.centres is None:  # Such a network has never learned what an object is.
            maps[OBJECT] = 0
        near, epsilon = neighbourhood(shape, 1, prediction.spacing), _ALIKE * colors.shape[-1]
        planes = ColorGraph(spatial_image(colors, mask), near, epsilon).planes()
        likeness = GridGraph(np.multiply(planes, epsilon, out=planes), near.offsets, mask)
        # Boundaries between thick slices are left to the edge classifier.
        height = maps[ON].reshape(shape)
        leaves, count = watershed(height, likeness, prediction.axes, self.follows_steps)
        flat = maps.ravel()
        parts = spans(len(flat), len(flat) // _WORTH_A_THREAD)
        run_all(lambda span: _logistic(flat[slice(*span)]), parts, workers)
        graph = region_graph(
            leaves.reshape(maps.shape[1:]), count, prediction, likeness, groups, workers
        )
        return leaves.reshape(shape), graph


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities, in place of the log-odds."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(log_odds, out=log_odds), out=log_odds)
    return np.reciprocal(np.add(log_odds, 1, out=log_odds), out=log_odds)
