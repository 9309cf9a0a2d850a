"""Labels that cover only some objects, or only strokes in them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from typicalcut.core.adjacency import connected_pieces
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.models.blocks import Options
from typicalcut.models.staged import StagedModel
from typicalcut.nn.outputs import OBJECT
from typicalcut.training.examples import UNLABELLED
from typicalcut.training.validation import Trial

_SURE = 0.6
_MAY_DROP = 0.1  # of the marked pixels, for lying in doubtful segments
_RING = 3  # pixels around an outline
_NEARBY = 16


def require_complete(trials: Sequence[Trial]) -> None:
    """Refuse labels that leave most objects on the background, as a model would then find none."""
    labelled = found = passed_over = count = 0
    for result, truth, _ in trials:
        assert result.confidence is not None
        is_sure = np.append(False, result.confidence > _SURE)
        sizes = np.bincount(result.labels.ravel(), minlength=len(is_sure))
        on_background = np.bincount(result.labels[truth == 0], minlength=len(is_sure))
        missing = is_sure & (2 * on_background > sizes)
        labelled += int(np.count_nonzero(truth > 0))
        found += int(np.count_nonzero(result.labels[truth > 0]))
        passed_over, count = passed_over + int(sizes[missing].sum()), count + int(missing.sum())
    if count >= 10 and passed_over > 2 * labelled and 2 * found > labelled:
        raise ValueError(
            f"the labels seem incomplete: {count:,} clear objects lie on their background. "
            'Give labelled="some" if only some objects are outlined, labelled="strokes" if the '
            'labels are dabs, or labelled="all" if those others really are background'
        )


def heeding(
    model: StagedModel, marked: Sequence[tuple[Image, np.ndarray]], workers: int
) -> tuple[StagedModel, float]:
    """The model, set to keep objects as doubtful as the marked ones, and how much it overrules.

    That is the share of marked object that it misses, plus that of marked background that it takes.
    """
    if model.oversegmentation.foreground is None or model.scorer is None:
        return model, 0.0
    keeps_all = replace(model, scorer=replace(model.scorer, least=0.0))
    on_objects, on_background = [], []
    for picture, given in marked:
        options = Options(min_size=model.min_size(given.shape, given.shape), workers=workers)
        result = keeps_all.merged(model.predictor(picture, None, workers), picture.mask, options)
        assert result.confidence is not None
        chances = np.append(-1, result.confidence)
        on_objects.append(chances[result.labels[given > 0]])
        on_background.append(chances[result.labels[given == 0]])
    wanted, unwanted = np.concatenate(on_objects), np.concatenate(on_background)
    doubtful = np.quantile(np.append(wanted[wanted >= 0], 1), _MAY_DROP, method="lower")
    least = min(model.scorer.least, math.floor(100 * doubtful) / 100)
    wrong = wanted < least, unwanted >= least
    overruled = sum(float(pixels.mean()) for pixels in wrong if pixels.size)
    return replace(model, scorer=replace(model.scorer, least=least)), overruled


def completed(
    model: StagedModel, picture: Image, given: np.ndarray, are_strokes: bool, workers: int
) -> list[np.ndarray]:
    """`given`, with the model's sure answers where it says nothing: near it, and everywhere."""
    prediction = model.predictor(picture, None, workers)
    object_odds = prediction.maps[OBJECT].reshape(given.shape).copy()
    options = Options(min_size=model.min_size(given.shape, given.shape), workers=workers)
    result = model.merged(prediction, picture.mask, options)
    assert result.confidence is not None
    marked = given > 0
    outlined = _grown(result, given) if are_strokes else given.clip(0)

    found, count = result.labels, result.n_segments + 1
    sizes = np.bincount(found.ravel(), minlength=count)
    taken = np.bincount(found[(outlined > 0) | marked], minlength=count) > 0.2 * sizes
    refused = np.bincount(found[given == 0], minlength=count) > np.minimum(0.1 * sizes, 3)
    sure = np.append(False, result.confidence > _SURE) & ~taken & ~refused
    refused[0] = False
    # Where the model misses the user's objects, its background may hide more of them.
    faintest = np.quantile(object_odds[marked], 0.1) if marked.any() else 0
    ring = ndimage.binary_dilation(outlined > 0, iterations=_RING) & ((found == 0) | taken[found])
    is_background = ring | (refused & ~taken)[found] | (object_odds < min(-1, faintest - 1))

    labels = np.where(sure[found], found + outlined.max(), UNLABELLED).astype(np.int32)
    if model.oversegmentation.foreground:
        labels[(is_background & ~marked) | (given == 0)] = 0
    labels = np.where(outlined > 0, outlined, labels)
    if picture.mask is not None:
        labels[~picture.mask] = UNLABELLED
    nearby = ndimage.maximum_filter((outlined > 0) | (given >= 0), 2 * _NEARBY + 1)
    nearby |= (np.bincount(labels[nearby].clip(0), minlength=labels.max() + 1) > 0)[
        labels.clip(0)
    ] & (labels > 0)
    return [np.where(nearby, labels, UNLABELLED), labels]


def _grown(result: Segmentation, strokes: np.ndarray) -> np.ndarray:
    """The objects that the strokes lie in, split where two share one. The rest is 0."""
    inside = (strokes > 0) & (result.labels > 0)
    seeds, count = connected_pieces(strokes, strokes > 0)
    if strokes.max() == 1:  # One colour may run across several objects, so it must not join them.
        parts = connected_pieces(np.where(inside, result.labels, 0), inside)[0]
        sizes, largest = np.bincount(parts.ravel()), np.zeros(count + 1, np.intp)
        np.maximum.at(largest, seeds[inside], sizes[parts[inside]])
        seeds = parts * (3 * sizes[parts] > largest[seeds])
    if not (seeds := seeds * inside).any():
        return seeds
    labels = result.cut(seeds=seeds, level=0.5).labels
    return labels * (np.bincount(labels[seeds > 0], minlength=labels.max() + 1) > 0)[labels]
