"""Train a photo model from scratch: first the U-Net, then the edge classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.edge_features import groups_for
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.agglomeration.training import LabelledGraph, Recipe, train_classifier
from typicalcut.core.wording import Report
from typicalcut.models.files.layers import as_stored
from typicalcut.nn.augmentation import Scene
from typicalcut.nn.outputs import OBJECT
from typicalcut.nn.prediction import SinglePass
from typicalcut.nn.targets import boundary_targets
from typicalcut.nn.training import Patch, Trainer
from typicalcut.nn.unet import Architecture, UNet
from typicalcut.nn.whitening import Whitening


class Schedule(NamedTuple):
    """What a model is shown, and for how long."""

    patch: Callable[[np.random.Generator], Scene]  # for the U-Net
    steps: int
    decay: float
    view: Callable[[int], Scene]  # for the edge classifier, by number
    views: int
    recipe: Recipe


def untrained(scenes: Sequence[Scene]) -> SinglePass:
    whitening = Whitening.of([scene.pixels for scene in scenes])
    has_features = scenes[0].features is not None
    design = Architecture(len(whitening.centre), (1.0, 1.0), pretrained=has_features)
    return SinglePass(UNet.random(design, np.random.default_rng(0)), whitening)


def train(
    start: SinglePass,
    schedule: Schedule,
    workers: int,
    report: Report,
) -> tuple[SinglePass, EdgeClassifier]:
    trainer = Trainer(start.network, schedule.steps, schedule.decay)

    def draw(rng: np.random.Generator) -> Patch:
        pixels, labels, features = schedule.patch(rng)
        targets = boundary_targets(labels)
        targets.weights[..., OBJECT] = 0  # These images have no background.
        return Patch(start.whitening(pixels), targets, features)

    for step in range(schedule.steps):
        trainer.step(draw, workers)
        report(f"network: step {step + 1:,} of {schedule.steps:,}")
    network = trainer.network._replace(layers=as_stored(trainer.network.layers))
    predictor = replace(start, network=network)
    return predictor, classifier_for(predictor, Oversegmentation(), schedule, workers, report)


def classifier_for(
    predictor: SinglePass, way: Oversegmentation, schedule: Schedule, workers: int, report: Report
) -> EdgeClassifier:
    def example(number: int) -> LabelledGraph:
        return labelled_graph(predictor, way, schedule.recipe, schedule.view(number))

    classifier = train_classifier(example, schedule.views, schedule.recipe, workers, report)
    return replace(classifier, layers=as_stored(classifier.layers))


def labelled_graph(
    predictor: SinglePass, oversegment: Oversegmentation, recipe: Recipe, view: Scene
) -> LabelledGraph:
    pixels = (view.pixels[0] + 0.5).astype(np.uint8)
    prediction = predictor.given(pixels, view.features, 1)
    leaves, graph = oversegment(prediction, None, groups_for(recipe.features), 1)
    return LabelledGraph.of(leaves, graph, view.labels, has_background=False)
