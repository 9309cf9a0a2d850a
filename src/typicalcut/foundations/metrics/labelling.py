"""Labellings as runs of equal values, which are quick to intersect whatever the values are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.foundations.checks import node_shape, real_array, require_whole
from typicalcut.foundations.labels import separate_objects
from typicalcut.foundations.segmentation import Segmentation

Labels = ArrayLike | Segmentation


class Labelling(NamedTuple):
    """In scan order, run k has `lengths[k]` pixels of the label `values[segments[k]]`."""

    shape: tuple[int, ...]
    lengths: np.ndarray
    segments: np.ndarray
    values: np.ndarray

    def segment_of(self, value: int | None) -> int:
        """The number of the segment that has this label, or -1."""
        if value is None or not (found := self.values == value).any():
            return -1
        return int(found.argmax())

    def painted(self) -> np.ndarray:
        """Each pixel's segment number, without the axes of length 1."""
        return np.atleast_1d(self.segments.repeat(self.lengths).reshape(self.shape).squeeze())


def as_labelling(name: str, labels: Labels) -> Labelling:
    array = real_array(name, labels.labels if isinstance(labels, Segmentation) else labels)
    if not 1 <= array.ndim <= 3:
        raise ValueError(f"{name} must have one to three axes, not shape {array.shape}")
    shape, flat = node_shape(name, array.shape), array.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)
    values, segments = _distinct(flat[ends])
    require_whole(name, values)
    lengths = np.diff(ends, prepend=-1)
    return Labelling(shape, lengths.astype(np.int32), segments.astype(np.int32), values)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse. Ordinary labels need no sorting."""
    if values.dtype.kind not in "iu" or values.min() < 0 or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)
    seen = np.zeros(int(values.max()) + 1, bool)
    seen[values] = True
    return np.flatnonzero(seen).astype(values.dtype), (seen.cumsum(dtype=np.int32) - 1)[values]


def one_or_several(labels: Labels | Sequence[Labels]) -> list[Labels]:
    """A list of arrays is several labellings. Nested lists of numbers are one."""
    if isinstance(labels, list | tuple) and all(
        isinstance(item, Segmentation) or getattr(item, "ndim", 0) > 0 for item in labels
    ):
        return list(labels)
    return [labels]  # type: ignore[list-item]


def as_people(
    truth: Labels | Sequence[Labels], shape: tuple[int, ...], ignore: int | None
) -> list[Labelling]:
    """The labelling of each person who labelled anything."""
    people = [as_labelling("truth", labels) for labels in one_or_several(truth)]
    if not people:
        raise ValueError("truth is an empty list")
    for person in people:
        if person.shape != shape:
            raise ValueError(f"labels has shape {shape}, but truth has shape {person.shape}")
    people = [one for one in people if len(one.values) > 1 or one.segment_of(ignore) < 0]
    if not people:
        raise ValueError(f"truth has nothing to score against: every pixel is {ignore}, ignored")
    return people


def with_mask_split(labelling: Labelling, background: int | None, ignore: int | None) -> Labelling:
    """One label on a background is a mask of many objects, so give each its own."""
    values = labelling.values
    if background is None or len(values) > 3:
        return labelling
    is_object = (values != background) & (values != ignore)
    if np.count_nonzero(is_object) != 1:
        return labelling
    segments = labelling.segments.repeat(labelling.lengths).reshape(labelling.shape)
    kinds = np.where(values == background, 0, np.where(is_object, 1, -1)).astype(np.int32)
    pieces = separate_objects(kinds[segments])
    split = as_labelling("labels", np.where(pieces > 0, len(values) + pieces, segments))
    # The objects keep their one value, which only has to differ from those two.
    earlier = np.where(split.values < len(values), split.values, is_object.argmax())
    return split._replace(values=values[earlier])
