"""Walk over the edges of any graph, to find its components and the edges between them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.core.edges import Edges
from typicalcut.core.graph import Graph, GridGraph
from typicalcut.core.labels import relabel
from typicalcut.core.union_find import number_sets, reset, unite

_BATCH = 4096
_SLAB_NODES = 1 << 15


class Batch(NamedTuple):
    """Some of a graph's edges. On a grid the ends are slices, and absent edges have weight 0."""

    first: np.ndarray | slice
    second: np.ndarray | slice
    weights: np.ndarray
    plane: int

    def edges(self) -> Edges:
        first, second = (
            np.arange(ends.start, ends.stop, dtype=np.int32) if isinstance(ends, slice) else ends
            for ends in (self.first, self.second)
        )
        return Edges(first, second, self.weights)


def edge_batches(graph: Graph) -> Iterator[Batch]:
    """Every edge once. A grid that works out its weights on demand never holds them all."""
    for rows in slabs(graph):
        yield from slab_batches(graph, rows)


def slabs(graph: Graph) -> list[range]:
    """A grid's rows in parts that fit in the cache. Any other graph is one part."""
    length = graph.shape[0]
    if not isinstance(graph, GridGraph):
        return [range(length)]
    rows = max(1, _SLAB_NODES * length // graph.n_nodes)
    return [range(start, start + rows) for start in range(0, length, rows)]


def slab_batches(graph: Graph, rows: range) -> Iterator[Batch]:
    """The edges that start in `rows`, with a batch for each of a grid's offsets."""
    if not isinstance(graph, GridGraph):
        yield Batch(*graph.edges(), plane=0)
        return
    origin = rows.start * (graph.n_nodes // graph.shape[0])
    for plane, weights in enumerate(graph.planes(rows.start, rows.stop)):
        step = int(graph.steps[plane])
        low, high = max(origin, -step), min(origin + weights.size, graph.n_nodes - step)
        if low < high:
            kept = weights.ravel()[low - origin : high - origin]
            yield Batch(slice(low, high), slice(low + step, high + step), kept, plane)


def components(graph: Graph, threshold: float) -> tuple[np.ndarray, int]:
    """Flat labels 1..n of the nodes joined by weights ≥ `threshold` > 0, and n. Masked is 0."""
    if type(graph) is GridGraph:  # Its planes are at hand.
        labels = np.empty(graph.n_nodes, np.int32)
        planes = graph.planes().reshape(len(graph.offsets), -1)
        keep = np.empty(0, bool) if graph.mask is None else graph.mask.ravel()
        table = _join_runs(planes, graph.steps, planes.dtype.type(threshold), keep, labels)
        relabel(labels, table, labels)
        return labels, int(table.max())
    labels = np.arange(graph.n_nodes, dtype=np.int32)
    for batch in edge_batches(graph):
        _join_above(labels, *batch.edges(), batch.weights.dtype.type(threshold))
    count = _numbered(labels)
    labels += 1
    if graph.mask is not None:
        kept = np.ones(count + 1, np.int32)
        kept[0] = kept[labels[~graph.mask.ravel()]] = 0
        relabel(labels, kept.cumsum(dtype=np.int32) * kept, labels)
        count = int(kept.sum())
    return labels, count


@kernel
def _join_above(
    parent: np.ndarray, first: np.ndarray, second: np.ndarray, weights: np.ndarray, threshold: float
) -> None:
    for edge in range(len(first)):
        a, b = np.uint32(first[edge]), np.uint32(second[edge])
        if (weights[edge] >= threshold) & (parent[a] != parent[b]):
            parent[a] = parent[b] = unite(parent, first[edge], second[edge])


@kernel
def _numbered(parent: np.ndarray) -> int:
    return number_sets(parent)


@kernel
def _join_runs(
    planes: np.ndarray, steps: np.ndarray, threshold: float, keep: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    """Number the runs of joined consecutive nodes into `runs`; return each run's component.

    Run 0 is the nodes that `keep` leaves out. An empty `keep` leaves out none.
    """
    size, along, count = len(runs), len(steps), 1
    for plane in range(len(steps) - 1, -1, -1):
        along = plane if steps[plane] == 1 else along
    weights = planes[along % len(steps)]
    for node in range(size):
        kept = len(keep) == 0 or keep[node]
        runs[node] = count * kept
        count += kept & ((along == len(steps)) | (weights[node] < threshold))
    parent = np.empty(count, np.int32)
    reset(parent)
    fresh, found = np.empty(_BATCH, np.uint8), np.empty(_BATCH + 1, np.uint32)
    for plane in range(len(steps)):
        if plane == along:
            continue
        step = steps[plane]
        for start in range(max(0, -step), min(size, size - step), _BATCH):
            stop = min(start + _BATCH, size, size - step)
            weights, here = planes[plane, start:stop], runs[start:stop]
            there = runs[start + step : stop + step]
            # Most edges repeat the union before them; sift those out without branching.
            fresh[0] = weights[0] >= threshold
            for at in range(stop - start - 1):
                repeat = (weights[at] >= threshold) & (here[at] == here[at + 1])
                repeat &= there[at] == there[at + 1]
                joins = (weights[at + 1] >= threshold) & (here[at + 1] != there[at + 1])
                fresh[at + 1] = joins & ~repeat
            for edge in range(_positions(fresh, stop - start, found)):
                unite(parent, here[found[edge]], there[found[edge]])
    number_sets(parent)
    return parent


@helper
def _positions(flags: np.ndarray, length: int, found: np.ndarray) -> int:
    count = 0
    for at in range(length):
        found[np.uint32(count)] = at
        count += flags[at]
    return count


def crossing_edges(graph: Graph, labels: np.ndarray, needed: np.ndarray | None = None) -> Edges:
    """The edges of positive weight between two labels, with those labels for ends.

    Given a flag for each label, those with neither end `needed` may be left out.
    """
    if type(graph) is GridGraph:
        planes = graph.planes().reshape(len(graph.offsets), -1)
        return Edges(*_crossing_on_grid(planes, graph.steps, labels))
    parts = [Edges(labels[:0], labels[:0], np.empty(0, np.float32))]
    for first, second, weights, _ in edge_batches(graph):
        a, b = labels[first], labels[second]
        crossing = np.flatnonzero((a != b) & (weights > 0))
        if needed is not None:
            crossing = crossing[needed[a[crossing]] | needed[b[crossing]]]
        parts.append(Edges(a[crossing], b[crossing], weights[crossing]))
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _crossing_on_grid(
    planes: np.ndarray, steps: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Pages of these that are never written take no memory.
    first, second = np.empty(planes.size, np.int32), np.empty(planes.size, np.int32)
    crossing = np.empty(planes.size, planes.dtype)
    size, count = len(labels), 0
    flags, found = np.empty(_BATCH, np.uint8), np.empty(_BATCH + 1, np.uint32)
    for plane in range(len(steps)):
        step = steps[plane]
        for start in range(max(0, -step), min(size, size - step), _BATCH):
            stop = min(start + _BATCH, size, size - step)
            weights, here = planes[plane, start:stop], labels[start:stop]
            there = labels[start + step : stop + step]
            for at in range(stop - start):
                flags[at] = (here[at] != there[at]) & (weights[at] > 0)
            for edge in range(_positions(flags, stop - start, found)):
                at, to = found[edge], np.uint64(count)
                first[to], second[to], crossing[to] = here[at], there[at], weights[at]
                count += 1
    return first[:count], second[:count], crossing[:count]
