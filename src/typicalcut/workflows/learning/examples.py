"""Turn images and labels, as users hold them, into checked training examples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.foundations.checks import (
    blaming,
    label_options,
    real_array,
    require_whole,
)
from typicalcut.foundations.pixels import ChannelAxis, Picture, as_picture
from typicalcut.workflows.models.model import describe_layout

UNLABELLED = -1

Images = ArrayLike | Sequence[ArrayLike]


class Example(NamedTuple):
    """A picture and one labelling of it per person.

    A labelling is int32, and UNLABELLED where it is ignored or masked. The background, or else
    label 0, is 0, and the other labels are numbered from 1.
    """

    picture: Picture
    labellings: list[np.ndarray]


def as_examples(
    images: Images,
    labels: Images,
    ignore: int | None,
    channel_axis: ChannelAxis,
    background: int | None = None,
) -> list[Example]:
    """A list or tuple of images holds several, and anything else is one image."""
    label_options(background, ignore)
    if not isinstance(images, list | tuple):
        return [as_example(images, labels, ignore, channel_axis, background=background)]
    if not images:
        raise ValueError("images is empty: give at least one")
    if not isinstance(labels, list | tuple):
        raise TypeError("images is a list, so labels must be a list with an entry per image")
    if len(labels) != len(images):
        raise ValueError(
            f"images has {len(images)} entries but labels has {len(labels)}; "
            "several people's labels for one image go in a list of their own"
        )
    examples: list[Example] = []
    for at, (image, entry) in enumerate(zip(images, labels, strict=True)):
        with blaming(f"image {at}"):
            examples.append(
                as_example(image, entry, ignore, channel_axis, *examples[:1], background=background)
            )
    return examples


def as_example(
    image: Any,
    labels: Images,
    ignore: int | None,
    channel_axis: ChannelAxis,
    first: Example | None = None,
    *,
    background: int | None = None,
) -> Example:
    """One image with a labelling or a list of them. Its layout must be that of `first`."""
    picture = as_picture(image, None, channel_axis)
    if first is not None and _layout(picture) != _layout(first.picture):
        raise ValueError(
            f"it is {_layout(picture)}, but the first image is {_layout(first.picture)}"
        )
    people = labels if isinstance(labels, list | tuple) else [labels]
    if not people:
        raise ValueError("its list of labellings is empty")
    return Example(
        picture, [_as_labelling(person, picture, ignore, background or 0) for person in people]
    )


def _layout(picture: Picture) -> str:
    return describe_layout(len(picture.shape), picture.pixels.shape[-1])


def _as_labelling(labels: Any, picture: Picture, ignore: int | None, zero: int) -> np.ndarray:
    values = real_array("labels", labels, may_be_masked=True)
    if values.shape != picture.shape:
        raise ValueError(
            f"the labels have shape {values.shape}, but the image has shape {picture.shape} "
            "besides its channels"
        )
    labelled = ~np.ma.getmaskarray(labels)
    if picture.mask is not None:
        labelled &= picture.mask
    if ignore is not None:
        labelled &= (values.astype(np.uint8) if values.dtype == bool else values) != ignore
    distinct, numbers = np.unique(values[labelled], return_inverse=True)
    require_whole("labels", distinct)
    labelling = np.full(values.shape, UNLABELLED, np.int32)
    labelling[labelled] = (np.cumsum(distinct != zero) * (distinct != zero))[numbers]
    return labelling
