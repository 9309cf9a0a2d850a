"""`compare` for one image and `evaluate` for a data set."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from typicalcut._numba.threads import resolve_workers, run_all
from typicalcut.core.checks import blaming, label_options, real_number
from typicalcut.core.result import Segmentation
from typicalcut.core.runs import Runs
from typicalcut.metrics.boundaries import TrueBoundaries
from typicalcut.metrics.evaluation import Evaluation
from typicalcut.metrics.labelling import (
    Labels,
    as_labelling,
    as_people,
    one_or_several,
    with_mask_split,
)
from typicalcut.metrics.overlaps import tally_regions
from typicalcut.metrics.scores import Scores, Tally


def compare(
    labels: Labels,
    truth: Labels | Sequence[Labels],
    *,
    background: int | None = None,
    ignore: int | None = None,
    tolerance: float | None = None,
) -> Scores:
    """Score one segmentation against the truth.

    Parameters
    ----------
    labels : array of whole numbers, or Segmentation
        One to three axes. Pixels with the same value are one segment, whatever the value.
    truth : array, or list of arrays
        Labels of the same shape, or several people's.
    background : int, optional
        The label that means "no object", in `labels` and in `truth`. It is left out of the
        instance scores, and is a segment like any other in the rest.
    ignore : int, optional
        The label that means "not labelled" in `truth`. Those pixels count in no score.
    tolerance : float, optional
        How many pixels apart two boundaries may be. By default 0.75% of the diagonal.

    Returns
    -------
    Scores
        With `covering`, `pri`, `vi`, `vi_split`, `vi_merge`, `instance_f1`, `boundary_f`,
        and the precision and recall of the last two.

    Examples
    --------
    >>> tc.metrics.compare([[1, 1, 2, 2]], [[7, 7, 7, 7]])
    <Scores: covering 0.5000, PRI 0.3333, VI 1.0000, instance F1 0.0000>
    """
    scorer = Scorer(background, ignore, tolerance)
    result = as_labelling("labels", labels)
    (result,), people = scorer.prepared([result], truth)
    tally = tally_regions(result, people, background, ignore)
    return Scores(tally, partial(scorer.tally_boundaries, result, people))


def evaluate(
    results: Iterable[Labels | Sequence[Labels]],
    truths: Iterable[Labels | Sequence[Labels]],
    *,
    levels: Iterable[float] | None = None,
    boundaries: bool = False,
    background: int | None = None,
    ignore: int | None = None,
    tolerance: float | None = None,
    workers: int | None = None,
) -> Evaluation:
    """Score a data set, at the best common level and at each image's best.

    Parameters
    ----------
    results : list
        For each image a labelling, a list of labellings (one per level), or a Segmentation.
    truths : list
        For each image a labelling, or a list of several people's.
    levels : sequence of float, optional
        Where to cut each Segmentation; without them it is scored as it is. For lists of
        labellings these only name the levels, which otherwise count from 1.
    boundaries : bool
        Whether to score boundaries too, which takes several times as long.
    background, ignore, tolerance
        As in `compare`.
    workers : int, optional
        Threads to use; by default one per core. The scores do not depend on it.

    Returns
    -------
    Evaluation
        With `best_common`, `best_levels`, `best_per_image`, `by_level` and `by_image`.
    """
    results, truths = _per_image("results", results), _per_image("truths", truths)
    if len(results) != len(truths):
        raise ValueError(f"there are {len(results)} results but {len(truths)} truths")
    levels = None if levels is None else _checked_levels(levels)
    scorer = Scorer(background, ignore, tolerance, boundaries, levels)
    workers = resolve_workers(workers)

    def tally_image(index: int) -> list[Tally]:
        with blaming(f"image {index}"):
            return scorer.tally(results[index], truths[index], max(1, workers // len(results)))

    images = run_all(tally_image, range(len(results)), workers)
    return scorer.pool({f"image {index}": tallies for index, tallies in enumerate(images)})


@dataclass(frozen=True)
class Scorer:
    """How to score. It takes one image at a time, so a data set need not fit in memory."""

    background: int | None
    ignore: int | None
    tolerance: float | None
    boundaries: bool = False
    levels: Sequence[float] | None = None

    def __post_init__(self) -> None:
        label_options(self.background, self.ignore)
        if self.tolerance is not None and not real_number("tolerance", self.tolerance) >= 0:
            raise ValueError(f"tolerance must be at least 0 pixels, not {self.tolerance}")

    def tally(
        self, result: Labels | Sequence[Labels], truth: Labels | Sequence[Labels], workers: int
    ) -> list[Tally]:
        """One image's counts at each level."""
        cuts, people = self.prepared(self._cuts(result), truth)
        tallies = [tally_regions(cut, people, self.background, self.ignore) for cut in cuts]
        if self.boundaries:
            true = TrueBoundaries(people, self.ignore, self.tolerance)
            for tally, more in zip(tallies, run_all(true.tally, cuts, workers), strict=True):
                tally.update(more)
        return tallies

    def prepared(
        self, cuts: list[Runs], truth: Labels | Sequence[Labels]
    ) -> tuple[list[Runs], list[Runs]]:
        """The result's levels and the people's labellings, as they are scored."""
        people = as_people(truth, cuts[0].shape, self.ignore)
        return (
            [with_mask_split(cut, self.background, None) for cut in cuts],
            [with_mask_split(person, self.background, self.ignore) for person in people],
        )

    def tally_boundaries(self, result: Runs, people: Sequence[Runs]) -> Tally:
        return TrueBoundaries(people, self.ignore, self.tolerance).tally(result)

    def pool(self, images: dict[str, list[Tally]]) -> Evaluation:
        """Pool the counts of images, each under the name that an error should give it."""
        first = next(iter(images))
        levels = self.levels or range(1, len(images[first]) + 1)
        for name, tallies in images.items():
            if len(tallies) != len(levels):
                source = "levels" if self.levels else first
                raise ValueError(
                    f"{name} needs a labelling for each level: it has {len(tallies)}, "
                    f"and {source} has {len(levels)}"
                )
        return Evaluation(list(images.values()), levels)

    def _cuts(self, result: Labels | Sequence[Labels]) -> list[Runs]:
        if isinstance(result, Segmentation) and self.levels:
            return [as_labelling("labels", result.cut(level=level)) for level in self.levels]
        cuts = [as_labelling("labels", labels) for labels in one_or_several(result)]
        if not cuts:
            raise ValueError("the list of labellings is empty")
        if len(shapes := {cut.shape for cut in cuts}) > 1:
            raise ValueError(f"the levels differ in shape: {sorted(shapes)}")
        return cuts


def _per_image(name: str, items: Iterable) -> list:
    # An array would pass for a list of its rows.
    if isinstance(items, np.ndarray) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list with an entry per image; for one, use compare")
    if not (listed := list(items)):
        raise ValueError(f"{name} is empty")
    return listed


def _checked_levels(levels: Iterable[float]) -> list[float]:
    if not isinstance(levels, Iterable):
        raise TypeError(f"levels must be a list of numbers, such as [0.3, 0.5], not {levels!r}")
    numbers = [real_number("each level", level) for level in levels]
    if not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError(f"levels must be one or more finite numbers, not {numbers}")
    return numbers
