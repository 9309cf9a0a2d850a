"""`learn`: from labelled images to a model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from typicalcut._numba.blas import one_blas_thread
from typicalcut._numba.threads import resolve_workers
from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import relative_spacing, whole_number
from typicalcut.core.image import Channels
from typicalcut.core.wording import Report
from typicalcut.metrics.scoring import compare
from typicalcut.models.blocks import InMemory, Options
from typicalcut.models.files.encoder import feature_source
from typicalcut.models.files.stages import MAX_CHANNELS
from typicalcut.models.model import Model
from typicalcut.training.background import separated, with_single_objects, zero_surrounds_objects
from typicalcut.training.examples import (
    UNLABELLED,
    Example,
    Images,
    common_spacing,
    examples_of,
    paired,
)
from typicalcut.training.fine_tuning import OBJECT_STEPS, fine_tune
from typicalcut.training.photos import PHOTO_STEPS, learn_photos
from typicalcut.training.single_level import Basis, learn_single_level

Progress = bool | Report

_EXPLAINED = 0.97
_ZERO_AS_BACKGROUND = (
    "label 0 surrounds the others, so it is learned as the background; give background=0 to "
    'confirm that, or ignore=0 if it means "not labelled"'
)
_ZERO_AS_SEGMENT = (
    "colour alone explains these labels, so the model finds every region, and the one around the "
    "objects gets a label too; give background=0 if that one should come out as 0"
)


class LearnOptions(NamedTuple):
    basis: Basis | None = None
    background: bool | None = None  # whether label 0 is one; None leaves it to the labels
    photos: bool = False
    steps: int | None = None
    spacing: Sequence[float] | None = None
    features: str | None = None
    labelled: str | None = None


def learn(
    images: Images,
    labels: Images,
    *,
    labelled: Literal["all", "some", "strokes"] | None = None,
    basis: Basis | None = None,
    background: int | Literal["auto"] | None = "auto",
    ignore: int | None = None,
    photos: bool = False,
    features: str | os.PathLike[str] | None = None,
    steps: int | None = None,
    axes: str | None = None,
    channels: Channels | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = False,
    workers: int | None = None,
) -> Model:
    """Learn to segment images as these were labelled.

    Parameters
    ----------
    images : Image, path, array or xarray, or a list of those
        One picture or volume, or several of any sizes with the same channels. Grey images may
        join colour ones. Each frame along T is an example.
    labels : array or path, or list
        Whole numbers, of the image's shape without channels; for a list of images, a list.
        In place of any one array, a list of several people's.
    labelled : {"all", "some", "strokes"}, optional
        "some": only some objects are outlined, and 0 is not labelled. "strokes": the labels are
        dabs inside objects, in one colour or several, and on the background; 0 is not marked.
        By default all objects are labelled, which is checked unless you say "all".
    basis : name, function, or list of those, optional
        Learn the paper's single-level model, rather than one that merges superpixels.
        The affinity is a weighted sum of these and a constant. The names are "color",
        "chromaticity", "log-brightness", "shading", "context", "channels", "saturated".
        A function takes an image with white at 1 and its channels last. It returns a value or
        a vector per pixel, whose differences are used, or a value per edge, as a grid `Graph`
        or the list that `Graph.from_grid` takes.
    background : int, None or "auto"
        The label that means "no object". It is learned, and comes out as 0. "auto" takes label 0
        if it surrounds the others, and None says that objects fill the images.
    ignore : int, optional
        The label that means "not labelled".
    photos : bool
        The images are photographs: objects keep their share of the frame at any resolution,
        and colour may be missing. This takes minutes, and many labelled images.
    features : name or folder, optional
        With `photos`, also use the features of this pretrained DINOv2 network, such as
        "facebook/dinov2-small" on the model hub. It needs the `torch` extra.
    steps : int, optional
        How long the network trains. The default is 400; 1,200 for volumes, and 6,000 for photos.
    axes, channels, channel_axis
        As for `segment`, which then needs the same `channels`.
    spacing : sequence of float, optional
        The size of a pixel along each axis of space. By default the first that an image states.
    progress : bool or function
        True shows each step on stderr. A function is called with a line of text at each step.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.

    Returns
    -------
    Model
        For `segment(image, model=...)`, with `save`. With none of `background`, `photos` and
        `steps`, it is single-level if "color" alone explains the labels of 2D images.
    """
    if not (isinstance(progress, bool) or callable(progress)):
        raise TypeError(f"progress must be True, False or a function, not {progress!r}")
    source = None if features is None else feature_source(features)
    label, stated = _background_choice(background)
    if labelled not in (None, "all", "some", "strokes"):
        raise ValueError(f"labelled must be 'all', 'some' or 'strokes', not {labelled!r}")
    if labelled in ("some", "strokes"):
        if basis is not None or photos or ignore not in (None, 0):
            raise ValueError(f"with labelled={labelled!r}, leave out basis, photos and ignore")
        # Label 0 is not labelled, so no label is the background unless another is named.
        ignore, label, stated = 0, label or None, stated is not False
    given = paired(images, labels, axes, channel_axis, spacing)
    examples = examples_of(given, channels, ignore, label)
    options = LearnOptions(basis, stated, photos, steps, common_spacing(given), source, labelled)
    del given  # The examples are copies, and learning needs the memory.
    return learn_from(examples, options, progress, resolve_workers(workers))


def _background_choice(background: int | Literal["auto"] | None) -> tuple[int | None, bool | None]:
    """The label if one was given, and `LearnOptions.background`."""
    if isinstance(background, str) and background == "auto":
        return None, None
    return background, background is not None


def learn_from(
    examples: Sequence[Example], options: LearnOptions, progress: Progress, workers: int
) -> Model:
    basis, background, photos, steps, spacing, features, labelled = options
    if steps is not None:
        steps = whole_number("steps", steps, minimum=1)
    if basis is not None and (background or photos or steps):
        raise ValueError(
            "basis gives a single-level model, which has no background, photos or steps"
        )
    if photos and background:
        raise ValueError("a model for photos has no background; leave out one of the two")
    if features is not None and not photos:
        raise ValueError("pretrained features are for photos; ask for both")
    picture = examples[0].picture
    if basis is None and picture.pixels.shape[-1] > MAX_CHANNELS:
        raise ValueError(
            f"the images have {picture.pixels.shape[-1]} channels, and the limit is {MAX_CHANNELS}"
        )
    is_partial = labelled in ("some", "strokes")
    _require_labels(examples, bool(background), is_partial)

    with _reporting(progress) as report, one_blas_thread():
        if basis is not None:
            return learn_single_level(examples, basis, spacing, workers, report)
        sizes = relative_spacing(spacing, len(picture.shape))
        if photos:
            return learn_photos(examples, sizes, steps or PHOTO_STEPS, workers, report, features)
        if is_partial:
            if labelled == "some":
                examples = with_single_objects(examples, separated(examples))
            steps = steps or OBJECT_STEPS[len(sizes)]
            return fine_tune(examples, sizes, bool(background), labelled, steps, workers, report)
        split = [] if background is False else separated(examples)
        guessed = background is None and zero_surrounds_objects(examples, split)
        if background or guessed:
            examples = with_single_objects(examples, split)
        del split
        simple = None if background or steps else _simple_model(examples, spacing, workers, report)
        if simple and (not guessed or _finds_each_object(simple, examples, workers)):
            if guessed:
                warnings.warn(_ZERO_AS_SEGMENT, stacklevel=3)
            return simple
        if guessed:
            warnings.warn(_ZERO_AS_BACKGROUND, stacklevel=3)
        steps = steps or OBJECT_STEPS[len(sizes)]
        return fine_tune(examples, sizes, background or guessed, labelled, steps, workers, report)


def _require_labels(examples: Sequence[Example], background: bool, is_partial: bool) -> None:
    labellings = [labels for example in examples for labels in example.labellings]
    highest = max(labels.max() for labels in labellings)
    if highest == UNLABELLED:
        raise ValueError("there is nothing to learn from: every pixel is ignored or masked")
    if background and highest == 0:
        raise ValueError("the labels have no objects: every labelled pixel is background")
    if background and not is_partial and not any((labels == 0).any() for labels in labellings):
        raise ValueError(
            "no pixel has the label given as background; "
            'give the one that means "no object", or none if objects fill the images'
        )


def _simple_model(
    examples: Sequence[Example], spacing: Sequence[float] | None, workers: int, report: Report
) -> Model | None:
    """The single-level model, if its few weights explain the labels. They then carry further."""
    if len(examples[0].picture.shape) == 3:
        return None
    for tried in [examples[:1], examples][: len(examples)]:
        try:
            model = learn_single_level(tried, "color", spacing, workers, report)
        except ValueError:  # The other learner may manage, or else will name the cause.
            return None
        if model.training_covering < _EXPLAINED:
            return None
    return model


def _finds_each_object(model: Model, examples: Sequence[Example], workers: int) -> bool:
    """Covering alone cannot tell, since a wide background outweighs the objects."""
    request = Options(workers=workers)
    results = (model._segment(InMemory(example.picture), request) for example in examples)
    return all(
        compare(result.labels, example.labellings, ignore=UNLABELLED).instance_f1 >= _EXPLAINED
        for result, example in zip(results, examples, strict=True)
    )


@contextmanager
def _reporting(progress: Progress) -> Iterator[Report]:
    if progress is not True:
        yield progress or (lambda line: None)
        return
    from tqdm import tqdm

    with tqdm(bar_format="{elapsed} {desc}", leave=False) as status:
        yield status.set_description_str
