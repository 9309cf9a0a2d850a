"""Teach the judge on the graphs that its own merging produces."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_cdt

from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all
from typicalcut.agglomeration import classifier
from typicalcut.agglomeration.edge_features import N_CUES, cue_count, pair_cues
from typicalcut.agglomeration.merging import Affinities, merge_levels
from typicalcut.agglomeration.objectives import Objective
from typicalcut.agglomeration.region_graph import BORDER_MAPS, LENGTH, SIZE, Regions, add_rows
from typicalcut.agglomeration.superpixels import Surveyor
from typicalcut.core.image import spatial_image
from typicalcut.nn.augmentation import Scene
from typicalcut.nn.tensor import Layer
from typicalcut.nn.unet import NEAR

_ROUNDS = 3
_PAIRS_PER_STEP = 150
_MOST_STEPS = 1500


class Lesson(NamedTuple):
    """A graph of regions, and how many pixels of each lie in each person's segments."""

    regions: Regions
    overlaps: np.ndarray  # (regions, the segments of all people)
    people: list[int]  # the column at which each person's segments start, and the last end


class Pairs(NamedTuple):
    cues: np.ndarray
    messages: np.ndarray  # the log-odds that inference added
    log_odds: np.ndarray
    together: np.ndarray


def make_lesson(surveyor: Surveyor, patch: Scene) -> Lesson:
    shape = patch.labels.shape[-len(surveyor.spacing) :]
    pixels = (patch.pixels + 0.5).astype(np.uint8).reshape(*shape, -1)
    leaves, regions = surveyor.survey(spatial_image(pixels, None), 1, patch.features)
    tables, count = [], len(regions.sums)
    for labels in patch.labels:
        if surveyor.smallest_object is not None and labels.max() > 0:
            # Background that was taken for an object should at least join the one beside it.
            nearest = distance_transform_cdt(
                labels == 0, return_distances=False, return_indices=True
            )
            labels = labels[tuple(nearest)]
        counted = labels >= 0
        segments = np.flatnonzero(np.bincount(labels[counted]))
        columns = np.searchsorted(segments, labels[counted])
        cells = leaves.reshape(labels.shape)[counted].astype(np.intp) * len(segments) + columns
        tables.append(np.bincount(cells, minlength=count * len(segments)).reshape(count, -1))
    people = np.cumsum([0, *(table.shape[1] for table in tables)]).tolist()
    tables.append(np.zeros((count, -people[-1] % LANES)))
    return Lesson(regions, np.hstack(tables, dtype=np.float32), people)


def teach(
    lesson: Callable[[int], Lesson],
    count: int,
    objective: Objective,
    workers: int,
    report: Callable[[int, int], None],
) -> list[Layer]:
    """Each round adds the pairs of `count` more lessons, merged by the judge before."""
    affinities: Affinities = _by_contour_alone
    # Where no regions ever touch, this one neutral pair is all there is to learn from.
    width = max(objective.n_cues, N_CUES)
    found = [Pairs(np.zeros((1, width), np.float32), *np.array([[0], [0], [0.5]], np.float32))]
    for done in range(_ROUNDS):
        report(done, _ROUNDS)
        numbers = range(done * count, (done + 1) * count)
        found += run_all(partial(gather_pairs, lesson, objective, affinities), numbers, workers)
        pairs = Pairs(*map(np.concatenate, zip(*found, strict=True)))
        pairs.cues[:, objective.n_cues :] = 0
        steps = min(50 + len(pairs.cues) // _PAIRS_PER_STEP, _MOST_STEPS)
        layers = classifier.fit_judge(pairs.cues, pairs.messages, pairs.together, steps)
        affinities = partial(classifier.affinities, layers)
    return layers


def _by_contour_alone(regions: Regions) -> np.ndarray:
    return 3 - 6 * regions.borders[:, BORDER_MAPS + NEAR] / regions.borders[:, LENGTH]


def gather_pairs(
    lesson: Callable[[int], Lesson], objective: Objective, affinities: Affinities, number: int
) -> Pairs:
    finest, overlaps, people = lesson(number)
    rng = np.random.default_rng(number)
    # A mistake between large regions costs more, and they are far fewer.
    sure_size = finest.sums[1:, SIZE].sum() / max(np.diff(people).mean(), 1) / 4
    n_cues = cue_count(finest.features is not None)
    found = [Pairs(np.empty((0, n_cues), np.float32), *np.empty((3, 0), np.float32))]
    for regions, weights, p, chosen, groups in merge_levels(finest, affinities):
        a, b = regions.sums[regions.first, SIZE], regions.sums[regions.second, SIZE]
        rows = np.flatnonzero(rng.random(len(a)) ** 2 < a * b / (a + b) / sure_size)
        sides = [
            overlaps[ends[rows]].astype(np.float64) for ends in (regions.first, regions.second)
        ]
        labelled = [
            np.stack([side[:, i:j].sum(axis=1) for i, j in pairwise(people)], axis=1)
            for side in sides
        ]
        together = (
            objective.kinship(*sides) / np.maximum(objective.kinship(*labelled), 1e-9)
        ).astype(np.float32)
        known = rng.random(len(rows)) * a[rows] * b[rows] < (labelled[0] * labelled[1]).mean(axis=1)
        rows, sure = rows[known], p[rows[known]].clip(1e-6, 1 - 1e-6)
        log_odds = np.log(sure / (1 - sure))
        found.append(
            Pairs(
                pair_cues(regions, rows),
                log_odds - weights[rows],
                log_odds,
                together[known],
            )
        )
        overlaps = add_rows(overlaps, groups, len(groups) - len(chosen))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))
