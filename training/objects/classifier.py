"""Train the edge classifier on the network's predictions for whole pictures and volumes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from training.objects.data import SHARES, Labelled, read_set, z_scores
from training.scenes import draw_scene
from typicalcut.agglomeration.centre_features import CENTRE_FEATURES
from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.columns import HIDDEN_DISTANCES, PLAIN_FEATURES
from typicalcut.agglomeration.edge_features import groups_for
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.agglomeration.training import (
    LabelledGraph,
    Recipe,
    information_kinship,
    train_classifier,
)
from typicalcut.core.image import spatial_image
from typicalcut.nn.pyramid import Pyramid

# An object's label must not depend on the size of the image, or on which colour is which.
_LEFT_OUT = ("percent_of_image", "gap.mean", "gap.deviation", "histogram_distance", "zero")
FEATURES = CENTRE_FEATURES + tuple(
    name
    for name in PLAIN_FEATURES
    if name not in HIDDEN_DISTANCES and not any(part in name for part in _LEFT_OUT)
)
RECIPE = Recipe(FEATURES, information_kinship, (64, 32), 4000)
_FIRST_SEED = 10**6  # The network has not seen these scenes, so it errs as it will for users.
_DRAWN_SHARE, _DRAWN_VOLUMES, _TEXT_SHARE = 0.6, 0.06, 0.05
_VOLUME_CROP = (56, 112, 112)
# In log-odds. A wrong merge can lose two objects, and a wrong split seldom more than one.
_CAUTION = np.float32(0.6)


class Examples:
    def __init__(self, data: Path, predict: Pyramid, oversegment: Oversegmentation) -> None:
        self._sets = [read_set(data, name) for name in SHARES]
        self._shares = np.array(list(SHARES.values())) / sum(SHARES.values())
        self._predict, self._oversegment = predict, oversegment

    def labelled(self, number: int) -> Labelled:
        """Z-scores, with their labels."""
        rng = np.random.default_rng(number)
        chance = rng.random()
        if chance < _DRAWN_VOLUMES:
            pixels, labels, spacing = _drawn_volume(rng)
        elif chance < _DRAWN_SHARE:
            kind = "text" if chance < _DRAWN_VOLUMES + _TEXT_SHARE else None
            (pixels, labels), spacing = draw_scene(_FIRST_SEED + number, kind=kind), (1, 1)
        else:
            examples = self._sets[rng.choice(len(self._sets), p=self._shares)]
            pixels, labels, spacing = examples[rng.integers(len(examples))]
        scores = z_scores(pixels)
        if labels.ndim == 3:
            step = int(rng.choice([1, 1, 1, 2, 4])) * (1 + (spacing[0] == 1 and rng.random() < 0.2))
            scores, labels, spacing = scores[::step], labels[::step], (spacing[0] * step, 1, 1)
            starts = rng.integers(np.maximum(np.subtract(labels.shape, _VOLUME_CROP), 0) + 1)
            box = tuple(map(slice, starts, starts + _VOLUME_CROP))
            scores, labels = scores[box], labels[box]
        flips = tuple(np.flatnonzero(rng.random(labels.ndim) < 0.5))
        scores, labels = np.flip(scores, flips), np.flip(labels, flips)
        if chance > _DRAWN_SHARE and rng.random() < 0.6:  # The network knows these too well.
            noise = rng.standard_normal((*labels.shape, 1), np.float32)
            scores = scores + noise * np.float32(0.4 * rng.random())
        return Labelled(np.ascontiguousarray(scores), labels, tuple(map(float, spacing)))

    def __call__(self, number: int) -> LabelledGraph:
        scores, labels, spacing = self.labelled(number)
        prediction = self._predict(spatial_image(scores, None, spacing), None, 1)
        leaves, graph = self._oversegment(prediction, None, groups_for(FEATURES), 1)
        return LabelledGraph.of(leaves, graph, labels[None], has_background=True)


def _drawn_volume(rng: np.random.Generator) -> Labelled:
    """Balls, rods or boxes that may touch, or cells with walls."""
    shape, radius = (64, 80, 80), 3.5 * 4 ** rng.random()
    count = max(3, int(np.prod(shape) / radius**3 * rng.uniform(0.02, 0.15)))
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(rng.integers(shape, size=(count, 3)).T)] = np.arange(1, count + 1)
    stretch = rng.choice([1.3, 1.3, 2]) ** rng.uniform(-1, 1, 3)
    nearest = ndimage.distance_transform_edt(seeds == 0, stretch, return_indices=True)[1]
    offsets = (np.indices(shape) - nearest) * stretch.reshape(3, 1, 1, 1)
    distances = np.linalg.norm(offsets, rng.choice([2, 2, 4, np.inf]), axis=0)
    labels = seeds[tuple(nearest)]
    if rng.random() < 0.35:
        light = (ndimage.morphological_gradient(labels, 2) > 0) * rng.choice([-2.0, 2.0])
    else:
        reach = distances / (radius * rng.uniform(0.75, 1.1, count + 1))[labels]
        labels, dimming = labels * (reach < 1), rng.uniform(0, 0.5)
        light = rng.uniform(0.5, 1, count + 1)[labels] * (labels > 0) * (1 - dimming * reach**2)
    light = ndimage.gaussian_filter(light, rng.uniform(0, 1.2))
    return Labelled(rng.normal(light, rng.uniform(0.02, 0.2))[..., None], labels, (1, 1, 1))


def train_edge_classifier(examples: Examples, count: int, workers: int) -> EdgeClassifier:
    classifier = train_classifier(examples, count, RECIPE, workers, print)
    *layers, last = classifier.layers
    return replace(classifier, layers=[*layers, last._replace(bias=last.bias - _CAUTION)])
