"""Train the perceptron that gives each segment's chance of being right."""

import numpy as np

from training.objects.classifier import Examples
from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.confidence import SEGMENT_FEATURES, Scorer, Superpixels
from typicalcut.core.image import spatial_image
from typicalcut.models.blocks import Options
from typicalcut.models.staged import StagedModel
from typicalcut.nn.perceptron import fit_perceptron
from typicalcut.training.matching import Overlaps

LEAST_CHANCE = 0.4  # Dropping a segment raises F1 if its chance is under half of that F1.
_FIRST_EXAMPLE = 10**5
_MOST_SEGMENTS = 80  # of one cut, so that crowded pictures do not decide everything


def train_scorer(model: StagedModel, examples: Examples, count: int, workers: int) -> Scorer:
    blank = Scorer(SEGMENT_FEATURES, [], LEAST_CHANCE)

    def segments_of(number: int) -> tuple[np.ndarray, np.ndarray]:
        scores, truth, spacing = examples.labelled(_FIRST_EXAMPLE + number)
        prediction = model.predictor(spatial_image(scores, None, spacing), None, 1)
        options = Options(min_size=model.min_size(truth.shape, truth.shape))
        hierarchy, graph, _ = model.agglomerated(prediction, None, options)
        superpixels, rng = (
            Superpixels.of(prediction, graph, hierarchy),
            np.random.default_rng(number),
        )
        overlaps, rows, right = Overlaps(hierarchy.leaves, truth), [], []
        # Users cut at other levels too.
        for level, most in ((0.5, _MOST_SEGMENTS), (rng.uniform(0.1, 1), _MOST_SEGMENTS // 3)):
            segments = hierarchy.segments(level=level)
            matches = overlaps.matches(segments)
            chosen = rng.permutation(np.flatnonzero(matches.counts))[:most]
            rows.append(blank.rows(superpixels, segments)[chosen])
            right.append(matches.right[chosen])
        return np.concatenate(rows), np.concatenate(right).astype(np.float32)

    rows, right = map(
        np.concatenate, zip(*run_all(segments_of, range(count), workers), strict=True)
    )
    layers = fit_perceptron(rows, right, (32, 16), 50 + len(rows) // 40)
    return Scorer(SEGMENT_FEATURES, layers, LEAST_CHANCE)
