"""Models taught from each set's `teach` split, scored on its `val` split.

FEW=1 also teaches from 30 objects of one image, outlined and dabbed.
"""

import os
import time

import numpy as np
from scipy import ndimage

import typicalcut as tc
from benchmarks.datasets import SETS, ObjectSet
from benchmarks.objects import calibration, print_means, print_row, rightness

FEW = 30


def few_labels(pairs, zero):
    """The fullest image, with some of its objects outlined, and with dabs on those and around."""
    image, truth = max(pairs, key=lambda pair: len(np.unique(pair[1])))
    rng, sizes = np.random.default_rng(0), np.bincount(truth.ravel())
    chosen = rng.permutation(np.flatnonzero(sizes[1:] >= 20) + 1)[:FEW]
    depth = ndimage.distance_transform_edt(ndimage.morphological_gradient(truth, 3) == 0)
    strokes = np.zeros_like(truth)
    places = [(place, 2) for place in ndimage.maximum_position(depth, truth, chosen)]
    if zero == "background":
        places += [
            (place, 1) for place in rng.permutation(np.argwhere((truth == 0) & (depth > 2)))[:FEW]
        ]
    for place, colour in places:
        box = tuple(slice(max(at - 2, 0), at + 3) for at in place)
        strokes[box][truth[box] == truth[tuple(place)]] = colour
    return image, truth * np.isin(truth, chosen), strokes


def main():
    few = bool(os.environ.get("FEW"))
    titles = ["F1", "Its own estimate", "Error", "Calibration error", "AUC", "Seconds"]
    titles += ["30 outlined", "30 dabbed"] * few
    print(f"\n### Taught\n\n| Set | {' | '.join(titles)} |\n|---|{'---|' * len(titles)}")
    rows = {}
    for name in SETS:
        data = ObjectSet(name)
        taught, pairs = data.pairs("teach"), data.pairs("val")
        zero = {"background": 0} if data.zero == "background" else {"background": None, "ignore": 0}

        def scored(model, data=data, pairs=pairs):
            results = [tc.segment(image, model=model, spacing=data.spacing) for image, _ in pairs]
            return results, data.f1([result.labels for result in results], pairs)

        start = time.perf_counter()
        model = tc.learn(*map(list, zip(*taught, strict=True)), spacing=data.spacing, **zero)
        seconds, (results, f1) = time.perf_counter() - start, scored(model)
        judged = [rightness(r, t, data.zero) for r, (_, t) in zip(results, pairs, strict=True)]
        estimate = model.held_out.get("instance_f1", np.nan)
        rows[name] = [f1, estimate, abs(f1 - estimate), *calibration(judged), seconds]
        if few:
            image, outlined, strokes = few_labels(taught, data.zero)
            options = {"spacing": data.spacing}
            rows[name] += [
                scored(tc.learn(image, outlined, labelled="some", **options))[1],
                scored(tc.learn(image, strokes, labelled="strokes", background=1, **options))[1],
            ]
        print_row(name, rows[name])
    print_means(rows)
