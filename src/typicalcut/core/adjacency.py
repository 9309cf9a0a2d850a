"""The connected pieces of a label image, and which regions touch."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.edges import axis_offsets, edges_present, ends
from typicalcut.core.graph import GridGraph
from typicalcut.core.partition import components, crossing_edges


def plain_grid(shape: tuple[int, ...], mask: np.ndarray | None = None) -> GridGraph:
    """Weight 1 between all next neighbours."""
    offsets = axis_offsets(len(shape))
    return GridGraph(edges_present(shape, offsets, mask).view(np.uint8), offsets, mask)


def connected_pieces(
    labels: np.ndarray, mask: np.ndarray | None = None, block: int = 0
) -> tuple[np.ndarray, int]:
    """Each piece of each label as 1..n, and n. Given `block`, they are cut up to that size."""
    offsets = axis_offsets(labels.ndim)
    same = edges_present(labels.shape, offsets, mask)
    for axis, (plane, offset) in enumerate(zip(same, offsets, strict=True)):
        here, there = ends(labels.shape, offset)
        plane[here] &= labels[here] == labels[there]
        if block:
            plane.swapaxes(0, axis)[block - 1 :: block] = False
    pieces, count = components(GridGraph(same.view(np.uint8), offsets, mask), 1)
    return pieces.reshape(labels.shape), count


def touching_pairs(
    labels: np.ndarray, count: int, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each two of the labels 0..count that touch, once."""
    first, second, _ = crossing_edges(plain_grid(labels.shape, mask), labels.ravel())
    return distinct_pairs(count + 1, first, second)[:2]


@kernel
def distinct_pairs(
    count: int, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different pairs of unequal nodes, and each given pair's number among them, or -1."""
    # A linked list for each node, of the pairs in which it is the lower.
    heads, links = np.full(count, -1, np.int32), np.empty(len(first), np.int32)
    for at in range(len(first)):
        lower = np.uint32(min(first[at], second[at]))
        links[at], heads[lower] = heads[lower], at
    low, high = np.empty(len(first) + 1, np.int32), np.empty(len(first) + 1, np.int32)
    numbers, latest, found = np.empty(len(first), np.int32), np.full(count, -1, np.int32), 0
    for node in range(count):
        before, following = found, heads[node]
        while following >= 0:
            pair = np.uint32(following)
            following = links[pair]
            other = np.uint32(max(first[pair], second[pair]))
            fresh = (latest[other] < before) & (other != node)
            low[np.uint64(found)], high[np.uint64(found)] = node, other
            latest[other] = found if fresh else latest[other]
            numbers[pair] = latest[other] if other != node else -1
            found += fresh
    return low[:found], high[:found], numbers
