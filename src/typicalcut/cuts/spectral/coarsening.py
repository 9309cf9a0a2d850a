"""A connected graph in CSR form, and its coarsening by aggregation for algebraic multigrid."""

from typing import Any, NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, load
from typicalcut.core.edges import Edges

WEAKEST = 1e-24  # relative to the largest weight; squares of eigenvectors must fit in float32
_STRONG = 0.5


class Level(NamedTuple):
    """Row i is `starts[i]:starts[i + 1]`, with the neighbours below i before `middles[i]`."""

    starts: np.ndarray
    middles: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray
    masses: np.ndarray  # the degrees of the original nodes that each node stands for

    @property
    def size(self) -> int:
        return len(self.masses)


def finest_level(edges: Edges, size: int) -> Level:
    weights = np.maximum(edges.weights / edges.weights.max(), WEAKEST).astype(
        np.float32, copy=False
    )
    starts, middles, neighbours, weights, degrees = _rows(size, edges.first, edges.second, weights)
    return Level(starts, middles, neighbours, weights, degrees, degrees)


def coarsened(level: Level) -> tuple[np.ndarray, Level]:
    """Each node's group, and the graph of the groups, which is at most half the size."""
    groups, count = _group(level)
    masses = np.bincount(groups, level.masses, count).astype(np.float32)
    edges = _edges_between(level, groups, count)
    starts, middles, neighbours, weights, degrees = _rows(count, *edges)
    return groups, Level(starts, middles, neighbours, weights, degrees, masses)


@helper
def laplacian_row(level: Level, panel: np.ndarray, node: int) -> Any:
    """A row of (D - W) @ panel. Taking differences first keeps weak links above the rounding."""
    own = load(panel, node * LANES)
    total = own - own
    for entry in range(level.starts[node], level.starts[node + 1]):
        other = load(panel, level.neighbours[np.uint64(entry)] * LANES)
        total = total + (own - other) * level.weights[np.uint64(entry)]
    return total


@kernel
def _rows(
    size: int, first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    lower, upper = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for edge in range(len(weights)):
        lower[np.uint32(max(first[edge], second[edge]))] += 1
        upper[np.uint32(min(first[edge], second[edge]))] += 1
    starts = np.zeros(size + 1, np.int64)
    for node in range(size):
        middle = starts[node] + lower[node]
        starts[node + 1] = middle + upper[node]
        lower[node], upper[node] = starts[node], middle
    neighbours, values = np.empty(starts[size], np.uint32), np.empty(starts[size], np.float32)
    for edge in range(len(weights)):
        low = np.uint32(min(first[edge], second[edge]))
        high = np.uint32(max(first[edge], second[edge]))
        below, above = np.uint64(lower[high]), np.uint64(upper[low])
        neighbours[below], values[below] = low, weights[edge]
        neighbours[above], values[above] = high, weights[edge]
        lower[high] += 1
        upper[low] += 1
    degrees = np.empty(size, np.float32)
    for node in range(size):
        total = 0.0
        for entry in range(starts[node], starts[node + 1]):
            total += values[np.uint64(entry)]
        degrees[node] = total
    return starts, lower, neighbours, values, degrees


@kernel
def _group(level: Level) -> tuple[np.ndarray, int]:
    """A node joins a group only along one of its own strongest edges, so weak links survive."""
    starts, neighbours, weights = level.starts, level.neighbours, level.weights
    size, count = len(level.masses), 0
    # What an edge must weigh to take each node along; infinite once the node is taken.
    needed, favourite = np.empty(size, np.float32), np.empty(size, np.uint32)
    for node in range(size):
        best = np.uint64(starts[node])
        for entry in range(starts[node], starts[node + 1]):
            best = np.uint64(entry) if weights[np.uint64(entry)] > weights[best] else best
        needed[node], favourite[node] = _STRONG * weights[best], neighbours[best]
    groups = np.empty(size, np.int32)
    for node in range(size):
        if needed[node] == np.inf:
            continue
        followers = 0
        for entry in range(starts[node], starts[node + 1]):
            followers += weights[np.uint64(entry)] >= needed[neighbours[np.uint64(entry)]]
        if followers >= 2:
            for entry in range(starts[node], starts[node + 1]):
                other = neighbours[np.uint64(entry)]
                if weights[np.uint64(entry)] >= needed[other]:
                    groups[other], needed[other] = count, np.inf
            groups[node], needed[node] = count, np.inf
            count += 1
    for node in range(size):
        if needed[node] < np.inf:
            other = favourite[node]
            if needed[other] < np.inf:
                groups[other], needed[other] = count, np.inf
                count += 1
            groups[node], needed[node] = groups[other], np.inf
    # Numbering groups by their first member keeps neighbours close in memory.
    numbers, count = np.full(count, -1, np.int32), 0
    for node in range(size):
        if numbers[groups[node]] < 0:
            numbers[groups[node]] = count
            count += 1
        groups[node] = numbers[groups[node]]
    return groups, count


@kernel
def _edges_between(
    level: Level, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    head, following = np.full(count, -1, np.int32), np.empty(len(groups), np.int32)
    for node in range(len(groups)):
        following[node], head[groups[node]] = head[groups[node]], node
    most = len(level.weights) // 2
    first, second = np.empty(most, np.int32), np.empty(most, np.int32)
    weights, slots, found = np.empty(most, np.float32), np.full(count, -1, np.int64), 0
    for group in range(count):
        opened, node = found, head[group]
        while node >= 0:
            for entry in range(level.starts[node], level.starts[node + 1]):
                other = np.uint32(groups[level.neighbours[np.uint64(entry)]])
                if other < group:
                    if slots[other] < opened:
                        slots[other] = found
                        first[found], second[found], weights[found] = other, group, 0
                        found += 1
                    weights[np.uint64(slots[other])] += level.weights[np.uint64(entry)]
            node = following[node]
    return first[:found], second[:found], weights[:found]
