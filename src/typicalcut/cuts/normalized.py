"""The normalized cut: segments that are weakly tied to the rest, for their own weight.

References
----------
Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from typicalcut._numba.blas import one_blas_thread
from typicalcut._numba.threads import resolve_workers
from typicalcut.core.capacity import require_memory
from typicalcut.core.checks import whole_number
from typicalcut.core.graph import Graph, GridGraph, nodes_kept, require_attraction, require_graph
from typicalcut.core.hierarchy import Hierarchy
from typicalcut.core.ncut import ncut_of_edges
from typicalcut.core.result import Evidence, Segmentation
from typicalcut.cuts.normalized_splits import Division, k_way, recursive
from typicalcut.cuts.pieces import Part, laid_out, leading_pieces, whole_part
from typicalcut.cuts.spectral.lobpcg import Eigenpairs

# The work of k-way grows with the square of the segments. On pictures and volumes the recursive
# cut is as good, so it takes over sooner.
_MOST_K_WAY_LAID_OUT, _MOST_K_WAY = 50, 200
_BYTES_PER_NODE = 300


def normalized_cut(
    graph: Graph, *, n_segments: int = 2, method: str | None = None, workers: int | None = None
) -> Segmentation:
    """Split a graph into `n_segments` with a low sum of cut(A, rest) / assoc(A, all).

    Separate pieces of the graph are told apart first. If there are more of them than segments,
    the lightest ones join the nearest segment, as do nodes that have no edges.

    Parameters
    ----------
    graph : Graph
        With weights of 0 or more.
    n_segments : int
        Exactly this many come back.
    method : {"k-way", "recursive"}, optional
        "k-way" runs k-means on `n_segments` eigenvectors, and keeps the best of 10 runs.
        "recursive" halves one segment at a time at the best threshold on its second
        eigenvector, and `result.cut` can undo its splits. By default, two segments come from
        one such split, and more come from "k-way", up to 50 on a picture or volume and 200
        on other graphs. Beyond that "recursive" is the default, being far faster.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.

    Returns
    -------
    Segmentation
        With `ncut`, `eigenvalues` and `eigenvectors`.
    """
    require_graph(graph)
    n_segments = whole_number("n_segments", n_segments, minimum=1)
    if method not in (None, "k-way", "recursive"):
        raise ValueError(f"method must be 'k-way' or 'recursive', not {method!r}")
    method = method or _default_method(graph, n_segments)
    workers = resolve_workers(workers)
    require_attraction(graph, "normalized_cut")
    require_memory(_BYTES_PER_NODE * nodes_kept(graph), "this cut", "use a smaller graph")
    whole = whole_part(graph)
    if n_segments > len(whole.nodes):
        raise ValueError(
            f"n_segments is {n_segments:,}, but the graph has only {len(whole.nodes):,} "
            f"{'' if graph.mask is None else 'unmasked '}nodes"
        )
    pieces, division = _divide(whole, graph.shape, n_segments, method, workers)
    if isinstance(graph, GridGraph) and len(set(graph.spacing or ())) > 1:
        _, other = _divide(whole_part(_isotropic(graph)), graph.shape, n_segments, method, workers)
        best = min(division, other, key=lambda found: ncut_of_edges(whole.edges, found.labels))
        division = best._replace(pairs=division.pairs)
    labels = laid_out(graph, whole.nodes, division.labels)
    members = [whole.nodes[piece.nodes] for piece in pieces]
    evidence = (
        _Spectrum(graph.shape, members, division.pairs)
        if method == "k-way"
        else _Splits(graph, members, labels, division)
    )
    return Segmentation(
        labels=labels,
        method=method,
        converged=division.converged,
        iterations=division.iterations,
        ncut=ncut_of_edges(whole.edges, division.labels),
        eigenvalues=np.sort(evidence.values),
        _evidence=evidence,
    )


def _divide(
    whole: Part, shape: tuple[int, ...], n_segments: int, method: str, workers: int
) -> tuple[list[Part], Division]:
    ranks, pieces = leading_pieces(whole, n_segments)
    divide = k_way if method == "k-way" else recursive
    with one_blas_thread():
        division = divide(len(whole.nodes), pieces, n_segments, workers)
    _adopt_leftovers(shape, whole.nodes, ranks, division.labels)
    return pieces, division


def _isotropic(graph: GridGraph) -> GridGraph:
    """The graph whose Laplacian is the same in every physical direction.

    A cut's area needs weights that fall with an edge's length, but diffusion needs them to fall
    with its square. So the graph's own eigenvectors miss good cuts between thick slices.
    """
    offsets, planes = np.array(graph.offsets), graph.planes()
    stretch = np.linalg.norm(offsets * graph.spacing, axis=1) / np.linalg.norm(offsets, axis=1)
    stretch = stretch.astype(planes.dtype).reshape(-1, *[1] * len(graph.shape))
    return GridGraph(planes / stretch, graph.offsets, graph.mask)


def _default_method(graph: Graph, n_segments: int) -> str:
    most = _MOST_K_WAY_LAID_OUT if len(graph.shape) > 1 else _MOST_K_WAY
    return "k-way" if n_segments != 2 and n_segments <= most else "recursive"


def _adopt_leftovers(
    shape: tuple[int, ...], nodes: np.ndarray, pieces: np.ndarray, labels: np.ndarray
) -> None:
    """Give each piece labelled -1 the label nearest to its first node; with no layout, label 0."""
    left = np.flatnonzero(labels < 0)
    if len(shape) == 1 or not len(left):
        labels[left] = 0
        return
    from scipy.ndimage import distance_transform_edt

    placed = np.full(shape, -1, np.int32)
    placed.flat[nodes] = labels
    nearest = distance_transform_edt(placed < 0, return_distances=False, return_indices=True)
    _, firsts, piece = np.unique(pieces[left], return_index=True, return_inverse=True)
    labels[left] = placed[tuple(nearest.reshape(len(shape), -1)[:, nodes[left[firsts]]])][piece]


class _Spectrum(Evidence):
    """The pieces' eigenpairs as those of the whole graph, after a constant one for each piece.

    The vectors are laid out on demand, since with many pieces they are huge and nearly all 0.
    """

    def __init__(
        self, shape: tuple[int, ...], members: list[np.ndarray], pairs: list[Eigenpairs]
    ) -> None:
        self._shape, self._members, self._pairs = shape, members, pairs
        self.values = np.concatenate([np.zeros(len(members)), *(own.values for own in pairs)])

    @cached_property
    def eigenvectors(self) -> np.ndarray:
        rows = iter(np.argsort(np.argsort(self.values, kind="stable"))[len(self._members) :])
        vectors = np.zeros((len(self.values), math.prod(self._shape)), np.float32)
        for index, (nodes, own) in enumerate(zip(self._members, self._pairs, strict=True)):
            vectors[index, nodes] = 1
            for vector in own.vectors:
                vectors[next(rows), nodes] = vector
        return vectors.reshape(-1, *self._shape)


class _Splits(_Spectrum):
    """The splits as merges, last first, at evenly spaced levels above 1/2."""

    def __init__(
        self, graph: Graph, members: list[np.ndarray], labels: np.ndarray, division: Division
    ) -> None:
        super().__init__(graph.shape, members, division.pairs)
        count = len(division.splits)
        numbers = np.empty(count + 1, np.int32)
        numbers[division.labels] = labels[labels > 0]
        first, second = numbers[np.array(division.splits[::-1], int).reshape(-1, 2).T.copy()]
        levels = np.linspace(0.5, 1, count + 1, dtype=np.float32)[1:]
        self._graph, self._hierarchy = (
            graph,
            Hierarchy(labels.copy(), count + 1, first, second, levels),
        )

    @property
    def hierarchy(self) -> Hierarchy:
        return self._hierarchy

    def ncut_of(self, labels: np.ndarray) -> float:
        return self._graph.ncut_value(labels)
