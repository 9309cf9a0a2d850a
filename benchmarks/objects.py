"""The default model on twelve kinds of scientific image, beside a threshold with a watershed."""

import numpy as np
from scipy import ndimage

import typicalcut as tc
from benchmarks.datasets import SETS, ObjectSet, nuclei, suite
from typicalcut.training.matching import Overlaps


def threshold_and_watershed(image, ndim, bright, reach):
    """Otsu's threshold, split at the peaks of the distance transform that are `reach` apart.

    With `bright` None, the objects are on the side of the threshold that has fewer pixels.
    """
    from skimage.filters import threshold_otsu
    from skimage.segmentation import watershed

    grey = image.astype(np.float32) if image.ndim == ndim else image[..., :3].mean(axis=-1)
    grey = ndimage.gaussian_filter(grey, 1)
    inside = grey > threshold_otsu(grey)
    if not (inside.mean() < 0.5 if bright is None else bright):
        inside = ~inside
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
    peaks = (depth == ndimage.maximum_filter(depth, 2 * reach + 1)) & (depth > reach / 2)
    return watershed(-depth, ndimage.label(peaks)[0], mask=inside)


def baseline(data):
    """With the polarity and the reach that do best on `teach`."""

    def score(split, *settings):
        pairs = data.pairs(split)[: 4 if split == "teach" else None]
        return data.f1([threshold_and_watershed(x, t.ndim, *settings) for x, t in pairs], pairs)

    tried = [(bright, reach) for bright in (True, False, None) for reach in (5, 15)]
    return score("val", *max(tried, key=lambda settings: score("teach", *settings)))


def rightness(result, truth, zero):
    """The confidence of each segment that counts, and whether it is right."""
    known = np.where((truth == 0) & (zero == "unlabelled"), -1, truth)
    matches = Overlaps(result.labels, known).matches(np.arange(result.n_segments + 1))
    return result.confidence[matches.counts], matches.right[matches.counts]


def calibration(judged):
    """The expected calibration error over ten bins, and the area under the ROC curve."""
    from scipy.stats import mannwhitneyu

    confidence, right = map(np.concatenate, zip(*judged, strict=True))
    bins = np.minimum(confidence * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
    if right.all() or not right.any():
        return error, np.nan
    ranked = mannwhitneyu(confidence[right], confidence[~right]).statistic
    return error, ranked / right.sum() / (~right).sum()


def print_means(rows):
    groups = {
        "Mean of the 2D sets": [name for name in rows if not name.endswith("3d")],
        "Of those not trained on": [name for name in rows if not ObjectSet(name).may_ship],
        "Mean of the 3D sets": [name for name in rows if name.endswith("3d")],
    }
    for title, names in groups.items():
        if names:
            print_row(f"**{title}**", np.nanmean([rows[name] for name in names], axis=0))


def print_row(name, figures):
    print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def main():
    print("\n### Objects, with no labels\n")
    print("| Set | F1 | Threshold and watershed | Calibration error | AUC |\n|---|---|---|---|---|")
    rows, others = {}, []
    for name in SETS:
        data = ObjectSet(name)
        pairs = data.pairs("val")
        results = [tc.segment(image, spacing=data.spacing) for image, _ in pairs]
        others += [name for result in results if result.model != "objects"]
        judged = [rightness(r, t, data.zero) for r, (_, t) in zip(results, pairs, strict=True)]
        f1 = data.f1([result.labels for result in results], pairs)
        rows[name] = [f1, baseline(data), *calibration(judged)]
        print_row(name, rows[name])
    print_means(rows)
    print(f"\nImages that went to another model: {others or 'none'}")
    counts = [
        suite().counts(tc.segment(image).labels, truth, "background")
        for image, truth in zip(*nuclei("val"), strict=True)
    ]
    print(f"The 40 images of nuclei/val: {suite().f1(counts)[0]:.3f}")
