"""The k-way and the recursive way to split connected pieces into a given number of segments."""

import heapq
from functools import partial
from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.core.capacity import require_memory
from typicalcut.core.ncut import ncut_of_edges
from typicalcut.cuts.pieces import Part, leading_pieces
from typicalcut.cuts.spectral.coarsening import finest_level
from typicalcut.cuts.spectral.kmeans import best_clusters
from typicalcut.cuts.spectral.lobpcg import Eigenpairs, lowest_eigenpairs
from typicalcut.cuts.spectral.threshold import best_threshold

_BYTES_PER_ENTRY = 20  # of the eigenvectors, with the solver's working copies
_NO_PAIRS = Eigenpairs(np.empty(0), np.empty((0, 1), np.float32))


class Division(NamedTuple):
    labels: np.ndarray  # 0..n_segments-1, with piece i among the holders of i; -1 outside them
    pairs: list[Eigenpairs]  # for each piece, those to show
    converged: bool
    iterations: int
    splits: list[tuple[int, int]]  # in order: a segment, and the new one that was cut from it


def k_way(size: int, pieces: list[Part], n_segments: int, workers: int) -> Division:
    """Each piece gets a segment, and one more for each of the lowest eigenvalues that it has."""
    extra = n_segments - len(pieces)
    largest = max(len(piece.nodes) for piece in pieces)
    needed = _BYTES_PER_ENTRY * largest * min(extra, largest)
    require_memory(needed, "this k-way cut", "use method='recursive'")

    def solve(piece: Part) -> tuple[Eigenpairs, np.ndarray]:
        count = min(extra, len(piece.nodes) - 1)
        if not count:
            return _NO_PAIRS, np.empty(0)
        level = finest_level(piece.edges, len(piece.nodes))
        return lowest_eigenpairs(level, count, workers), level.masses

    solved = run_all(solve, pieces, workers)
    values = [pairs.values for pairs, _ in solved]
    owners = np.repeat(np.arange(len(pieces)), [len(own) for own in values])
    lowest = owners[np.argsort(np.concatenate(values), kind="stable")[:extra]]
    counts = np.bincount(lowest, minlength=len(pieces))
    labels, shown, fresh = np.full(size, -1, np.int32), [], len(pieces)
    for index, (piece, (pairs, masses)) in enumerate(zip(pieces, solved, strict=True)):
        count = int(counts[index])
        shown.append(pairs.first(count))
        labels[piece.nodes] = index
        if count:
            ncut = partial(ncut_of_edges, piece.edges)
            found = best_clusters(shown[-1].vectors, masses, count + 1, ncut, workers)
            labels[piece.nodes] = np.where(found, found + fresh - 1, index)
            fresh += count
    converged = all(pairs.converged for pairs in shown)
    return Division(labels, shown, converged, sum(pairs.iterations for pairs in shown), [])


class _Halves(NamedTuple):
    ncut: float
    sides: np.ndarray
    pairs: Eigenpairs


def recursive(size: int, pieces: list[Part], n_segments: int, workers: int) -> Division:
    """Again and again, halve the segment whose own two-way cut has the lowest Ncut."""
    segments, splits = list(pieces), [(0, index) for index in range(1, len(pieces))]
    shown, converged, iterations = [_NO_PAIRS] * len(pieces), True, 0
    queue: list[tuple[float, int, np.ndarray]] = []
    untried = list(range(len(pieces)))
    while len(segments) < n_segments:
        untried = [index for index in untried if len(segments[index].nodes) > 1]
        tried = run_all(lambda index: _halves(segments[index], workers), untried, workers)
        for index, halves in zip(untried, tried, strict=True):
            heapq.heappush(queue, (halves.ncut, index, halves.sides))
            converged &= halves.pairs.converged
            iterations += halves.pairs.iterations
        if len(segments) == 1:
            shown = [tried[0].pairs.first(1)]
        _, index, sides = heapq.heappop(queue)
        parent = segments[index]
        kept, parted = (Part(parent.nodes[nodes], edges) for nodes, edges in parent.split(sides, 2))
        untried = [index, len(segments)]
        splits.append((index, len(segments)))
        segments[index] = kept
        segments.append(parted)
    labels = np.full(size, -1, np.int32)
    for index, segment in enumerate(segments):
        labels[segment.nodes] = index
    return Division(labels, shown, converged, iterations, splits)


def _halves(segment: Part, workers: int) -> _Halves:
    # An earlier threshold may have left the segment in pieces.
    _, pieces = leading_pieces(segment, 2)
    sides = np.zeros(len(segment.nodes), np.int32)
    if len(pieces) == 2:
        sides[pieces[1].nodes] = 1
        return _Halves(0.0 if len(pieces[1].nodes) > 1 else np.inf, sides, _NO_PAIRS)
    nodes, edges = pieces[0]
    level = finest_level(edges, len(nodes))
    pairs = lowest_eigenpairs(level, min(2, len(nodes) - 1), workers)
    ncut, sides[nodes] = best_threshold(level, pairs)
    return _Halves(ncut, sides, pairs)
