"""Turn images and labels, as users hold them, into checked training examples."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import (
    blaming,
    label_options,
    real_array,
    require_whole,
)
from typicalcut.core.image import Image
from typicalcut.core.pixels import ChannelAxis, as_picture
from typicalcut.models.model import describe_layout

UNLABELLED = -1

Images = ArrayLike | Sequence[ArrayLike]


class Example(NamedTuple):
    """A picture and one labelling of it per person.

    A labelling is int32, and UNLABELLED where it is ignored or masked. The background, or else
    label 0, is 0, and the other labels are numbered from 1.
    """

    picture: Image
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

    def make(at: int, channels: int | None) -> Example:
        with blaming(f"image {at}"):
            return as_example(
                images[at], labels[at], ignore, channel_axis, channels, background=background
            )

    return alike_examples([f"image {at}" for at in range(len(images))], make)


def alike_examples(
    names: Sequence[str], make: Callable[[int, int | None], Example]
) -> list[Example]:
    """`make(at, channels)` for each name. They must have one layout."""
    examples = [make(at, None) for at in range(len(names))]
    channels = max(example.picture.pixels.shape[-1] for example in examples)
    for at, name in enumerate(names):
        if examples[at].picture.pixels.shape[-1] < channels:  # It may have passed for alpha.
            examples[at] = make(at, channels)
        layout, first = _layout(examples[at].picture), _layout(examples[0].picture)
        if layout != first:
            raise ValueError(f"{name}: it is {layout}, but the first image is {first}")
    return examples


def as_example(
    image: Any,
    labels: Images,
    ignore: int | None,
    channel_axis: ChannelAxis,
    channels: int | None = None,
    *,
    background: int | None = None,
) -> Example:
    """One image with a labelling or a list of them."""
    picture = as_picture(image, None, channel_axis, channels)
    people = labels if isinstance(labels, list | tuple) else [labels]
    if not people:
        raise ValueError("its list of labellings is empty")
    return Example(
        picture, [_as_labelling(person, picture, ignore, background or 0) for person in people]
    )


def _layout(picture: Image) -> str:
    return describe_layout(len(picture.shape), picture.pixels.shape[-1])


def _as_labelling(labels: Any, picture: Image, ignore: int | None, zero: int) -> np.ndarray:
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
