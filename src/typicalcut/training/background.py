"""Objects on a background: telling whether labels have one, and one object from the next."""

from collections.abc import Sequence

import numpy as np

from typicalcut.core.edges import axis_offsets, ends
from typicalcut.core.labels import separate_objects
from typicalcut.training.examples import Example

_IN_ONE_PIECE = 0.8  # Where labels name single objects, more of their pixels are than this.
_SURROUNDED = 0.6  # of the objects' outlines

Split = list[list[np.ndarray]]


def separated(examples: Sequence[Example]) -> Split:
    """Each labelling of each example, with a label for every connected piece."""
    return [[separate_objects(labels) for labels in example.labellings] for example in examples]


def with_single_objects(examples: Sequence[Example], split: Split) -> Sequence[Example]:
    """Where a label marks many objects, as in a black and white mask, give each its own."""
    largest = total = 0
    for example, labellings in zip(examples, split, strict=True):
        for labels, pieces in zip(example.labellings, labellings, strict=True):
            owners, found = labels[labels > 0], pieces[labels > 0]
            sizes = np.zeros(owners.max(initial=0) + 1, np.int64)
            np.maximum.at(sizes, owners, np.bincount(found)[found])
            largest, total = largest + sizes.sum(), total + owners.size
    is_mask = all(labels.max() <= 1 for example in examples for labels in example.labellings)
    if largest >= _IN_ONE_PIECE * total and not is_mask:
        return examples
    return [old._replace(labellings=new) for old, new in zip(examples, split, strict=True)]


def zero_surrounds_objects(examples: Sequence[Example], split: Split) -> bool:
    """Whether it does in most of the labellings that have several objects."""
    votes = []
    for example, (objects, *_) in zip(examples[:20], split, strict=False):
        labels = example.labellings[0]
        if (count := objects.max()) >= 3:
            # In a mask either side surrounds the other, but the background has fewer pieces.
            is_inverted = labels.max() == 1 and separate_objects(1 * (labels == 0)).max() > count
            votes.append(not is_inverted and _share_beside_zero(objects) > _SURROUNDED)
    return 2 * sum(votes) > len(votes)


def _share_beside_zero(labels: np.ndarray) -> float:
    beside_zero = beside_objects = 0
    for offset in axis_offsets(labels.ndim):
        a, b = (labels[side] for side in ends(labels.shape, offset))
        lower = np.minimum(a, b)[a != b]
        beside_zero += int((lower == 0).sum())
        beside_objects += 2 * int((lower > 0).sum())
    return beside_zero / max(beside_zero + beside_objects, 1)
