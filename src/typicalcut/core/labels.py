"""Counting, grouping and renumbering arrays of small, non-negative labels."""

import numpy as np

from typicalcut._numba.cache import kernel


@kernel
def relabel(labels: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = table[labels]` on flat arrays, without NumPy's 64-bit copy of the indices."""
    for node in range(len(labels)):
        out[node] = table[np.uint32(labels[node])]


def in_scan_order(labels: np.ndarray, highest: int) -> np.ndarray:
    """Renumber contiguous `labels` in place, from 1 in order of first appearance. 0 stays."""
    relabel(labels.ravel(), _ranks(labels.ravel(), highest), labels.ravel())
    return labels


@kernel
def _ranks(labels: np.ndarray, highest: int) -> np.ndarray:
    ranks, count = np.zeros(highest + 1, np.int32), 0
    for label in labels:
        if label and not ranks[label]:
            count += 1
            ranks[label] = count
    return ranks


@kernel
def label_table(fine: np.ndarray, coarse: np.ndarray, count: int) -> np.ndarray:
    """For each of the flat `fine` labels 0..count, the `coarse` label that it lies in."""
    table = np.zeros(count + 1, np.int32)
    for node in range(len(fine)):
        table[np.uint32(fine[node])] = coarse[node]
    return table


@kernel
def label_sizes(labels: np.ndarray, count: int) -> np.ndarray:
    """How many entries of flat `labels` hold each of 0..count."""
    sizes = np.zeros(count + 1, np.int32)
    for node in range(len(labels)):
        sizes[np.uint32(labels[node])] += 1
    return sizes


@kernel
def group_positions(n_nodes: int, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(starts, order)` such that `order[starts[i]:starts[i + 1]]` is where `nodes` holds i."""
    starts, order = np.zeros(n_nodes + 2, np.uint32), np.empty(len(nodes), np.uint32)
    for at in range(len(nodes)):
        starts[np.uint32(nodes[at] + 2)] += 1
    for node in range(n_nodes):
        starts[node + 2] += starts[node + 1]
    for at in range(len(nodes)):
        slot = np.uint32(nodes[at] + 1)
        order[starts[slot]] = at
        starts[slot] += 1
    return starts[:-1], order


def separate_objects(labels: np.ndarray) -> np.ndarray:
    """Number from 1 each part of a label that the background, 0, parts from the rest.

    Negative labels are unknown pixels. They stay, and an object may go on under them.
    """
    from scipy import ndimage  # slow to import

    islands, count = ndimage.label(labels != 0)
    pieces, objects = labels.copy(), labels > 0
    pairs = labels[objects].astype(np.int64) * (count + 1) + islands[objects]
    pieces[objects] = np.unique(pairs, return_inverse=True)[1] + 1
    return pieces
