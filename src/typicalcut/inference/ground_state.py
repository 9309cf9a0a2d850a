"""An approximate ground state of the Potts model, by greedy edge contraction.

Blocks of a grid are first merged into fragments on their own, which keeps the work in the cache.
"""

import itertools
import math
from functools import partial

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.threads import run_all
from typicalcut.core.edges import axis_offsets
from typicalcut.core.graph import Graph, GridGraph
from typicalcut.core.labels import label_sizes, relabel
from typicalcut.core.partition import edge_batches
from typicalcut.inference.contraction import (
    ONE_EDGE,
    TOUCHING,
    Contacts,
    add_contacts,
    contract,
    pooled,
    rows_of,
    typical_attraction,
)
from typicalcut.inference.rules import clipped_couplings

_BLOCKS = {2: (128, 128), 3: (16, 32, 32)}
_BLOCK_ROUNDS, _BLOCK_RATE = 5, 2.5
_RATES = (16, 8, 4, 2, 1)  # Surest merges first: a large region has more evidence to go on.
_POOLED_ROWS = 1 << 17
_REFINEMENTS = 2
_STRONGEST = 1e6


def find_regions(graph: Graph, temperature: float, q: int, workers: int) -> np.ndarray:
    """A region number for each node, flat."""
    if isinstance(graph, GridGraph):
        short = _short_offsets(graph)
        regions = _fragments(graph, short, temperature, workers)
    else:
        short, regions = [0], np.arange(graph.n_nodes, dtype=np.int32)
    sizes = label_sizes(regions, int(regions.max()))
    contacts = _contacts(graph, short, temperature, regions, len(sizes))
    unit = min(typical_attraction(contacts), 2.0)
    # The last ceiling is where two regions on their own would have p = 1/2.
    thresholds = [*((rate * unit, math.inf) for rate in _RATES), (unit, math.log(q - 1))]
    relabel(
        regions,
        contract(sizes, contacts, np.array(thresholds), graph.n_nodes + len(thresholds)),
        regions,
    )
    del contacts
    for _ in range(_REFINEMENTS):
        _move_strays(graph, short, temperature, regions)
    return regions


def _couplings(weights: np.ndarray, temperature: float) -> np.ndarray:
    return clipped_couplings(weights, temperature, _STRONGEST).astype(np.float32, copy=False)


def _short_offsets(graph: GridGraph) -> list[int]:
    """The planes of next neighbours, or all planes if those would not connect the grid."""
    directions = {tuple(map(abs, offset)) for offset in graph.offsets}
    axes = zip(axis_offsets(len(graph.shape)), graph.shape, strict=True)
    connected = all(axis in directions for axis, length in axes if length > 1)
    near = [at for at, offset in enumerate(graph.offsets) if max(map(abs, offset)) == 1]
    return near if connected and near else list(range(len(graph.offsets)))


def _fragments(graph: GridGraph, short: list[int], temperature: float, workers: int) -> np.ndarray:
    fragments, count = np.empty(graph.shape, np.int32), 0
    offsets = [graph.offsets[plane] for plane in short]
    rows, *others = (
        [slice(at, at + side) for at in range(0, length, side)]
        for length, side in zip(graph.shape, _BLOCKS[len(graph.shape)], strict=True)
    )
    blocks = list(itertools.product(*others))

    def merge(block: tuple[slice, ...], slab: np.ndarray) -> np.ndarray:
        piece = GridGraph(slab[:, :, *block][short], offsets, None)
        first, second, weights = piece.edges()
        tallies = np.full(len(weights), ONE_EDGE + TOUCHING, np.uint32)
        sizes = np.ones(piece.n_nodes, np.int32)
        contacts = Contacts(first, second, _couplings(weights, temperature), tallies)
        thresholds = np.array([(_BLOCK_RATE * typical_attraction(contacts), math.inf)])
        table = contract(sizes, contacts, thresholds, _BLOCK_ROUNDS)
        return table.reshape(piece.shape)

    for row in rows:
        merged = run_all(partial(merge, slab=graph.planes(row.start, row.stop)), blocks, workers)
        for block, table in zip(blocks, merged, strict=True):
            fragments[row, *block] = table + count
            count += int(table.max()) + 1
    return fragments.ravel()


def _contacts(
    graph: Graph, short: list[int], temperature: float, regions: np.ndarray, count: int
) -> Contacts:
    # Much of a membrane is lone nodes that nothing attracts. Their contacts would fill the memory.
    attracted = np.zeros(count, bool)
    for batch in edge_batches(graph):
        if batch.plane in short:
            _mark_attracted(regions, *batch.edges(), attracted)
    found = Contacts(*(np.empty(0, kind) for kind in ("i4", "i4", "f4", "u4")))
    settled = filled = 0
    for batch in edge_batches(graph):
        first, second, weights = batch.edges()
        room = filled + len(weights)
        if room > len(found.first):
            for column in found:  # No view of it is alive, and in place it needs no copy.
                column.resize(room + filled // 4, refcheck=False)
        couplings, touch = _couplings(weights, temperature), batch.plane in short
        filled += add_contacts(
            regions, attracted, first, second, couplings, touch, rows_of(found, filled, room)
        )
        if filled - settled > _POOLED_ROWS:
            filled = settled + len(pooled(rows_of(found, settled, filled), attracted).first)
            settled = filled
    return pooled(rows_of(found, 0, filled), attracted)


@kernel
def _mark_attracted(
    regions: np.ndarray, first: np.ndarray, second: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for edge in range(len(first)):
        a, b = regions[np.uint32(first[edge])], regions[np.uint32(second[edge])]
        if (a != b) & (weights[edge] > 0):
            out[a] = out[b] = True


def _move_strays(graph: Graph, short: list[int], temperature: float, regions: np.ndarray) -> None:
    """Move each node to the region of its best short edge outwards, if that lowers the cut."""
    rivals, gains = regions.copy(), np.zeros(len(regions), np.float32)
    for batch in edge_batches(graph):
        if batch.plane in short:
            first, second, weights = batch.edges()
            _find_rivals(regions, first, second, _couplings(weights, temperature), rivals, gains)
    gains.fill(0)
    for batch in edge_batches(graph):
        first, second, weights = batch.edges()
        _add_gains(regions, first, second, _couplings(weights, temperature), rivals, gains)
    np.copyto(regions, rivals, where=gains > 0)


@kernel
def _find_rivals(
    regions: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    rivals: np.ndarray,
    best: np.ndarray,
) -> None:
    for edge in range(len(first)):
        a, b, coupling = np.uint32(first[edge]), np.uint32(second[edge]), couplings[edge]
        if (regions[a] != regions[b]) & (coupling > 0):
            for node, other in ((a, b), (b, a)):
                if coupling > best[node]:
                    best[node], rivals[node] = coupling, regions[other]


@kernel
def _add_gains(
    regions: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    rivals: np.ndarray,
    gains: np.ndarray,
) -> None:
    for edge in range(len(first)):
        a, b = np.uint32(first[edge]), np.uint32(second[edge])
        together = np.float32(regions[a] == regions[b])
        gains[a] += couplings[edge] * (np.float32(rivals[a] == regions[b]) - together)
        gains[b] += couplings[edge] * (np.float32(rivals[b] == regions[a]) - together)
