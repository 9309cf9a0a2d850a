"""Teach the built-in `objects` model the user's own objects, by fine-tuning its U-Net.

Two copies learn from a half of the labels each, and are scored on the other. Their weights are
then averaged, and the average learns from everything. Their errors teach the edge classifier a
correction. The result must beat the built-in model, and the image itself taken as a boundary map.

References
----------
Wortsman and others, "Model soups", ICML 2022.
Wortsman and others, "Robust fine-tuning of zero-shot models", CVPR 2022.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.superpixels import Foreground
from typicalcut.core.image import Image
from typicalcut.core.wording import Report
from typicalcut.models.files.layers import as_stored
from typicalcut.models.loading import load_model
from typicalcut.models.model import Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.optimizer import mean_layers
from typicalcut.nn.pyramid import Pyramid, with_channels
from typicalcut.nn.training import Patch, Trainer
from typicalcut.nn.unet import UNet
from typicalcut.preprocessing.sampling import Sample
from typicalcut.training.boundary_maps import learn_boundary_map
from typicalcut.training.correction import corrected
from typicalcut.training.examples import Example, require_boundary, without_gaps
from typicalcut.training.partial_labels import completed, heeding, require_complete
from typicalcut.training.patches import Source, Variation, random_patch, sources_of
from typicalcut.training.validation import (
    Trial,
    Validation,
    View,
    calibrated,
    halves,
    validate,
)

OBJECT_STEPS = {2: 400, 3: 1200}  # by number of axes
_RATE = 0.002
_MOST_WEIGHTS = 100_000  # The coarsest layers have more. Leaving them saves a third of the time.
_EMPTY_SHARE = 0.03
_SMALLEST_DIAMETER = 14.0  # Smaller objects are magnified to this, by up to two.
_LINE, _MEMBRANE = 2, 6  # half the width of unlabelled gaps that are taken for boundaries
_TRUST = 3, 2  # From a few labels, the tuned weights and the built-in ones are mixed as these.
_MORE_DISAGREEMENT = 0.03  # The mixture may overrule this much more of the labels.
_STILL_TO_GAIN = 0.03  # in merit, from twice the labels and twice the steps


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during learning, with what had been learned by then."""

    model: StagedModel


class Lesson(NamedTuple):
    """A normalized image and its labels, in which 0 is the background and -1 is unknown."""

    picture: Image
    labels: np.ndarray
    are_whole: bool = True  # whether each label covers its object, as a stroke does not


def fine_tune(
    examples: Sequence[Example],
    spacing: tuple[float, ...],
    background: bool,
    labelled: str | None,
    steps: int,
    workers: int,
    report: Report,
) -> StagedModel:
    base = load_model("objects")
    assert isinstance(base, StagedModel)
    is_partial = labelled in ("some", "strokes")
    given = [
        # From here on, 0 is only ever a background.
        Lesson(
            replace(example.picture, spacing=spacing),
            labels if background or is_partial else labels + (labels >= 0),
        )
        for example in examples
        for labels in example.labellings
        if labels.max() >= 0
    ]
    lessons = [lesson._replace(picture=_normalized(base, lesson.picture)) for lesson in given]
    if not is_partial:
        require_boundary(_filled(lesson, background).labels for lesson in lessons)
    tuner = _Tuner(_adapted(base, lessons, background, labelled), workers, report)
    try:
        if is_partial:
            return _from_partial_labels(tuner, lessons, labelled == "strokes", steps)
        pictures = [lesson.picture for lesson in given]
        return _from_whole_labels(tuner, lessons, pictures, steps, background and labelled is None)
    except KeyboardInterrupt as interruption:
        if not (tuner.best or tuner.trainers):
            raise
        stopped = Interrupted(*interruption.args)
        stopped.model = tuner.best or tuner.average()
        raise stopped from None


