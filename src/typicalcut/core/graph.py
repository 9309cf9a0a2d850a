"""Weighted, undirected graphs over pixels, voxels or plain nodes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import real_array, require_whole
from typicalcut.core.edges import Edges, Offset, axis_offsets, edges_present, ends
from typicalcut.core.graph_inputs import (
    LOG_ODDS_STEP,
    checked_weights,
    edges_from_matrix,
    grid_from_axes,
    grid_from_offsets,
)
from typicalcut.core.wording import counted, size_of


class Graph(ABC):
    """Nodes joined by weighted edges. A positive weight attracts and a negative one repels.

    Build one with `color_affinity` or a `from_...` method. A graph never changes.

    Attributes
    ----------
    shape : tuple of int
        How the nodes are laid out, and so the shape of the labels.
    mask : ndarray of bool or None
        False at nodes that are left out. They have no edges, and get label 0.
    """

    shape: tuple[int, ...]
    mask: np.ndarray | None
    repulsion: float  # for the package's own use: how far below 0 the weights reach, or else 0

    @staticmethod
    def from_grid(weights: Sequence[ArrayLike], *, mask: ArrayLike | None = None) -> Graph:
        """Join each pixel or voxel to its next neighbour along every axis.

        Parameters
        ----------
        weights : list of arrays
            One per axis, one shorter than the grid along that axis: `[down, right]` of shapes
            (H-1, W) and (H, W-1) for an image.
        mask : array, optional
            Only nodes where it is true are segmented.
        """
        return GridGraph(*grid_from_axes(weights, mask))

    @staticmethod
    def from_offsets(
        values: ArrayLike,
        offsets: Sequence[Sequence[int]],
        *,
        meaning: Literal["same", "boundary", "weight"],
        mask: ArrayLike | None = None,
    ) -> Graph:
        """Join each pixel or voxel x to `x + offsets[c]`, as affinity networks do.

        Parameters
        ----------
        values : array
            (C, Y, X) or (C, Z, Y, X). `values[c][x]` is about x and `x + offsets[c]`.
            Entries whose partner lies outside are ignored.
        offsets : list of tuples of int
            A step for each channel, such as `[(-1, 0, 0), (0, -1, 0), (0, 0, -9)]`.
        meaning : {"same", "boundary", "weight"}
            What every channel holds: the probability that the two share a segment, the
            probability that they don't, or a weight that attracts when positive.
            Probabilities become log-odds, which suit the default temperature of `typical_cut`.
        mask : array, optional
            Only nodes where it is true are segmented.
        """
        kind = GridGraph if meaning == "weight" else _LogOddsGraph
        return kind(*grid_from_offsets(values, offsets, meaning, mask))

    @staticmethod
    def from_sparse(matrix: Any, *, shape: Sequence[int] | None = None) -> Graph:
        """The graph of a matrix of weights.

        Parameters
        ----------
        matrix : SciPy sparse matrix, or array
            Square, symmetric and finite. Zeros and the diagonal are not edges.
        shape : sequence of int, optional
            Lays the nodes out in scan order, so that labels come back as a picture.
        """
        return ListGraph(*edges_from_matrix(matrix, shape))

    @property
    def n_nodes(self) -> int:
        """The number of nodes, masked ones included."""
        return math.prod(self.shape)

    @property
    @abstractmethod
    def n_edges(self) -> int:
        """The number of edges, each counted once."""

    @abstractmethod
    def edges(self) -> Edges:
        """The arrays `(first, second, weights)`, with an entry per edge.

        `first` and `second` are the positions of its ends in scan order.
        """

    @abstractmethod
    def with_weights(self, weights: ArrayLike) -> Graph:
        """The same edges with new weights, given in the order of `edges()`."""

    def to_grid(self) -> list[np.ndarray]:
        """The weights as `from_grid` takes them, with 0 beside masked nodes."""
        raise ValueError("this graph is not a grid; use to_sparse() or edges()")

    def to_sparse(self) -> Any:
        """The weights as a symmetric SciPy CSR array, with nodes in scan order."""
        from scipy.sparse import csr_array

        first, second, weights = self.edges()
        positions = np.concatenate([first, second]), np.concatenate([second, first])
        return csr_array((np.tile(weights, 2), positions), shape=(self.n_nodes, self.n_nodes))

    def cut_value(self, labels: ArrayLike) -> float:
        """The total weight of the edges whose ends have different labels. 0 is a label too."""
        flat = self._flat_labels(labels)
        first, second, weights = self.edges()
        return float(weights[flat[first] != flat[second]].sum(dtype=np.float64))

    def ncut_value(self, labels: ArrayLike) -> float:
        """The sum over the segments A of `labels` of cut(A, rest) / assoc(A, all).

        A segment with no edges adds 0. Weights must be 0 or more.
        """
        from typicalcut.core.ncut import ncut_of_edges  # Brings Numba.

        require_attraction(self, "the normalized cut")
        flat = self._flat_labels(labels)
        if flat.dtype.kind == "f" or flat.min() < 0 or flat.max() > len(flat):
            flat = np.unique(flat, return_inverse=True)[1]
        return ncut_of_edges(self.edges(), flat.astype(np.int32))

    def _flat_labels(self, labels: ArrayLike) -> np.ndarray:
        array = real_array("labels", labels)
        if array.shape not in (self.shape, (self.n_nodes,)):
            raise ValueError(f"labels have shape {array.shape}, but the graph has {self.shape}")
        require_whole("labels", array)
        return array.ravel()

    def __dir__(self) -> list[str]:
        """What subclasses add is for the package's own use."""
        return [*dir(Graph), "mask", "shape"]

    def __repr__(self) -> str:
        return f"<Graph: {size_of(self.shape)} nodes, {counted(self.n_edges, 'edge')}>"


