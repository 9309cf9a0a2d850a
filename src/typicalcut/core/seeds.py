"""Make a hierarchy obey strokes: one number is one segment, and two numbers never are."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut._numba.cache import kernel
from typicalcut.core.adjacency import plain_grid
from typicalcut.core.checks import real_array, require_whole
from typicalcut.core.hierarchy import Hierarchy
from typicalcut.core.labels import group_positions, in_scan_order, label_table
from typicalcut.core.partition import crossing_edges
from typicalcut.core.union_find import find, reset, unite

_NODE_BITS = 28  # of MAX_NODES
_STEEPEST = 4096  # the most that a step may cost, so that distances fit beside a node in 63 bits


class Strokes(NamedTuple):
    nodes: np.ndarray  # flat positions
    numbers: np.ndarray  # int32, one for each of those, renumbered from 1 without gaps

    @property
    def n_numbers(self) -> int:
        return int(self.numbers.max(initial=0))


def checked_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = real_array("seeds", np.ma.filled(seeds, 0) if np.ma.isMaskedArray(seeds) else seeds)
    if array.shape != shape:
        raise ValueError(f"seeds has shape {array.shape}, but must have shape {shape}")
    require_whole("seeds", array)
    if array.min() < 0:
        raise ValueError("seeds cannot be negative: 0 is unmarked, and mask leaves pixels out")
    return array


def strokes_of(seeds: np.ndarray, leaves: np.ndarray, background: np.ndarray | None) -> Strokes:
    """The marked nodes, less those that are masked."""
    nodes = np.flatnonzero(seeds != 0)
    shown = leaves.flat[nodes] > 0
    nodes = nodes[shown if background is None else shown | background.flat[nodes]]
    return Strokes(nodes, np.unique(seeds.flat[nodes], return_inverse=True)[1].astype(np.int32) + 1)


def seeded_hierarchy(hierarchy: Hierarchy, strokes: Strokes, image: np.ndarray | None) -> Hierarchy:
    """`hierarchy` with each number's strokes joined at level 0, and no merge between two numbers.

    At every level, a segment that no stroke touches is just as it was.
    """
    pieces, origins = _pieces(hierarchy, strokes, image)
    owners = np.zeros(len(origins), np.int32)
    owners[pieces.flat[strokes.nodes]] = strokes.numbers
    here = there = np.empty(0, np.int32)
    if pieces.ndim > 1:  # The nodes of a listed graph have no borders to measure.
        here, there, _ = crossing_edges(plain_grid(pieces.shape), pieces.ravel())
    starts, order = group_positions(len(origins), np.concatenate([here, there]))
    neighbours = np.concatenate([there, here])[order]
    first, second, levels = _obeying(origins, owners, starts, neighbours, *hierarchy[1:])
    return Hierarchy(pieces, len(origins) - 1, first, second, levels)


def shared_out(
    seeded: Hierarchy, strokes: Strokes, background: np.ndarray | None, image: np.ndarray | None
) -> np.ndarray:
    """Labels in which every node has gone to a stroke, unless a mask cuts it off from them all."""
    labels = seeded.labels(level=np.inf)
    if background is None or image is None:
        return labels
    marked = np.zeros(seeded.n_leaves + 1, bool)
    marked[labels.flat[strokes.nodes]] = True
    taken, shown = np.where(marked[labels], labels, 0), background | (labels > 0)
    # Strokes on the background have first claim to it, or the objects would grow into it.
    for ground in (shown & (background | (taken == 0)), shown):
        _spread(taken, ground.astype(np.int32), image)
    return in_scan_order(np.where(taken > 0, taken, labels), seeded.n_leaves)


def _pieces(
    hierarchy: Hierarchy, strokes: Strokes, image: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Leaves that hold one number at most, and the leaf that each came from, or 0."""
    leaves, count = hierarchy.leaves, hierarchy.n_leaves
    under, some_number = leaves.flat[strokes.nodes], np.zeros(count + 1, np.int32)
    some_number[under] = strokes.numbers
    contested = np.zeros(count + 1, bool)
    contested[under[some_number[under] != strokes.numbers]] = contested[0] = True
    moved = contested[under]
    if not moved.any():
        return leaves, np.arange(count + 1, dtype=np.int32)

    pairs = under[moved].astype(np.int64) << 32 | strokes.numbers[moved]
    fresh = np.zeros(leaves.shape, np.int32)
    fresh.flat[strokes.nodes[moved]] = np.unique(pairs, return_inverse=True)[1] + count + 1
    if image is not None:  # Without one, every leaf is a single node.
        _spread(fresh, leaves, image)
    pieces = in_scan_order(np.where(fresh > 0, fresh, leaves), count + len(pairs))
    return pieces, label_table(pieces.ravel(), leaves.ravel(), int(pieces.max()))


