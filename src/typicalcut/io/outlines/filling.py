"""From shapes to labels. A pixel belongs to a shape if its centre does, as in ImageJ."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.wording import counted, size_of

_MAX_COORDINATE = 2**40
_MAX_CROSSINGS = 2**27  # of an outline and a row of pixels
_MAX_LAYERS, _ANY_AREA = 64, 2**28  # of shapes on top of each other, beyond an area that is quick

Part = list[np.ndarray]  # rings of (x, y); what lies in an odd number of them is inside


class Shape(NamedTuple):
    """One object in one plane."""

    parts: list[Part]  # A line or a point has none.
    number: int | None = None  # the label that its file gives it
    place: tuple[int, int] | None = None  # along T and Z
    may_be_region: bool = False  # It is no object if another lies inside it.


def as_ring(points: object) -> np.ndarray:
    ring = np.asarray(points, np.float64)
    if ring.size and (ring.ndim != 2 or ring.shape[1] < 2):
        raise ValueError("an outline is not a list of points with x and y")
    return ring[:, :2] if ring.size else np.empty((0, 2))


def boxes(left: np.ndarray, top: np.ndarray, right: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """One ring round all of some boxes that do not overlap.

    It goes from box to box and then back the same way, which encloses nothing more.
    """
    corners = [left, top, right, top, right, bottom, left, bottom, left, top]
    rings = np.column_stack(np.broadcast_arrays(*corners)).reshape(-1, 5, 2)
    return np.concatenate([rings.reshape(-1, 2), rings[::-1, 0]]).astype(np.float64)


def fill(
    shapes: Sequence[Shape],
    size: tuple[int, ...],
    from_map: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, int]:
    """Labels of that size, and how many shapes gave no pixel. An overlap goes to the smaller."""
    parts = [part for shape in shapes for part in shape.parts]
    rings = [ring for part in parts for ring in part]
    owners = np.repeat(np.arange(len(shapes)), [len(shape.parts) for shape in shapes])
    lengths = np.array([len(ring) for ring in rings], np.int64)
    if not lengths.any():
        if shapes:
            raise ValueError("it has only points, lines or bounding boxes, and no outlines")
        return np.zeros(size, np.int32), 0
    points = np.concatenate(rings, dtype=np.float64)
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise ValueError("it has coordinates that are not numbers, or are far too large")
    part_of_ring = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if from_map:  # A map's layer may well reach beyond one image.
        points = np.nan_to_num(from_map(points)).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    else:
        _require_within(points, np.repeat(owners[part_of_ring], lengths), size[-2:])

    planes = _planes(shapes, size[:-2])
    part, starts, stops = _runs(points, lengths, part_of_ring, *size[-2:])
    owner = owners[part]
    areas = np.bincount(owner, stops - starts, len(shapes))
    if not areas.any():
        where = "on the map" if from_map else f"of {size_of(size[-2:])}"
        raise ValueError(f"none of its outlines covers a pixel of the image {where}")
    if areas.sum() > max(_MAX_LAYERS * math.prod(size), _ANY_AREA):
        raise ValueError(f"its outlines cover the image over {_MAX_LAYERS} times")
    offsets = planes[owner] * math.prod(size[-2:])
    painted, kept = _paint(
        math.prod(size),
        np.argsort(areas, kind="stable"),
        np.searchsorted(owner, np.arange(len(shapes) + 1)),
        starts + offsets,
        stops + offsets,
        np.array([shape.may_be_region for shape in shapes]),
    )
    return _numbers(shapes, planes, kept > 0)[painted].reshape(size), int((kept == 0).sum())


def _require_within(points: np.ndarray, owners: np.ndarray, size: tuple[int, ...]) -> None:
    """An outline may run over the frame. One that lies wholly beyond it is another picture's."""
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    low, high = np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)
    if beyond := int(((low > size[::-1]) | (high < 0)).any(axis=1).sum()):
        x, y = high.max(axis=0)
        raise ValueError(
            f"it has {counted(beyond, 'outline')} outside the image of {size_of(size)}, and "
            f"reaches row {y:,.0f} and column {x:,.0f}; was it drawn on a larger picture?"
        )


