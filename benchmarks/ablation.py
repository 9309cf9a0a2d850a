"""What inference adds to the photo model. Every row has the same U-Net and edge classifier."""

from dataclasses import replace

import numpy as np

import typicalcut as tc
from benchmarks.datasets import folder
from training.photo import read_split
from typicalcut.agglomeration.merging import Inference
from typicalcut.agglomeration.sampling import Sampling

ROWS = {
    "None": Inference(),
    "8 samples from 128 regions (the default)": Inference(sampling=Sampling()),
    "24 samples from 250 regions": Inference(sampling=Sampling(24, 250)),
}
LEVELS = np.linspace(0.2, 0.8, 25)
CHANGES = np.s_[1:, 1:], np.s_[:, ::-1]  # a crop of one pixel, and a flip


def steadiness(model, images, results, level, change):
    """How well the results of changed photos cover those of the photos themselves."""
    found = [tc.segment(image[change], model=model).cut(level=level) for image in images]
    expected = [result.cut(level=level).labels[change] for result in results]
    return tc.metrics.evaluate(found, expected).best_common.covering


def main():
    photo = tc.load_model("photo")
    images, truths = read_split(folder("bsds500"), "val")
    print("\n### Inference\n\n| | Covering | PRI | VI | Crop | Flip |\n|---|---|---|---|---|---|")
    for name, inference in ROWS.items():
        model = replace(photo, agglomeration=photo.agglomeration._replace(inference=inference))
        results = [tc.segment(image, model=model) for image in images]
        scores = tc.metrics.evaluate(results, truths, levels=LEVELS)
        level = LEVELS[np.argmax([at_level.covering for at_level in scores.by_level])]
        figures = [scores.best_common.covering, scores.best_common.pri, scores.best_common.vi]
        figures += [steadiness(model, images, results, level, change) for change in CHANGES]
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)
