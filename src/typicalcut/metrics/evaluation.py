"""A data set's scores at each level and at the best ones, pooled as the BSDS benchmark does."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from typicalcut.metrics.scores import TITLES, Scores, Tally, pooled, precision_recall_f

_POINTS_BETWEEN_LEVELS = 100


class Evaluation:
    """The scores of a data set. It prints as a table.

    Get one from `evaluate`. The constructor is not public.

    Attributes
    ----------
    best_common : Scores
        Each score at the one level that is best for it over the whole set ("ODS").
        The parts of a score, such as precision and recall, are at that score's level.
    best_levels : dict
        Those levels, for "covering", "pri", "vi", "instance_f1" and "boundary_f".
    best_per_image : Scores
        Each score with every image at its own best level ("OIS").
    levels : tuple of float
        The levels that were scored.
    by_level : list of Scores
        The whole set at each level.
    by_image : list of lists of Scores
        Each image at each level.
    """

    def __init__(self, images: Sequence[Sequence[Tally]], levels: Sequence[float]) -> None:
        totals = [pooled(tallies) for tallies in zip(*images, strict=True)]
        self.levels = tuple(levels)
        self.by_level = [Scores(total) for total in totals]
        self.by_image = [[Scores(tally) for tally in tallies] for tallies in images]
        self.best_per_image = Scores(pooled([_best(tallies)[0] for tallies in images]))
        best, indices = _best(totals)
        self.best_levels = {name: self.levels[index] for name, index in indices.items()}
        if "boundary_f" in best and len(totals) > 1:
            best["boundary_f"], self.best_levels["boundary_f"] = _best_on_curve(totals, levels)
        self.best_common = Scores(best)

    def __repr__(self) -> str:
        common, own = _cells(self.best_common), _cells(self.best_per_image)
        if len(self.levels) == 1:
            return "\n".join(f"{title:<20}{cell}" for title, cell in common.items())
        levels = {TITLES[name]: f"{level:.4g}" for name, level in self.best_levels.items()}
        lines = [f"{'':<20}{'best common':<13}{'at level':<10}best per image"]
        for title, cell in common.items():
            lines.append(f"{title:<20}{cell:<13}{levels.get(title, ''):<10}{own[title]}")
        return "\n".join(lines)


def _cells(scores: Scores) -> dict[str, str]:
    figures = {TITLES[name]: f"{score:.4f}" for name, score in scores.as_dict().items()}
    return figures | {title: f"{count:,}" for title, count in scores._counts().items()}


def _best(tallies: Sequence[Tally]) -> tuple[Tally, dict[str, int]]:
    """For each main score, the counts at its best level, and the index of that level."""
    scores = [Scores(tally) for tally in tallies]
    indices = {}
    for name in tallies[0]:
        choose = np.argmin if name == "vi" else np.argmax
        indices[name] = int(choose([getattr(score, name) for score in scores]))
    return {name: tallies[index][name] for name, index in indices.items()}, indices


def _best_on_curve(totals: Sequence[Tally], levels: Sequence[float]) -> tuple[np.ndarray, float]:
    """The benchmark joins the levels' precision and recall by lines, and searches along them."""
    corners = sorted(
        (level, *precision_recall_f(total["boundary_f"])[:2])
        for level, total in zip(levels, totals, strict=True)
    )
    lines = [np.linspace(start, end, _POINTS_BETWEEN_LEVELS) for start, end in pairwise(corners)]
    points = [
        (np.array([precision, 1, recall, 1]), float(level))
        for level, precision, recall in np.concatenate(lines)
    ]
    return max(points, key=lambda point: precision_recall_f(point[0])[2])