class GridGraph(Graph):
    """A graph in which `planes[c][x]` joins x to `x + offsets[c]`, and is 0 where no edge is.

    `spacing` is that of the image which it was made from, in units of the smallest.
    """

    def __init__(
        self,
        planes: np.ndarray,
        offsets: Sequence[Offset],
        mask: np.ndarray | None,
        spacing: tuple[float, ...] | None = None,
    ):
        self._planes, self.spacing = planes, spacing
        self.shape = planes.shape[1:]
        self.offsets = tuple(offsets)
        self.mask = mask

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The weights of the edges that start in rows `start:stop`. Not to be changed."""
        return self._planes[:, start:stop]

    @cached_property
    def steps(self) -> np.ndarray:
        """Each offset as a distance between flat positions."""
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        # An offset beyond the grid has no edges, and its step might not fit in 32 bits.
        axes = list(zip(self.shape, strides, strict=True))
        steps = [
            sum(max(-n, min(reach, n)) * by for reach, (n, by) in zip(offset, axes, strict=True))
            for offset in self.offsets
        ]
        return np.array(steps, np.int64)

    @cached_property
    def repulsion(self) -> float:  # type: ignore[override]
        return -float(self.planes().min(initial=0))

    @property
    def n_edges(self) -> int:
        return int(np.count_nonzero(self.present()))

    def present(self) -> np.ndarray:
        """Where `planes` holds an edge."""
        return edges_present(self.shape, self.offsets, self.mask)

    def edges(self) -> Edges:
        present = self.present()
        firsts = [np.flatnonzero(plane).astype(np.int32) for plane in present]
        seconds = [first + int(step) for first, step in zip(firsts, self.steps, strict=True)]
        return Edges(np.concatenate(firsts), np.concatenate(seconds), self.planes()[present])

    def with_weights(self, weights: ArrayLike) -> GridGraph:
        values = checked_weights(weights, self.n_edges)
        planes = np.zeros((len(self.offsets), *self.shape), values.dtype)
        planes[self.present()] = values
        return GridGraph(planes, self.offsets, self.mask, self.spacing)

    def to_grid(self) -> list[np.ndarray]:
        if self.offsets != axis_offsets(len(self.shape)):
            return super().to_grid()
        pairs = zip(self.planes(), self.offsets, strict=True)
        return [plane[ends(self.shape, offset)[0]].copy() for plane, offset in pairs]


class _LogOddsGraph(GridGraph):
    """Holds log-odds as 16-bit steps, which is finer than any network knows them."""

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self._planes[:, start:stop] * LOG_ODDS_STEP

    @cached_property
    def repulsion(self) -> float:  # type: ignore[override]
        return -float(self._planes.min(initial=0) * LOG_ODDS_STEP)


class ListGraph(Graph):
    """A graph that lists its edges."""

    def __init__(self, edges: Edges, shape: tuple[int, ...], mask: np.ndarray | None = None):
        self._edges, self.shape, self.mask = edges, shape, mask

    @property
    def n_edges(self) -> int:
        return len(self._edges.weights)

    @cached_property
    def repulsion(self) -> float:  # type: ignore[override]
        return -float(self._edges.weights.min(initial=0))

    def edges(self) -> Edges:
        return Edges(*(array.copy() for array in self._edges))

    def with_weights(self, weights: ArrayLike) -> ListGraph:
        edges = self._edges._replace(weights=checked_weights(weights, self.n_edges))
        return ListGraph(edges, self.shape, self.mask)


def nodes_kept(graph: Graph) -> int:
    return graph.n_nodes if graph.mask is None else int(np.count_nonzero(graph.mask))


def require_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a Graph, not {type(graph).__name__}; "
            "build one with color_affinity or a Graph.from_... method"
        )


def require_attraction(graph: Graph, purpose: str) -> None:
    if graph.repulsion > 0:
        raise ValueError(
            f"{purpose} needs weights of 0 or more, but some are negative (down to "
            f"{-graph.repulsion:g}); use typical_cut, or replace them through with_weights"
        )
