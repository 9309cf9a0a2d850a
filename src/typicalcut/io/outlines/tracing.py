"""The outlines of labels, along the edges of their pixels."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.core.union_find import number_sets, reset, unite


class Outlines(NamedTuple):
    """Closed, simple rings, sorted by label and then by part. A part's holes follow its shell."""

    points: np.ndarray  # (x, y) of each corner; pixel (0, 0) reaches from (0, 0) to (1, 1)
    spans: np.ndarray  # where each ring starts and stops in `points`
    labels: np.ndarray  # of each ring
    is_shell: np.ndarray

    def objects(self) -> Iterator[tuple[int, list[list[slice]]]]:
        """Each label with its parts, and each part as the places of its rings in `points`."""
        rings = list(map(slice, *self.spans.T.tolist()))
        shells = np.flatnonzero(self.is_shell)
        parts = [rings[a:b] for a, b in pairwise([*shells.tolist(), len(rings)])]
        labels, firsts = np.unique(self.labels[shells], return_index=True)
        bounds = pairwise([*firsts.tolist(), len(parts)])
        for label, (first, last) in zip(labels.tolist(), bounds, strict=True):
            yield label, parts[first:last]


def trace(plane: np.ndarray) -> Outlines:
    """Outline every label but 0. Pixels that only touch at a corner are separate parts."""
    # A frame of background spares the kernels their checks of bounds.
    framed = np.pad(plane.astype(np.promote_types(plane.dtype, np.int32), order="C", copy=False), 1)
    values, width = framed.ravel(), framed.shape[1]
    parts = _parts(values, width)
    points, stops, pixels = _rings(parts, width)
    spans = np.column_stack([stops - np.diff(stops, prepend=0), stops])
    order = np.lexsort((parts[pixels], values[pixels]))
    pixels = pixels[order]
    return Outlines(points, spans[order], values[pixels], np.diff(parts[pixels], prepend=0) != 0)


def planes(labels: np.ndarray, axes: str) -> Iterator[tuple[dict[str, int], np.ndarray]]:
    """Each (Y, X) plane, with its place along those of T and Z that `axes` has."""
    for index in np.ndindex(labels.shape[:-2]):
        yield dict(zip(axes, index, strict=False)), labels[index]


@kernel
def _parts(values: np.ndarray, width: int) -> np.ndarray:
    """Number the connected parts from 1. All background is 0."""
    parent = np.empty(len(values), np.int32)
    reset(parent)
    for at in range(len(values)):
        if values[at] == 0:
            parent[at] = 0
            continue
        if values[at] == values[at - 1]:
            parent[at] = parent[at - 1]
        if values[at] == values[at - width]:
            unite(parent, at, at - width)
    number_sets(parent)
    return parent


@kernel
def _rings(parts: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners of all rings, where each ring's corners stop, and a pixel on its inner side."""
    # Each level stretch of a ring has two corners. A ring has at least two, and repeats a corner.
    stretches = 0
    for at in range(width, len(parts) - width):
        part = parts[at]
        for beside in (at - width, at + width):
            if part and parts[beside] != part:
                stretches += parts[at - 1] != part or parts[beside - 1] == part
    points = np.empty((2 * stretches + stretches // 2, 2), np.int32)
    stops, pixels = np.empty(stretches // 2, np.int64), np.empty(stretches // 2, np.int64)
    walked = np.zeros(len(parts), np.bool_)
    rings = count = 0
    for at in range(width, len(parts) - width):
        if parts[at] and parts[at] != parts[at - width] and not walked[at]:
            count = _walk(parts, width, at, walked, points, count)
            stops[rings], pixels[rings] = count, at
            rings += 1
    return points[:count], stops[:rings], pixels[:rings]


@helper
def _walk(
    parts: np.ndarray, width: int, start: int, walked: np.ndarray, points: np.ndarray, count: int
) -> int:
    """Go round from the top edge of pixel `start`, with its part on the right hand.

    Where a part touches itself at a corner, the walk crosses over. That makes a hole which touches
    the shell, which is a valid polygon, where a ring that touches itself is not.
    """
    part, at, dx, dy = parts[start], start, 1, 0
    x, y = start % width - 1, start // width - 1
    points[count, 0], points[count, 1] = x, y
    while True:
        if dx == 1:
            walked[at] = True
        x, y = x + dx, y + dy
        ahead = at + dx + dy * width
        left = ahead + dy - dx * width
        if parts[left] == part:
            at, dx, dy = left, dy, -dx
        elif parts[ahead] == part:
            at = ahead
            continue
        else:
            dx, dy = -dy, dx
        count += 1
        points[count, 0], points[count, 1] = x, y
        if at == start and dx == 1:
            return count + 1
