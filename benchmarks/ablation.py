"""What inference adds to the photo model. Each row teaches judges anew on the same contours."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

import typicalcut as tc
from benchmarks.datasets import folder
from benchmarks.quality import LEVELS
from training.photo import read_split
from typicalcut.agglomeration import classifier, merging, training
from typicalcut.agglomeration.objectives import FROM_MANY_IMAGES
from typicalcut.nn.augmentation import Scene, random_patch
from typicalcut.training.photos import VIEWS

SEEDS = 3
ROWS = {
    "No messages": {"SWEEPS": 0},
    "Messages at 1/8 (the default)": {"STRENGTH": 0.125},
    "Messages at full strength": {"STRENGTH": 1.0},
}


def scenes(images, truths):
    pairs = zip(images, truths, strict=True)
    return [Scene(image[None], np.stack(people)[:, None]) for image, people in pairs]


def lesson(surveyor, taught, seed, number):
    scene, rng = taught[number % len(taught)], np.random.default_rng([seed, number])
    view = random_patch(scene, scene.labels.shape[1:], (1, 1), VIEWS, rng)
    return training.make_lesson(surveyor, view)


def log_loss(layers, lessons):
    """Of p(i, j) against the people, over pairs of regions at every level of merging."""
    affinities, losses = partial(classifier.affinities, layers), []
    for number in range(len(lessons)):
        pairs = training.gather_pairs(lessons.__getitem__, FROM_MANY_IMAGES, affinities, number)
        losses.append(np.logaddexp(0, pairs.log_odds) - pairs.together * pairs.log_odds)
    return np.concatenate(losses).mean()


def main():
    model = tc.load_model("photo")
    taught = scenes(*read_split(folder("bsds500"), "train"))
    images, truths = read_split(folder("bsds500"), "val")
    unseen = [training.make_lesson(model.surveyor, scene) for scene in scenes(images, truths)]
    print(f"\n### Inference, mean ± spread of {SEEDS} judges\n")
    print("| | Covering | PRI | VI | Log-loss of p |\n|---|---|---|---|---|")
    for name, settings in ROWS.items():
        figures = []
        with patch.multiple(merging, **settings):
            for seed in range(SEEDS):
                views = partial(lesson, model.surveyor, taught, seed)
                layers = training.teach(views, 200, FROM_MANY_IMAGES, 2, lambda *_: None)
                results = [tc.segment(x, model=replace(model, judge=layers)) for x in images]
                best = tc.metrics.evaluate(results, truths, levels=LEVELS).best_common
                figures.append([best.covering, best.pri, best.vi, log_loss(layers, unseen)])
        cells = map("{:.3f} ± {:.3f}".format, np.mean(figures, 0), np.std(figures, 0, ddof=1))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
