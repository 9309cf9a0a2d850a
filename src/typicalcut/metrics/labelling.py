"""The labellings that are scored, checked and held as runs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import node_shape, real_array, require_whole
from typicalcut.core.labels import separate_objects
from typicalcut.core.result import Segmentation
from typicalcut.core.runs import Runs

Labels = ArrayLike | Segmentation


def as_labelling(name: str, labels: Labels) -> Runs:
    array = real_array(name, labels.labels if isinstance(labels, Segmentation) else labels)
    if not 1 <= array.ndim <= 3:
        raise ValueError(f"{name} must have one to three axes, not shape {array.shape}")
    shape = node_shape(name, array.shape)
    runs = Runs.of(array.ravel())._replace(shape=shape)  # A narrow image would have many runs.
    require_whole(name, runs.values)
    return runs


def one_or_several(labels: Labels | Sequence[Labels]) -> list[Labels]:
    """A list of arrays is several labellings. Nested lists of numbers are one."""
    if isinstance(labels, list | tuple) and all(
        isinstance(item, Segmentation) or getattr(item, "ndim", 0) > 0 for item in labels
    ):
        return list(labels)
    return [labels]  # type: ignore[list-item]


def as_people(
    truth: Labels | Sequence[Labels], shape: tuple[int, ...], ignore: int | None
) -> list[Runs]:
    """The labelling of each person who labelled anything."""
    people = [as_labelling("truth", labels) for labels in one_or_several(truth)]
    if not people:
        raise ValueError("truth is an empty list")
    for person in people:
        if [n for n in person.shape if n > 1] != [n for n in shape if n > 1]:
            raise ValueError(f"labels has shape {shape}, but truth has shape {person.shape}")
    people = [person._replace(shape=shape) for person in people]  # Axes of length 1 don't count.
    people = [one for one in people if len(one.values) > 1 or one.segment_of(ignore) < 0]
    if not people:
        raise ValueError(f"truth has nothing to score against: every pixel is {ignore}, ignored")
    return people


def with_mask_split(labelling: Runs, background: int | None, ignore: int | None) -> Runs:
    """One label on a background is a mask of many objects, so give each its own."""
    values = labelling.values
    if background is None or len(values) > 3:
        return labelling
    is_object = (values != background) & (values != ignore)
    if np.count_nonzero(is_object) != 1:
        return labelling
    segments = labelling.painted()
    kinds = np.where(values == background, 0, np.where(is_object, 1, -1)).astype(np.int32)
    pieces = separate_objects(kinds[segments])
    split = as_labelling("labels", np.where(pieces > 0, len(values) + pieces, segments))
    # The objects keep their one value, which only has to differ from those two.
    earlier = np.where(split.values < len(values), split.values, is_object.argmax())
    return split._replace(values=values[earlier])