def _from_whole_labels(
    tuner: "_Tuner", lessons: list[Lesson], originals: list[Image], steps: int, check: bool
) -> StagedModel:
    start, workers = tuner.start, tuner.workers
    background = start.oversegmentation.foreground is not None
    filled = run_all(lambda lesson: _filled(lesson, background), lessons, workers)
    if not (parts := halves([lesson.labels for lesson in lessons])):
        return tuner.train(start, [filled], steps, "learning")[0]

    tuner.report("trying the built-in model")
    unseen = [[(lessons[at].picture, labels) for at, labels in part] for part in parts[::-1]]
    trials = Trial.all([start] * 2, View.all([start] * 2, unseen, workers), workers)
    if check:
        require_complete(trials)
    untaught, as_map = validate(start, trials), None
    del trials
    tuner.best = calibrated(start, untaught)
    if not background and start.layout.channels == 1:
        tuner.report("trying the images as boundary maps")
        if as_map := learn_boundary_map(originals, parts, _leeway(untaught), workers):
            tuner.best = calibrated(*as_map)

    sets = [
        [
            filled[at] if half is lessons[at].labels else _filled(lessons[at], background, half)
            for at, half in part
        ]
        for part in parts
    ]
    folds = tuner.train(start, sets, -(-steps // 2), "cross-validating")
    tuner.report("correcting the edge classifier")
    model, taught = corrected(tuner.average(), View.all(folds, unseen, workers), workers)
    if as_map and as_map[1].least_vi <= _leeway(taught):
        return tuner.best
    if taught.merit + _STILL_TO_GAIN < untaught.merit:  # The labels are too few or too unlike.
        return tuner.best
    tuner.best = calibrated(model, taught)
    (final,) = tuner.train(model, [filled], steps // 2, "learning")
    return replace(tuner.best, predictor=final.predictor)


def _leeway(rival: Validation) -> float:
    """The VI up to which a model with no network is preferred, being several times as fast."""
    return 1.1 * rival.least_vi + 0.02


def _filled(lesson: Lesson, background: bool, labels: np.ndarray | None = None) -> Lesson:
    labels = lesson.labels if labels is None else labels
    reach = _MEMBRANE if labels.ndim == 2 and not background else _LINE
    return Lesson(lesson.picture, without_gaps(labels, reach))


def _from_partial_labels(
    tuner: "_Tuner", lessons: list[Lesson], are_strokes: bool, steps: int
) -> StagedModel:
    """Self-training: the model's own sure answers stand in for the labels that are missing."""
    model = tuner.start
    has_background = model.oversegmentation.foreground is not None
    for done in range(2):
        tuner.report("filling in the labels")
        filled = [
            Lesson(picture, labels)
            for picture, given, _ in lessons
            for labels in completed(model, picture, given, are_strokes, tuner.workers)
        ]
        if not has_background:
            filled = [_filled(lesson, False) for lesson in filled]
        strokes = [lesson._replace(are_whole=False) for lesson in lessons if are_strokes]
        title = f"learning, round {done + 1} of 2"
        (model,) = tuner.train(model, [filled + strokes], -(-steps // 3), title)
    marked = [lesson[:2] for lesson in lessons]
    tuned, overruled = heeding(model, marked, tuner.workers)
    # The mixture does better on other images, but must not undo what the labels ask for.
    mixed, more = heeding(tuner.with_start(), marked, tuner.workers)
    return mixed if more <= overruled + _MORE_DISAGREEMENT else tuned


class _Tuner:
    """Trains one model on each set of lessons, side by side."""

    def __init__(self, start: StagedModel, workers: int, report: Report) -> None:
        self.start, self.workers, self.report = start, workers, report
        self.trainers: list[Trainer] = []
        self.best: StagedModel | None = None  # of those validated so far

    def train(
        self, model: StagedModel, sets: list[list[Lesson]], steps: int, title: str
    ) -> list[StagedModel]:
        assert isinstance(model.predictor, Pyramid)
        network = _widened(model.predictor.network, self.start.layout.channels or 3)
        draws = run_all(lambda lessons: self._sampler(lessons, network), sets, self.workers)
        self.trainers = [
            Trainer(network, steps, decay=0, rate=_RATE, most_weights=_MOST_WEIGHTS) for _ in sets
        ]
        jobs, threads = list(zip(self.trainers, draws, strict=True)), -(-self.workers // len(sets))
        for step in range(steps):
            run_all(lambda job: job[0].step(job[1], threads), jobs, self.workers)
            self.report(f"{title}: step {step + 1:,} of {steps:,}")
        return [self._with(trainer.network) for trainer in self.trainers]

    def average(self) -> StagedModel:
        return self._mean([trainer.network for trainer in self.trainers])

    def with_start(self) -> StagedModel:
        assert isinstance(self.start.predictor, Pyramid)
        first = _widened(self.start.predictor.network, self.start.layout.channels or 3)
        return self._mean([self.trainers[0].network] * _TRUST[0] + [first] * _TRUST[1])

    def _mean(self, networks: list[UNet]) -> StagedModel:
        return self._with(networks[0]._replace(layers=mean_layers([n.layers for n in networks])))

    def _with(self, network: UNet) -> StagedModel:
        assert isinstance(self.start.predictor, Pyramid)
        stored = network._replace(layers=as_stored(network.layers))
        return replace(self.start, predictor=replace(self.start.predictor, network=stored))

    def _sampler(
        self, lessons: list[Lesson], network: UNet
    ) -> Callable[[np.random.Generator], Patch]:
        assert isinstance(self.start.predictor, Pyramid)
        channels, zoom = network.architecture.channels, self.start.predictor.zoom
        sources = [
            source if are_whole else source.without_widths()
            for picture, labels, are_whole in lessons
            for source in sources_of(
                with_channels(picture.pixels, channels), labels, picture.spacing or (), zoom
            )
        ]
        # Larger pictures are drawn from more often, but a few cannot crowd out the rest.
        shares = np.sqrt([np.count_nonzero(source.labels[0] >= 0) + 1 for source in sources])
        vary = Variation(channels, recolours=False, wide=0.1)
        has_background = self.start.oversegmentation.foreground is not None

        def draw(rng: np.random.Generator) -> Patch:
            if has_background and rng.random() < _EMPTY_SHARE:
                return random_patch(_empty_field(rng), vary, rng)
            source = sources[rng.choice(len(sources), p=shares / shares.sum())]
            return random_patch(source, vary, rng, tries=64)

        return draw


def _empty_field(rng: np.random.Generator) -> Source:
    """Smoothed noise, which the labelled images never show at full contrast."""
    noise = ndimage.gaussian_filter(
        rng.standard_normal((96, 96), np.float32), 6 * rng.random() ** 2
    )
    return Source.of((noise / (1.64 * noise.std()))[..., None], np.zeros(noise.shape, np.int32))


def _normalized(model: StagedModel, picture: Image) -> Image:
    return model.normalizer.measure(Sample.of(picture))(picture)


def _adapted(
    base: StagedModel, lessons: list[Lesson], background: bool, labelled: str | None
) -> StagedModel:
    """The built-in model, set up for these images and for objects of their sizes."""
    picture, foreground = lessons[0].picture, base.oversegmentation.foreground
    assert foreground and base.scorer and isinstance(base.predictor, Pyramid)
    zoom = 1.0
    if labelled != "strokes":
        sizes = np.concatenate([np.bincount(labels[labels > 0]) for _, labels, _ in lessons])
        small, ordinary = np.quantile(sizes[sizes > 0], [0.05, 0.5])
        if labelled != "some":  # Few labelled objects are smaller, and none of ordinary size.
            foreground = Foreground(math.ceil(min(small, ordinary / 8)), foreground.sureness)
        if len(picture.shape) == 2:
            diameter = 2 * math.sqrt(ordinary * math.prod(picture.spacing or ()) / math.pi)
            zoom = round(min(max(_SMALLEST_DIAMETER / diameter, 1), 2), 1)
    return replace(
        base,
        _name="taught",
        layout=Layout(len(picture.shape), picture.pixels.shape[-1]),
        # Only a taught network is good enough to gain from seeing every section.
        predictor=replace(base.predictor, zoom=zoom, spacing=picture.spacing, slab=1),
        oversegmentation=base.oversegmentation._replace(
            foreground=foreground if background else None
        ),
        scorer=base.scorer if background else replace(base.scorer, least=0.0),
    )


def _widened(network: UNet, channels: int) -> UNet:
    """With an input for every channel. Each starts with its share of one that the network has."""
    known, (first, *rest) = network.architecture.channels, network.layers
    if channels <= known:
        return network
    inputs = np.arange(channels) % known
    by_channel = first.weights.reshape(*first.weights.shape[:3], -1, known, len(first.bias))
    shared = by_channel[..., inputs, :] / np.sqrt(np.bincount(inputs))[inputs, None]
    weights = shared.reshape(*first.weights.shape[:3], -1, len(first.bias)).astype(np.float32)
    design = network.architecture._replace(channels=channels)
    return UNet(design, [first._replace(weights=weights), *rest])
