"""Learn a level-by-level model for photographs, whose objects keep their share of the frame."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d
from scipy.optimize import isotonic_regression

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.edge_features import feature_names
from typicalcut.agglomeration.merging import KNOTS, Agglomeration, Inference
from typicalcut.agglomeration.region_graph import Groups
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.agglomeration.training import Recipe, rand_kinship
from typicalcut.core.resampling import resize_nearest
from typicalcut.core.wording import Report
from typicalcut.metrics.boundaries import TOLERANCE_PER_DIAGONAL
from typicalcut.metrics.outlines import outline
from typicalcut.models.blocks import Options
from typicalcut.models.model import MARGINS, Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.augmentation import Scene, Variation, random_patch
from typicalcut.nn.prediction import SinglePass
from typicalcut.preprocessing.filters import filled
from typicalcut.preprocessing.normalization import Normalizer, well_exposed
from typicalcut.preprocessing.pyramid import pyramid
from typicalcut.training.examples import Example
from typicalcut.training.features import with_features
from typicalcut.training.staged import (
    Schedule,
    require_boundary,
    train,
    untrained,
)

PHOTO_AREA = 481 * 321
PHOTO_STEPS = 6000
_DECAY = 0.06
_SQUARE = (1.0, 1.0)
_PATCH = (1, 160, 160)
_PATCHES = Variation(
    turns=True, zoom=1.7, gain=1.3, tint=1.2, gamma=1.5, blur=0, noise=30, grey=0.12
)
# The edge classifier may learn that sky is up, so its views stay upright.
VIEWS = Variation(turns=False, zoom=1.1, gain=1.2, tint=1.05, gamma=1.2, blur=0, noise=20, grey=0.1)


def learn_photos(
    examples: Sequence[Example],
    spacing: tuple[float, ...],
    steps: int,
    workers: int,
    report: Report,
    features: str | None,
) -> StagedModel:
    if len(examples[0].picture.shape) != 2:
        raise ValueError("photos=True is for 2D pictures, and these are volumes")
    scenes = [_scene(example, spacing) for example in examples]
    require_boundary(scenes)
    encoder = None
    if features is not None:
        encoder, scenes = with_features(scenes, features, workers, report)

    def patch(rng: np.random.Generator) -> Scene:
        shape = _small_shape(rng) if rng.random() < 0.1 else _PATCH
        return random_patch(scenes[rng.integers(len(scenes))], shape, _SQUARE, _PATCHES, rng)

    def view(number: int) -> Scene:
        scene, rng = scenes[number // 2 % len(scenes)], np.random.default_rng(number)
        _, height, width, _ = scene.pixels.shape
        shape = _small_shape(rng) if number % 2 else (1, height, width)
        return random_patch(scene, shape, _SQUARE, VIEWS, rng)

    recipe = Recipe(feature_names(Groups(True, encoder is not None)), rand_kinship, Inference())
    schedule = Schedule(patch, steps, _DECAY, view, max(2, steps // 10), recipe)
    start, channels = untrained(scenes, _SQUARE), scenes[0].pixels.shape[-1]
    predictor, oversegmentation, classifier = train(
        start, [Oversegmentation()], schedule, workers, report
    )
    model = StagedModel(
        layout=Layout(2, channels),
        normalizer=Normalizer("stretch", channels == 3, PHOTO_AREA),
        predictor=replace(predictor, encoder=encoder),
        oversegmentation=oversegmentation,
        classifier=classifier,
        agglomeration=Agglomeration(recipe.inference),
        margin=MARGINS[2],
    )
    report("calibrating")
    counts = run_all(lambda scene: _agreement(model, predictor, scene), scenes, workers)
    calibration = _calibration(*np.sum(counts, axis=0))
    return replace(model, agglomeration=Agglomeration(recipe.inference, calibration))


def _small_shape(rng: np.random.Generator) -> tuple[int, int, int]:
    """Small pictures are all edge and no context, so a model must have seen some."""
    height, width = (24 * 4 ** rng.random(2)).astype(int).tolist()
    return 1, height, width


def _scene(example: Example, spacing: tuple[float, ...]) -> Scene:
    pixels = pyramid(filled(well_exposed(example.picture)), PHOTO_AREA, spacing)[-1]
    people = [resize_nearest(labels, pixels.shape[:2]) for labels in example.labellings]
    return Scene(pixels[None], np.stack(people)[:, None])


def _agreement(model: StagedModel, predictor: SinglePass, scene: Scene) -> np.ndarray:
    """For contour pixels at each knot: how many people drew a boundary close by, of how many."""
    prediction = predictor.given(scene.pixels[0], scene.features, 1)
    shape = scene.pixels.shape[1:3]
    result = model.merged(prediction, None, Options(min_size=model.min_size(shape, shape)))
    contour = result.boundaries > 0
    knots = np.rint(result.boundaries[contour] * (len(KNOTS) - 1)).astype(np.intp)
    counts = np.zeros((2, len(KNOTS)))
    for labels in scene.labels[:, 0]:
        drawn = outline(labels)
        distances = distance_transform_edt(~drawn)[contour] if drawn.any() else math.inf
        asked = labels[contour] >= 0
        agreed = asked & (distances <= TOLERANCE_PER_DIAGONAL * math.hypot(*labels.shape))
        counts += [np.bincount(knots, said, len(KNOTS)) for said in (agreed, asked)]
    return counts


def _calibration(agreed: np.ndarray, asked: np.ndarray) -> np.ndarray:
    # A few imagined answers keep the knots that have no data near where they were.
    errors = (agreed + 10 * KNOTS) / (asked + 10) - KNOTS
    # Strong contours are few and long, so their knots are noisy.
    smooth = np.where(KNOTS < 0.25, errors, gaussian_filter1d(errors, 2, mode="nearest"))
    shares = isotonic_regression((KNOTS + smooth).clip(0, 1), weights=asked + 10).x
    # Levels that were distinct must stay so, and what is surely no boundary stays at 0.
    shares[0] = 0
    return (0.98 * shares + 0.02 * KNOTS).round(4)
