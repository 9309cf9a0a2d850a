"""Turn images and labels, as users hold them, into checked training examples."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import blaming, label_options, real_array, require_whole
from typicalcut.core.image import Channels, Image, chosen_pixels, frames_of, per_frame, to_image
from typicalcut.core.pixels import as_picture
from typicalcut.core.wording import counted
from typicalcut.io.images import as_image
from typicalcut.io.labels import read_labellings
from typicalcut.models.model import Layout

UNLABELLED = -1
_SPACING_TOLERANCE = 1.1

One = Image | str | os.PathLike[str] | ArrayLike
Images = One | Sequence[One]


class Example(NamedTuple):
    """A picture and one labelling of it per person.

    A labelling is int32, and UNLABELLED where it is ignored or masked. The background, or else
    label 0, is 0, and the other labels are numbered from 1.
    """

    picture: Image
    labellings: list[np.ndarray]


class Labelled(NamedTuple):
    """An image and its labellings as they were given, in the image's order of axes."""

    name: str | None  # for messages, where there are several or it has a file
    image: Image
    people: list[np.ndarray]


def as_examples(
    images: Images,
    labels: Images,
    ignore: int | None,
    channel_axis: ChannelAxis,
    background: int | None = None,
) -> list[Example]:
    return examples_of(paired(images, labels, None, channel_axis), None, ignore, background)


def paired(
    images: Any,
    labels: Any,
    axes: str | None,
    channel_axis: ChannelAxis,
    spacing: Sequence[float] | None = None,
) -> list[Labelled]:
    """A list or tuple of images holds several, and anything else is one image."""
    several = isinstance(images, list | tuple)
    if not several:
        images, labels = [images], [labels]
    elif not images:
        raise ValueError("images is empty: give at least one")
    elif not isinstance(labels, list | tuple):
        raise TypeError("images is a list, so labels must be a list with an entry per image")
    elif len(labels) != len(images):
        raise ValueError(
            f"images has {len(images)} entries but labels has {len(labels)}; "
            "several people's labels for one image go in a list of their own"
        )
    found = []
    for at, (given, drawn) in enumerate(zip(images, labels, strict=True)):
        name = f"image {at}" if several else None
        with _blaming(None if isinstance(given, str | os.PathLike) else name):
            image = as_image(given, axes, channel_axis, spacing, tiled=False)
        name = name if image.path is None else str(image.path)
        with _blaming(name):
            found.append(Labelled(name, image, _people(drawn, image)))
    return found


def examples_of(
    given: Sequence[Labelled], channels: Channels | None, ignore: int | None, background: int | None
) -> list[Example]:
    """One for each frame. They must have one layout, though grey images may join colour ones."""
    label_options(background, ignore)
    frames = [
        Labelled(name, frame, people)
        for name, image, everyone in given
        for frame, *people in zip(
            frames_of(image), *(per_frame(image, person) for person in everyone), strict=True
        )
    ]

    def make(frame: Labelled, wanted: int | None) -> Example:
        with _blaming(frame.name):
            picture = as_picture(chosen_pixels(frame.image, channels), frame.image.mask, -1, wanted)
            zero = background or 0
            return Example(picture, [_as_labelling(p, picture, ignore, zero) for p in frame.people])

    examples = [make(frame, None) for frame in frames]
    most = max(example.picture.pixels.shape[-1] for example in examples)
    for at, frame in enumerate(frames):
        # It is grey, or its last channel has passed for alpha.
        if examples[at].picture.pixels.shape[-1] < most:
            examples[at] = make(frame, most)
        layout, first = _layout(examples[at].picture), _layout(examples[0].picture)
        if layout != first:
            raise ValueError(f"{frame.name}: it is {layout}, but the first image is {first}")
    return examples


def common_spacing(given: Sequence[Labelled]) -> tuple[float, ...] | None:
    """The first spacing that an image states. The others must have nearly its proportions."""
    stated = [(name, image.spacing) for name, image, _ in given if image.spacing]
    if not stated:
        return None
    first, common = stated[0]
    for name, sizes in stated:
        ratios = [size / other for size, other in zip(sizes, common, strict=True)]
        if max(ratios) > _SPACING_TOLERANCE * min(ratios):
            raise ValueError(
                f"{name} has spacing {_listed(sizes)}, but {first} has {_listed(common)}; "
                "a model needs one ratio, so resample them, learn from each kind separately, "
                "or give the spacing if the files are wrong"
            )
    if min(common) < max(common) and (silent := len(given) - len(stated)):
        logging.getLogger("typicalcut").warning(
            "taking the spacing %s from %s, also for %s without one",
            *(_listed(common), first, counted(silent, "picture")),
        )
    return common


def _listed(sizes: Sequence[float]) -> str:
    return ",".join(f"{size:.4g}" for size in sizes)


def _blaming(name: str | None) -> AbstractContextManager[None]:
    return nullcontext() if name is None else blaming(name)


def _people(labels: Any, image: Image) -> list[np.ndarray]:
    """A labelling, a file of them, or a list of those."""
    people: list[Any] = []
    for person in labels if isinstance(labels, list | tuple) else [labels]:
        is_file = isinstance(person, str | os.PathLike)
        people += read_labellings(person, image=image) if is_file else [person]
    if not people:
        raise ValueError("its list of labellings is empty")
    for at, person in enumerate(people):
        shape = real_array("labels", person, may_be_masked=True).shape
        try:
            people[at] = to_image(image, "labels", person)
        except ValueError:
            raise ValueError(
                f"the labels have shape {shape}, but the image has shape "
                f"{(image._layout or image).shape} besides its channels"
            ) from None
    return people


def _layout(picture: Image) -> str:
    return str(Layout(len(picture.shape), picture.pixels.shape[-1]))


def _as_labelling(labels: Any, picture: Image, ignore: int | None, zero: int) -> np.ndarray:
    values = np.asarray(labels)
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


def without_gaps(labels: np.ndarray, reach: int) -> np.ndarray:
    """Unlabelled lines up to twice `reach` thick are shared between their sides."""
    unlabelled = labels == UNLABELLED
    if not unlabelled.any():
        return labels
    distances, nearest = ndimage.distance_transform_edt(unlabelled, return_indices=True)
    open_ground = ndimage.binary_dilation(distances > reach, iterations=2 * reach) & unlabelled
    return np.where(open_ground, labels, labels[tuple(nearest)])


def require_boundary(labellings: Iterable[np.ndarray]) -> None:
    lines = (labels.swapaxes(0, axis) for labels in labellings for axis in range(labels.ndim))
    if not any(((a[1:] != a[:-1]) & ((a[1:] | a[:-1]) >= 0)).any() for a in lines):
        raise ValueError(
            "no two labels touch, so there is no boundary to learn from; label both sides of some "
            'boundaries, right up to the line, or for dabs give labelled="strokes"'
        )