def _planes(shapes: Sequence[Shape], stack: tuple[int, ...]) -> np.ndarray:
    """The plane that each shape lies in, counted through the axes before Y."""
    places = {shape.place for shape in shapes if shape.parts}
    stated = places - {None}
    # One slice that was taken out of its stack keeps its position.
    if math.prod(stack) == 1 and len(stated) < 2:
        return np.zeros(len(shapes), np.int64)
    if None in places and stack:
        raise ValueError("the image is a stack, but not every outline says which slice it is on")
    t, z = np.array([(shape.parts and shape.place) or (0, 0) for shape in shapes], np.int64).T
    # Programs differ on whether the one axis of a stack is depth or time.
    lengths = stack if len(stack) == 2 else (math.prod(stack), 1)[:: 1 if t.any() else -1]
    if min(t.min(), z.min()) < 0 or t.max() >= lengths[0] or z.max() >= lengths[1]:
        raise ValueError(
            f"its outlines reach slice {z.max() + 1} and frame {t.max() + 1}, "
            f"but the image has {size_of(stack or (1,))} in all"
        )
    return t * lengths[1] + z


def _runs(
    points: np.ndarray, lengths: np.ndarray, part_of_ring: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each stretch of a row that is inside a part: the part, its first pixel and its end."""
    stops = np.cumsum(lengths)[lengths > 0]
    following = np.arange(1, len(points) + 1)
    following[stops - 1] = stops - lengths[lengths > 0]
    rows = np.floor(points[:, 1] + 0.5).clip(0, height).astype(np.int64)
    count = int(np.abs(rows[following] - rows).sum())
    if count > _MAX_CROSSINGS:
        raise ValueError(f"its outlines are too long: over {_MAX_CROSSINGS:,} pixels in all")
    firsts = np.repeat(part_of_ring * (height * (width + 1)), lengths)
    crossings = _crossings(np.ascontiguousarray(points), following, rows, firsts, width, count)
    crossings.sort()
    part, at = np.divmod(crossings[::2], height * (width + 1))
    starts = at - at // (width + 1)
    return part, starts, starts + crossings[1::2] - crossings[::2]


@kernel
def _crossings(
    points: np.ndarray,
    following: np.ndarray,
    rows: np.ndarray,
    firsts: np.ndarray,
    width: int,
    count: int,
) -> np.ndarray:
    """Where edges cross the middles of rows, as numbers that sort by part, row and column."""
    crossings, count = np.empty(count, np.int64), 0
    for a in range(len(points)):
        b = following[a]
        upper, lower = (a, b) if rows[a] < rows[b] else (b, a)
        slope = (points[lower, 0] - points[upper, 0]) / (points[lower, 1] - points[upper, 1])
        for row in range(rows[upper], rows[lower]):
            x = points[upper, 0] + (row + 0.5 - points[upper, 1]) * slope
            # A centre that is on the edge goes to its left, whatever the rounding.
            column = int(min(max(x + 0.5 + 1e-8, 0.0), width))
            crossings[count] = firsts[a] + row * (width + 1) + column
            count += 1
    return crossings


@kernel
def _paint(
    size: int,
    order: np.ndarray,
    first_runs: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    may_be_region: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's first shape in `order`, from 1, and each shape's count of pixels, or -1."""
    painted, kept = np.zeros(size, np.int32), np.zeros(len(order), np.int64)
    covered, coverer = np.zeros(len(order), np.int64), np.full(len(order), -1)
    for shape in order:
        runs = range(first_runs[shape], first_runs[shape + 1])
        if may_be_region[shape]:
            for run in runs:
                for at in range(starts[run], stops[run]):
                    other = painted[at] - 1
                    if other >= 0 and not may_be_region[other]:
                        covered[other] = covered[other] + 1 if coverer[other] == shape else 1
                        coverer[other] = shape
                        if covered[other] == kept[other]:
                            kept[shape] = -1
        if kept[shape] == 0:
            for run in runs:
                for at in range(starts[run], stops[run]):
                    if painted[at] == 0:
                        painted[at] = shape + 1
                        kept[shape] += 1
    return painted, kept


def _numbers(shapes: Sequence[Shape], planes: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """0, and then each shape's label.

    The first in a plane to have a number keeps it. A repeat is a copy, a half of an object that
    was split, or a member of a class; it gets a new number, like a shape that has none.
    """
    numbers, taken = [0] * (len(shapes) + 1), set()
    highest = max(0, *(shape.number or 0 for shape in shapes))
    for at, plane in zip(np.flatnonzero(is_kept).tolist(), planes[is_kept].tolist(), strict=True):
        number = shapes[at].number
        if not number or (plane, number) in taken:
            number = highest = highest + 1
        taken.add((plane, number))
        numbers[at + 1] = number
    return np.array(numbers, np.int32 if max(map(abs, numbers)) < 2**31 else np.int64)
