"""The two ways to hold edges: as lists of their ends, and as offsets on a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Offset = tuple[int, ...]


class Edges(NamedTuple):
    """Each edge once. Nodes are int32 positions in the flattened `Graph.shape`."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray


def summing_scale(weights: np.ndarray) -> float:
    """A factor under which sums cannot overflow. It is 1 if it can be, to keep tiny weights."""
    return 2.0**-64 if float(weights.max(initial=0)) > 1e280 else 1.0


def axis_offsets(ndim: int) -> tuple[Offset, ...]:
    return tuple(tuple(int(axis == along) for axis in range(ndim)) for along in range(ndim))


def ends(shape: tuple[int, ...], offset: Offset) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Indices of the nodes where edges with this offset start, and of those where they end."""

    def nodes(sign: int) -> tuple[slice, ...]:
        return tuple(
            slice(max(0, -sign * step), max(0, length - max(0, sign * step)))
            for length, step in zip(shape, offset, strict=True)
        )

    return nodes(1), nodes(-1)


def edges_present(
    shape: tuple[int, ...], offsets: Sequence[Offset], mask: np.ndarray | None
) -> np.ndarray:
    present = np.zeros((len(offsets), *shape), bool)
    for plane, offset in zip(present, offsets, strict=True):
        here, there = ends(shape, offset)
        plane[here] = True if mask is None else mask[here] & mask[there]
    return present
