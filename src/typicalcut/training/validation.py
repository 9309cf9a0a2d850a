"""Score a model on labels that it did not learn from, and set its level and confidence by them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.merging import KNOTS
from typicalcut.core.image import Image, cropped
from typicalcut.core.result import Segmentation
from typicalcut.metrics.scoring import evaluate
from typicalcut.models.blocks import Options
from typicalcut.models.files.layers import as_stored
from typicalcut.models.staged import StagedModel
from typicalcut.nn.prediction import Prediction
from typicalcut.training.examples import UNLABELLED
from typicalcut.training.matching import Matches, Overlaps

_LEVELS = np.linspace(0.1, 0.9, 9)
_MOST_PIXELS = 1 << 21  # of each half; more would take longer than learning does
_SPECK = 0.002  # of the size of the object that a typical pixel lies in

Half = list[tuple[int, np.ndarray]]


def halves(labellings: Sequence[np.ndarray]) -> list[Half]:
    """Two sets of labellings, each with its number; or none if there are too few objects.

    Images are dealt out by their number of objects, so that both halves get their share.
    """
    counts = [len(np.unique(labels[labels > 0])) for labels in labellings]
    if np.count_nonzero(counts) > 1:
        order = np.argsort(counts, kind="stable")[::-1].tolist()
        ranks = [
            [at for rank, at in enumerate(order) if (rank + 1) // 2 % 2 == half] for half in (0, 1)
        ]
        return [[(at, labellings[at]) for at in part] for part in ranks]
    fullest = int(np.argmax(counts))
    labels, places = labellings[fullest], np.nonzero(labellings[fullest] > 0)
    axis = int(np.argmax([np.ptp(along) for along in places]))
    is_first = np.indices(labels.shape, sparse=True)[axis] < np.median(places[axis])
    sides = [np.where(is_first == first, labels, UNLABELLED) for first in (True, False)]
    if min(len(np.unique(side[side > 0])) for side in sides) < 2:
        return []
    others = [(at, empty) for at, empty in enumerate(labellings) if at != fullest]
    return [[(fullest, side), *others[half::2]] for half, side in enumerate(sides)]


class View(NamedTuple):
    """What a model predicts for a picture that it has not learned from."""

    prediction: Prediction
    mask: np.ndarray | None
    truth: np.ndarray

    @staticmethod
    def all(
        models: Sequence[StagedModel],
        unseen: Sequence[Sequence[tuple[Image, np.ndarray]]],
        workers: int,
    ) -> list[list["View"]]:
        """Each model on its own normalized pictures, or on as many as there is time for."""

        def view(model: StagedModel, picture: Image, truth: np.ndarray) -> View:
            return View(model.predictor(picture, None, workers), picture.mask, truth)

        halves: list[list[View]] = []
        for model, pairs in zip(models, unseen, strict=True):
            halves.append([])
            # Taken from both ends in turn, since they come in the order of their counts.
            for at in np.argsort(np.arange(len(pairs)) * 0.618 % 1):
                if sum(seen.truth.size for seen in halves[-1]) < _MOST_PIXELS:
                    halves[-1].append(view(model, *_cropped(*pairs[at])))
        return halves

    def fresh(self) -> Prediction:
        """A copy for the later stages to use up."""
        return self.prediction._replace(maps=self.prediction.maps.copy())


class Trial(NamedTuple):
    result: Segmentation
    truth: np.ndarray
    overlaps: Overlaps

    @staticmethod
    def all(
        models: Sequence[StagedModel], halves: Sequence[Sequence[View]], workers: int
    ) -> list["Trial"]:
        jobs = [(model, view) for model, half in zip(models, halves, strict=True) for view in half]
        return run_all(lambda job: Trial._of(*job), jobs, workers)

    @staticmethod
    def _of(model: StagedModel, view: View) -> "Trial":
        truth = view.truth
        options = Options(min_size=model.min_size(truth.shape, truth.shape))
        result = model.merged(view.fresh(), view.mask, options)
        assert result._evidence.hierarchy is not None
        sizes = np.bincount(truth[truth > 0], minlength=1)
        is_speck = sizes < _SPECK * (sizes**2).sum() / max(sizes.sum(), 1)
        # In a volume, stray voxels are the slips of drawing slice by slice.
        slips = is_speck[truth.clip(0)] & (truth > 0) & (truth.ndim == 3)
        truth = np.where(slips, UNLABELLED, truth)
        return Trial(result, truth, Overlaps(result._evidence.hierarchy.leaves, truth))

    def matches(self, level: float = 0.5) -> Matches:
        assert self.result._evidence.hierarchy is not None
        return self.overlaps.matches(self.result._evidence.hierarchy.segments(level=level))


def _cropped(picture: Image, truth: np.ndarray) -> tuple[Image, np.ndarray]:
    """The labelled part, or as much of its middle as there is time for."""
    (box,) = ndimage.find_objects((truth >= 0).view(np.uint8))
    shrink = min(1, (2 * _MOST_PIXELS / truth[box].size) ** (1 / truth.ndim))
    spares = [int((1 - shrink) * (part.stop - part.start) / 2) for part in box]
    box = tuple(slice(p.start + n, p.stop - n) for p, n in zip(box, spares, strict=True))
    return cropped(picture, box), truth[box]


class Validation(NamedTuple):
    merit: float
    level: float
    scores: dict[str, float]
    surprise: float  # the log-odds by which confidence was too low
    least_vi: float  # at any level; infinite where there is a background


def validate(model: StagedModel, trials: Sequence[Trial]) -> Validation:
    """At the level where the trials do best."""
    terms = np.sum([[t.matches(level).f1_terms() for level in _LEVELS] for t in trials], axis=0)
    columns = {"instance_f1": terms[:, 0] / np.maximum(terms[:, 1], 1)}
    merits = columns["instance_f1"]
    if model.oversegmentation.foreground is None:
        results, truths = [t.result for t in trials], [t.truth for t in trials]
        by_level = evaluate(results, truths, levels=_LEVELS, ignore=UNLABELLED, workers=1).by_level
        columns |= {n: np.array([getattr(s, n) for s in by_level]) for n in ("covering", "vi")}
        merits = merits - 0.25 * columns["vi"]
    # A few images give a ragged curve, and where it is flat the model's own odds are best.
    caution = 0.1 + 20 / (1 + sum(trial.matches().n_true for trial in trials))
    merits = ndimage.gaussian_filter1d(merits, 0.8, mode="nearest") - caution * (_LEVELS - 0.5) ** 2
    best = int(merits.argmax())
    scores = {name: round(float(column[best]), 4) for name, column in columns.items()}
    level, least_vi = float(_LEVELS[best]), float(np.min(columns.get("vi", np.inf)))
    return Validation(float(merits[best]), level, scores, _surprise(trials, level), least_vi)


def _surprise(trials: Sequence[Trial], level: float) -> float:
    """The shift of the log-odds under which as many objects are expected to be right as were."""
    chances, right = [np.full(20, 0.5)], 10  # These few keep a handful of objects from deciding.
    for trial in trials:
        matches, confidence = trial.matches(level), trial.result.cut(level=level).confidence
        assert confidence is not None
        chances.append(confidence[matches.counts])
        right += int(matches.right.sum())
    chance, gains = np.concatenate(chances)[:, None], np.exp(shifts := np.linspace(-2, 2, 81))
    expected = (chance * gains / (chance * gains + 1 - chance)).sum(axis=0)
    return float(shifts[np.abs(expected - right).argmin()])


def calibrated(model: StagedModel, validation: Validation) -> StagedModel:
    """With the best level at one half, and with confidence that fits these images."""
    odds = KNOTS * (1 - validation.level)
    calibration = odds / (odds + (1 - KNOTS) * validation.level)
    agglomeration = model.agglomeration._replace(calibration=calibration)
    model = replace(model, agglomeration=agglomeration, held_out=validation.scores)
    if model.scorer is None:
        return model
    *layers, last = model.scorer.layers
    last = last._replace(bias=last.bias + np.float32(validation.surprise))
    # Dropping a segment raises F1 if its chance is under half of that F1.
    least = validation.scores["instance_f1"] / 2 if model.oversegmentation.foreground else 0.0
    scorer = replace(model.scorer, layers=[*layers, *as_stored([last])], least=least)
    return replace(model, scorer=scorer)
