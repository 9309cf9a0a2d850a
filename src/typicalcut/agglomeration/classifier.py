"""The fourth stage of a model: the edge classifier, which gives each edge a signed weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.matmul import ROWS, multiply
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all, spans
from typicalcut.agglomeration.edge_features import (
    Sources,
    feature_names,
    feature_sources,
    fill_features,
    groups_for,
)
from typicalcut.agglomeration.region_graph import Groups, RegionGraph
from typicalcut.nn.tensor import Layer

_BLOCK = 6 * ROWS  # edges whose features stay in the first cache
_WORTH_A_THREAD = 2000


@dataclass(frozen=True, eq=False)
class EdgeClassifier:
    """A perceptron on the named features."""

    features: tuple[str, ...]
    layers: list[Layer]

    @cached_property
    def groups(self) -> Groups:
        return groups_for(self.features)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, ...]:
        """With a first row for every column that the kernel fills, in its order."""
        columns, first = feature_names(self.groups), self.layers[0].weights
        spread = np.zeros((1, 1, 1, len(columns), first.shape[-1]), np.float32)
        spread[0, 0, 0, [columns.index(name) for name in self.features]] = first[0, 0, 0]
        return spread, *(layer.weights for layer in self.layers[1:])

    def __call__(
        self, graph: RegionGraph, workers: int = 1, share_of_image: float = 1.0
    ) -> np.ndarray:
        """W for each edge: on its own, the log-odds that its regions belong together."""
        assert graph.groups == self.groups
        sources, found = (
            feature_sources(graph, share_of_image),
            np.empty(len(graph.first), np.float32),
        )
        weights, biases = self._weights, tuple(layer.bias for layer in self.layers)
        parts = spans(len(found), len(found) // _WORTH_A_THREAD if workers > 1 else 1)
        run_all(lambda span: _weigh(sources, weights, biases, span, found), parts, workers)
        return found


@kernel
def _weigh(
    sources: Sources,
    weights: tuple[np.ndarray, ...],
    biases: tuple[np.ndarray, ...],
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    inputs = widest = weights[0].shape[3]
    for bias in biases:
        widest = max(widest, len(bias))
    size = _BLOCK * widest
    spare = np.zeros(2 * size + LANES, np.float32)
    aligned = spare[LANES - np.int64(spare.ctypes.data) // 4 % LANES :]
    for start in range(span[0], span[1], _BLOCK):
        here, there = aligned[:size], aligned[size:]
        fill_features(sources, start, here[: _BLOCK * inputs].reshape(_BLOCK, inputs))
        count = min(_BLOCK, span[1] - start)
        for layer in range(len(weights)):
            floor = 0.0 if layer + 1 < len(weights) else -np.inf
            matrix, bias = weights[layer], biases[layer]
            sides, walk = (count, matrix.shape[3], len(bias)), (0, matrix.shape[3], 1)
            multiply(sides, here, walk, matrix, 0, bias, (0, 0), floor, there, 0)
            here, there = there, here
        for row in range(count):
            out[start + row] = here[row * LANES]
