"""Refitting the merging of a photo model."""

from dataclasses import replace

import numpy as np

import typicalcut as tc
from typicalcut.agglomeration.merging import Agglomeration, Inference
from typicalcut.training import photos
from typicalcut.training.examples import as_examples


def test_refitting_gives_the_model_that_learning_gave(monkeypatch):
    monkeypatch.setattr(photos, "PHOTO_STEPS", 2)
    rng = np.random.default_rng(0)
    labels = np.arange(1, 10).reshape(3, 3).repeat(16, 0).repeat(16, 1)
    image = rng.normal(rng.integers(40, 220, (10, 3))[labels], 8).clip(0, 255).astype(np.uint8)
    model = tc.learn(image, labels, photos=True, steps=2)
    other = tc.load_model("photo").classifier
    spoiled = replace(model, classifier=other, agglomeration=Agglomeration(Inference()))
    refitted = photos.refit_merging(spoiled, as_examples(image, labels, None, -1), 1, print)
    assert refitted._fields() == model._fields() != spoiled._fields()