def _spread(labels: np.ndarray, ground: np.ndarray, image: np.ndarray) -> None:
    """Grow `labels` in place over their zeros, each within its own non-zero value of `ground`."""
    pixels = image.reshape(labels.size, -1)
    _nearest_label(labels.ravel(), ground.ravel(), pixels, np.array(labels.shape))


@kernel
def _nearest_label(
    labels: np.ndarray, ground: np.ndarray, pixels: np.ndarray, shape: np.ndarray
) -> None:
    """Dijkstra's search, in which a step costs one more than its squared change of colour."""
    distances = np.where(labels > 0, 0, 1 << 62)
    queue = [np.int64(node) for node in np.flatnonzero((labels > 0) & (ground > 0))]
    while queue:
        entry = heapq.heappop(queue)
        distance, node = entry >> _NODE_BITS, entry & ((1 << _NODE_BITS) - 1)
        if distance > distances[node]:
            continue
        step = len(labels)
        for length in shape:
            step //= length
            place = node // step % length
            for way in (-1, 1):
                other = node + way * step
                if not 0 <= place + way < length or ground[other] != ground[node]:
                    continue
                change = 0.0
                for channel in range(pixels.shape[1]):
                    change += (float(pixels[node, channel]) - float(pixels[other, channel])) ** 2
                further = distance + min(1 + int(change / pixels.shape[1]), _STEEPEST)
                if further < distances[other]:
                    distances[other], labels[other] = further, labels[node]
                    heapq.heappush(queue, further << _NODE_BITS | other)


@kernel
def _obeying(
    origins: np.ndarray,
    owners: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    n_leaves: int,
    first: np.ndarray,
    second: np.ndarray,
    levels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replay the merges on pieces. Where an unmarked region meets a marked one, which may hold
    several numbers, it goes to the number with which it has the longest border."""
    size = len(origins)
    a_out, b_out = np.empty(size, np.int32), np.empty(size, np.int32)
    levels_out, count = np.zeros(size, np.float32), 0
    anchors, votes = np.zeros(owners.max() + 1, np.int32), np.zeros(owners.max() + 1, np.int64)
    piece_of, voted = np.zeros(n_leaves + 1, np.int32), np.empty(len(votes), np.int32)
    for piece in range(1, size):
        piece_of[origins[piece]] = piece
        if owners[piece] and anchors[owners[piece]]:
            a_out[count], b_out[count] = anchors[owners[piece]], piece
            count += 1
        elif owners[piece]:
            anchors[owners[piece]] = piece

    parent, ring = np.empty(n_leaves + 1, np.int32), np.empty(size, np.int32)
    reset(parent)
    reset(ring)  # Each unmarked region's pieces form a cycle.
    for merge in range(len(levels)):
        a, b = piece_of[first[merge]], piece_of[second[merge]]
        if owners[a]:
            a, b = b, a
        if not owners[b]:
            ring[a], ring[b] = ring[b], ring[a]
        elif not owners[a]:
            marked, best = find(parent, origins[b]), owners[b]
            piece, n_voted = a, 0
            while True:
                for at in range(starts[piece], starts[piece + 1]):
                    number = owners[neighbours[at]]
                    if number and find(parent, origins[neighbours[at]]) == marked:
                        voted[n_voted] = number
                        n_voted += votes[number] == 0
                        votes[number] += 1
                        best = number if votes[number] > votes[best] else best
                piece = ring[piece]
                if piece == a:
                    break
            for at in range(n_voted):
                votes[voted[at]] = 0
            while not owners[piece]:
                owners[piece], piece = best, ring[piece]
            b = anchors[best]
        else:
            a = 0
        unite(parent, first[merge], second[merge])
        if a:
            a_out[count], b_out[count], levels_out[count] = a, b, levels[merge]
            count += 1
    return a_out[:count], b_out[:count], levels_out[:count]
