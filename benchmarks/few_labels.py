"""Models taught from 30 objects of one image, outlined or dabbed, scored on each `val` split."""

import numpy as np
from scipy import ndimage

import typicalcut as tc
from benchmarks.datasets import SETS, ObjectSet
from benchmarks.objects import print_means, print_row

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
    print("\n### Taught from 30 objects\n\n| Set | Outlined | Dabbed |\n|---|---|---|")
    rows = {}
    for name in (name for name in SETS if not name.endswith("3d")):
        data = ObjectSet(name)
        (image, outlined, strokes), pairs = (
            few_labels(data.pairs("teach"), data.zero),
            data.pairs("val"),
        )
        has_background = data.zero == "background"
        models = [
            tc.learn(image, labels, labelled=kind, background=label if has_background else None)
            for labels, kind, label in ((outlined, "some", 0), (strokes, "strokes", 1))
        ]
        found = ([tc.segment(x, model=model).labels for x, _ in pairs] for model in models)
        rows[name] = [data.f1(labels, pairs) for labels in found]
        print_row(name, rows[name])
    print_means(rows)
