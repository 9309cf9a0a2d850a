"""Learn a level-by-level model of the user's own objects, and cross-validate it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.columns import PLAIN_FEATURES
from typicalcut.agglomeration.merging import KNOTS, Agglomeration, Inference
from typicalcut.agglomeration.superpixels import Foreground, Oversegmentation
from typicalcut.agglomeration.training import Recipe, information_kinship
from typicalcut.core.image import spatial_image
from typicalcut.core.wording import Report
from typicalcut.metrics.scoring import evaluate
from typicalcut.models.blocks import Options
from typicalcut.models.model import MARGINS, Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.augmentation import Scene, Variation, random_patch
from typicalcut.nn.kernels import Triple
from typicalcut.nn.prediction import SinglePass
from typicalcut.preprocessing.normalization import Normalizer, normalized
from typicalcut.training.examples import UNLABELLED, Example
from typicalcut.training.staged import (
    Schedule,
    require_boundary,
    train,
    untrained,
)

OBJECT_STEPS = 700
_FEWEST_USEFUL_STEPS = 120
_DECAY = 0.05
_TISSUE = Variation(turns=True, zoom=1.2, gain=1.5, tint=1.1, gamma=1.4, blur=1.5, noise=12, grey=0)
# A few fields of separate objects show little of how those can look and meet.
_OBJECTS = _TISSUE._replace(zoom=1.7, gain=1.9, stretch=1.25, crowding=0.6, mottle=0.3)
_SIDES = {2: (96, 192), 3: (48, 64)}  # of a patch and a view, in the smallest spacing
_GAP = 2  # unlabelled lines up to twice this thick are taken for boundaries
_LEVELS = np.linspace(0.1, 0.9, 17)


def learn_objects(
    examples: Sequence[Example],
    spacing: tuple[float, ...],
    background: bool,
    steps: int,
    workers: int,
    report: Report,
) -> StagedModel:
    scenes = [_scene(example) for example in examples if _has_labels(example.labellings)]
    require_boundary(scenes)
    start = untrained(scenes, spacing)
    foreground = Foreground(_smallest_object(scenes)) if background else None
    halves = _halves(examples)

    def fold(half: int) -> StagedModel:
        taught = [_scene(example) for example in halves[half]]
        fold_steps = max(steps // 3, min(steps, _FEWEST_USEFUL_STEPS))

        def told(line: str) -> None:
            if half == 0:  # The folds run side by side, and one speaks for both.
                report(f"cross-validating, {line}")

        return _trained(start, foreground, taught, fold_steps, max(1, workers // 2), told)

    if not halves:
        return _trained(start, foreground, scenes, steps, workers, report)
    folds = run_all(fold, range(2), workers)
    level, scores = _validate(folds, halves[::-1], workers)
    assert isinstance(folds[0].predictor, SinglePass)
    model = _trained(folds[0].predictor, foreground, scenes, steps, workers, report)
    # Scale the odds so that the best level becomes one half.
    odds = KNOTS * (1 - level)
    return replace(
        model,
        held_out=scores,
        agglomeration=Agglomeration(Inference(), odds / (odds + (1 - KNOTS) * level)),
    )


def _trained(
    start: SinglePass,
    foreground: Foreground | None,
    scenes: list[Scene],
    steps: int,
    workers: int,
    report: Report,
) -> StagedModel:
    channels, spacing = start.network.architecture[:2]
    patch_side, view_side = _SIDES[len(spacing)]
    # Larger pictures are drawn from more often, but a few cannot crowd out the rest.
    shares = np.sqrt([np.count_nonzero(scene.labels >= 0) / len(scene.labels) for scene in scenes])
    draw = partial(_draw, scenes, shares / shares.sum(), spacing, foreground is not None)

    def view(number: int) -> Scene:
        return draw(view_side, np.random.default_rng(number))

    patch = partial(draw, patch_side)
    schedule = Schedule(
        patch,
        steps,
        _DECAY,
        view,
        max(2, steps // 25),
        Recipe(PLAIN_FEATURES, information_kinship, Inference()),
    )
    ways = [Oversegmentation(foreground, follows) for follows in (False, True)]
    predictor, oversegmentation, classifier = train(start, ways, schedule, workers, report)
    return StagedModel(
        layout=Layout(len(spacing), channels, spacing),
        normalizer=Normalizer("soft-stretch"),
        predictor=predictor,
        oversegmentation=oversegmentation,
        classifier=classifier,
        agglomeration=Agglomeration(Inference()),
        margin=MARGINS[len(spacing)],
    )


def _draw(
    scenes: list[Scene],
    shares: np.ndarray,
    spacing: tuple[float, ...],
    background: bool,
    side: int,
    rng: np.random.Generator,
) -> Scene:
    sides = [max(4, 2 * round(side / size / 2)) for size in spacing]
    shape: Triple = (sides[0] if len(sides) == 3 else 1, sides[-2], sides[-1])
    vary = _TISSUE if not background else _OBJECTS
    scene = scenes[rng.choice(len(scenes), p=shares)]
    for _ in range(10):  # Partial labels leave many patches with nothing to learn.
        pixels, labels, _ = random_patch(scene, shape, spacing, vary, rng)
        if labels.max() >= 0:
            break
    chance = rng.random()
    if not background or chance > 0.2:
        return Scene(pixels, labels)
    # An empty or sparse field is brought to another exposure than a full one.
    if chance < 0.04:
        grain = rng.standard_normal(pixels.shape, np.float32)
        pixels = ndimage.gaussian_filter(grain, [0, *[rng.uniform(0, 1)] * 2, 0])
        labels = np.zeros_like(labels)
    return Scene(
        normalized(spatial_image(pixels), "soft-stretch").pixels.astype(np.float32), labels
    )


def _scene(example: Example) -> Scene:
    pixels = normalized(example.picture, "soft-stretch").pixels
    labels = np.stack([_without_gaps(labelling) for labelling in example.labellings])
    shape = (1, *example.picture.shape)[-3:]
    return Scene(pixels.reshape(*shape, -1), labels.reshape(-1, *shape))


def _without_gaps(labels: np.ndarray) -> np.ndarray:
    """Share thin unlabelled lines between the labels on their sides."""
    unlabelled = labels < 0
    if not unlabelled.any() or unlabelled.all():
        return labels
    distances, nearest = ndimage.distance_transform_edt(unlabelled, return_indices=True)
    open_ground = ndimage.binary_dilation(distances > _GAP, iterations=2 * _GAP) & unlabelled
    return np.where(open_ground, labels, labels[tuple(nearest)])


def _has_labels(labellings: Sequence[np.ndarray]) -> bool:
    return any(labels.max() >= 0 for labels in labellings)


def _smallest_object(scenes: list[Scene]) -> int:
    """The size under which few labelled objects fall, and none of ordinary size."""
    sizes = np.concatenate([np.bincount(x[x > 0]) for scene in scenes for x in scene.labels])
    small, ordinary = np.quantile(sizes[sizes > 0], [0.05, 0.5])
    return math.ceil(min(small, ordinary / 4))


def _halves(examples: Sequence[Example]) -> list[list[Example]]:
    """Two sets to learn from and score on in turn, or none if the labels are too few."""
    examples = [example for example in examples if _has_labels(example.labellings)]
    if len(examples) == 1:
        whole, labellings = examples[0]
        pixels, mask = whole.pixels, whole.mask
        labelled = np.nonzero(np.max(labellings, axis=0) >= 0)
        axis = int(np.argmax([np.ptp(positions) for positions in labelled]))
        middle = int(np.median(labelled[axis]))
        examples = []
        for part in (slice(None, middle), slice(middle, None)):
            at = (slice(None),) * axis + (part,)
            picture = spatial_image(pixels[at].copy(), None if mask is None else mask[at].copy())
            examples.append(Example(picture, [labels[at] for labels in labellings]))
        if not all(half.picture.pixels.size and _has_labels(half.labellings) for half in examples):
            return []
    return [list(examples[0::2]), list(examples[1::2])]


def _validate(
    models: list[StagedModel], unseen: list[list[Example]], workers: int
) -> tuple[float, dict[str, float]]:
    """The level at which the models do best on examples that they did not see, and their scores."""
    trials = [
        (model, example)
        for model, examples in zip(models, unseen, strict=True)
        for example in examples
    ]
    options = Options(workers=max(1, workers // len(trials)))
    results = run_all(lambda trial: trial[0]._segment(trial[1].picture, options), trials, workers)
    background = models[0].oversegmentation.foreground is not None
    by_level = evaluate(
        results,
        [example.labellings for _, example in trials],
        levels=_LEVELS,
        background=0 if background else None,
        ignore=UNLABELLED,
        workers=workers,
    ).by_level
    merits = np.array([scores.instance_f1 if background else -scores.vi for scores in by_level])
    # A few images give a ragged curve, and where it is flat the model's own odds are best.
    merits = ndimage.gaussian_filter1d(merits, 1.5, mode="nearest") - 0.2 * (_LEVELS - 0.5) ** 2
    best = int(merits.argmax())
    # The final model is surer than these, so their level is only followed half way.
    level = (0.5 + float(_LEVELS[best])) / 2
    names = ["instance_f1"] if background else ["covering", "vi"]
    return level, {name: round(getattr(by_level[best], name), 4) for name in names}
