"""Train a level-by-level model on scenes: first the contours, then the judge."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.objectives import Objective
from typicalcut.agglomeration.superpixels import Surveyor
from typicalcut.agglomeration.training import Lesson, make_lesson, teach
from typicalcut.core.wording import Report
from typicalcut.models.layer_fields import as_stored
from typicalcut.nn.augmentation import Scene
from typicalcut.nn.optimizer import random_layer
from typicalcut.nn.tensor import Layer
from typicalcut.nn.training import fit_contours
from typicalcut.nn.unet import HINT_SHAPE, random_network
from typicalcut.nn.whitening import Whitening


class Schedule(NamedTuple):
    """What a model is shown, and for how long."""

    patch: Callable[[np.random.Generator], Scene]  # for the contours
    steps: int
    decay: float
    view: Callable[[int], Scene]  # for the judge, by number
    views: int
    objective: Objective
    may_follow_lines: bool = False


def require_boundary(scenes: Sequence[Scene]) -> None:
    if not any(map(_has_boundary, scenes)):
        raise ValueError(
            "no two labels touch, so there is no boundary to learn from; "
            "label both sides of some boundaries, right up to the line"
        )


def _has_boundary(scene: Scene) -> bool:
    lines = (scene.labels.swapaxes(0, axis) for axis in (1, 2, 3))
    return any(((a[1:] != a[:-1]) & ((a[1:] | a[:-1]) >= 0)).any() for a in lines)


def untrained(
    scenes: Sequence[Scene], spacing: tuple[float, ...], smallest_object: int | None
) -> Surveyor:
    whitening = Whitening.of([scene.pixels for scene in scenes])
    layers = random_network(len(whitening.centre), spacing, np.random.default_rng(0))
    if scenes[0].features is not None:
        layers.insert(0, random_layer(HINT_SHAPE, np.random.default_rng(1), 0.2))
    return Surveyor(whitening, layers, spacing, smallest_object)


def train(
    start: Surveyor, schedule: Schedule, workers: int, report: Report
) -> tuple[Surveyor, list[Layer]]:
    """`start` with its contours trained further, and a judge to go with it."""
    layers = fit_contours(
        start.layers,
        lambda rng: _whitened(schedule.patch(rng), start.whitening),
        start.spacing,
        start.smallest_object is not None,
        schedule.steps,
        schedule.decay,
        workers,
        lambda step: report(f"contours: step {step:,} of {schedule.steps:,}"),
    )
    surveyor = start._replace(layers=as_stored(layers))

    if schedule.may_follow_lines:
        views = [schedule.view(number) for number in range(min(4, schedule.views))]
        ways = [surveyor._replace(follows_steps=follows) for follows in (False, True)]
        loose, tight = run_all(
            lambda way: sum(_astray(make_lesson(way, view)) for view in views), ways, workers
        )
        # Following steps makes more regions, which alone puts a few more pixels right.
        surveyor = ways[tight < 0.9 * loose]

    def lesson(number: int) -> Lesson:
        return make_lesson(surveyor, schedule.view(number))

    def report_round(done: int, rounds: int) -> None:
        report(f"regions: round {done + 1} of {rounds}")

    judge = teach(lesson, schedule.views, schedule.objective, workers, report_round)
    return surveyor, as_stored(judge)


def _astray(lesson: Lesson) -> float:
    """How many pixels lie outside the segment that holds most of their finest region."""
    own = lesson.overlaps[1:, : lesson.people[1]]
    return float(own.sum() - own.max(axis=1, initial=0).sum())


def _whitened(patch: Scene, whitening: Whitening) -> Scene:
    return patch._replace(pixels=whitening(patch.pixels))
