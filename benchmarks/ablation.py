"""What inference adds to the photo model. Each row trains edge classifiers anew on one U-Net."""

from dataclasses import replace
from functools import partial

import numpy as np

import typicalcut as tc
from benchmarks.datasets import folder
from benchmarks.quality import LEVELS
from training.photo import read_split
from typicalcut.agglomeration.merging import Inference
from typicalcut.agglomeration.training import Recipe, gather_edges, rand_kinship, train_classifier
from typicalcut.nn.augmentation import Scene, random_patch
from typicalcut.training.photos import VIEWS
from typicalcut.training.staged import labelled_graph

SEEDS = 3
ROWS = {
    "No messages": Inference(sweeps=0),
    "Messages at 1/8 (the default)": Inference(strength=0.125),
    "Messages at full strength": Inference(strength=1.0),
}


def scenes(images, truths):
    pairs = zip(images, truths, strict=True)
    return [Scene(image[None], np.stack(people)[:, None]) for image, people in pairs]


def example(graph_of, taught, seed, number):
    scene, rng = taught[number % len(taught)], np.random.default_rng([seed, number])
    return graph_of(random_patch(scene, scene.labels.shape[1:], (1, 1), VIEWS, rng))


def log_loss(classifier, recipe, examples):
    """Of p(i, j) against the people, over pairs of regions at every level of merging."""
    losses = []
    for number in range(len(examples)):
        edges = gather_edges(examples.__getitem__, recipe, classifier, number)
        losses.append(np.logaddexp(0, edges.log_odds) - edges.together * edges.log_odds)
    return np.concatenate(losses).mean()


def main():
    model = tc.load_model("photo")
    taught = scenes(*read_split(folder("bsds500"), "train"))
    images, truths = read_split(folder("bsds500"), "val")
    recipe = Recipe(model.classifier.features, rand_kinship, Inference())
    graph_of = partial(labelled_graph, model.predictor, model.oversegmentation, recipe)
    unseen = [graph_of(scene) for scene in scenes(images, truths)]
    print(f"\n### Inference, mean ± spread of {SEEDS} classifiers\n")
    print("| | Covering | PRI | VI | Log-loss of p |\n|---|---|---|---|---|")
    for name, inference in ROWS.items():
        figures, recipe = [], recipe._replace(inference=inference)
        agglomeration = model.agglomeration._replace(inference=inference)
        for seed in range(SEEDS):
            views = partial(example, graph_of, taught, seed)
            classifier = train_classifier(views, 200, recipe, 2, lambda _: None)
            tried = replace(model, classifier=classifier, agglomeration=agglomeration)
            results = [tc.segment(image, model=tried) for image in images]
            best = tc.metrics.evaluate(results, truths, levels=LEVELS).best_common
            figures.append([best.covering, best.pri, best.vi, log_loss(classifier, recipe, unseen)])
        cells = map("{:.3f} ± {:.3f}".format, np.mean(figures, 0), np.std(figures, 0, ddof=1))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
