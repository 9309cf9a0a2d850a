"""Subgraphs, and the connected pieces that a graph falls into."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from typicalcut.core.edges import Edges
from typicalcut.core.graph import Graph
from typicalcut.core.labels import in_scan_order
from typicalcut.core.union_find import join_pairs


class Part(NamedTuple):
    """Some nodes, in rising order, and the edges among them, whose ends index `nodes`."""

    nodes: np.ndarray
    edges: Edges

    def split(self, labels: np.ndarray, count: int) -> list[Part]:
        """The parts with the labels 0..count-1, their nodes given as positions in this one."""
        if not labels.any():
            return [Part(np.arange(len(labels), dtype=np.int32), self.edges)]
        first, second, weights = self.edges
        edge_labels = np.where(labels[first] == labels[second], labels[first], count)
        position, parts = np.empty(len(labels), np.int32), []
        for nodes, kept in zip(_members(labels, count), _members(edge_labels, count), strict=True):
            position[nodes] = np.arange(len(nodes))
            edges = Edges(position[first[kept]], position[second[kept]], weights[kept])
            parts.append(Part(nodes.astype(np.int32), edges))
        return parts


def _members(labels: np.ndarray, count: int) -> list[np.ndarray]:
    # NumPy sorts the narrowest integers in linear time.
    narrow = np.minimum(labels, count).astype(np.min_scalar_type(count))
    ends = np.cumsum(np.bincount(narrow, minlength=count + 1))
    return np.split(np.argsort(narrow, kind="stable"), ends[:count])[:count]


def whole_part(graph: Graph) -> Part:
    """The nodes that are not masked, and the edges of positive weight."""
    edges = graph.edges()
    if not edges.weights.all():
        edges = Edges(*(array[edges.weights > 0] for array in edges))
    everything = Part(np.arange(graph.n_nodes, dtype=np.int32), edges)
    if graph.mask is None or graph.mask.all():
        return everything
    return everything.split((~graph.mask.ravel()).astype(np.int32), 1)[0]


def ranked_pieces(part: Part) -> np.ndarray:
    """Each node's connected piece, numbered from 0 by falling weight. Lone nodes come last."""
    pieces = join_pairs(len(part.nodes), part.edges.first, part.edges.second)
    if not pieces.any():
        return pieces
    weights = np.bincount(pieces[part.edges.first], part.edges.weights, pieces.max() + 1)
    ranks = np.empty(len(weights), np.int32)
    ranks[np.argsort(-weights, kind="stable")] = np.arange(len(weights))
    return ranks[pieces]


def leading_pieces(part: Part, n_segments: int) -> tuple[np.ndarray, list[Part]]:
    """`ranked_pieces`, and the first of them: the ones that get segments of their own.

    A lone node changes no normalized cut, so it leads only if there are too few other nodes.
    """
    pieces = ranked_pieces(part)
    sizes = np.bincount(pieces)
    linked = sizes[sizes > 1]
    count = min(len(linked), n_segments) + max(0, n_segments - int(linked.sum()))
    return pieces, part.split(pieces, count)


def laid_out(graph: Graph, nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels for the whole graph, 1..n in scan order, from those of its unmasked `nodes`."""
    flat = np.zeros(graph.n_nodes, np.int32)
    flat[nodes] = labels + 1
    return in_scan_order(flat, int(flat.max())).reshape(graph.shape)
