"""Scores, and the counts behind them, which add up over people and over images."""

from collections.abc import Callable, Sequence

import numpy as np

# Under the name of each main score, the sums from which it and its parts follow:
#   covering                  area weighted by overlap, area
#   pri                       index, images
#   vi                        split part, merge part, images
#   instance_f1, boundary_f   right, found, recalled, true
Tally = dict[str, np.ndarray]

TITLES = {
    "covering": "covering",
    "pri": "PRI",
    "vi": "VI",
    "vi_split": "VI split",
    "vi_merge": "VI merge",
    "instance_f1": "instance F1",
    "instance_precision": "instance precision",
    "instance_recall": "instance recall",
    "boundary_f": "boundary F",
    "boundary_precision": "boundary precision",
    "boundary_recall": "boundary recall",
}


def pooled(tallies: Sequence[Tally]) -> Tally:
    return {name: np.sum([tally[name] for tally in tallies], axis=0) for name in tallies[0]}


def precision_recall_f(counts: np.ndarray) -> tuple[float, float, float]:
    right, found, recalled, true = counts.tolist()
    if found == true == 0:
        return 1.0, 1.0, 1.0
    precision, recall = right / (found or 1), recalled / (true or 1)
    return precision, recall, 2 * precision * recall / (precision + recall or 1)


class Scores:
    """How well labels agree with the truth. All but VI run from 0 to 1, where 1 is best.

    Get them from `compare` or `evaluate`. The constructor is not public.

    Attributes
    ----------
    covering : float
        The mean, by area, of each true segment's best intersection over union (IoU).
    pri : float
        The probabilistic Rand index: the share of pairs of pixels that are rightly together
        or rightly apart.
    vi, vi_split, vi_merge : float
        The variation of information in bits, where 0 is best, and its two parts: from true
        segments that were split, and from those that were merged.
    instance_f1, instance_precision, instance_recall : float
        Of whole segments, where a match has an IoU above 0.5.
    boundary_f, boundary_precision, boundary_recall : float
        Of boundary pixels, matched one to one. `compare` works them out when first read.
    """

    def __init__(self, tally: Tally, tally_boundaries: Callable[[], Tally] | None = None) -> None:
        self._tally, self._tally_boundaries = tally, tally_boundaries
        self.covering = float(tally["covering"][0] / tally["covering"][1])
        self.pri = float(tally["pri"][0] / tally["pri"][1])
        self.vi_split, self.vi_merge = map(float, tally["vi"][:2] / tally["vi"][2])
        self.vi = self.vi_split + self.vi_merge
        instances = precision_recall_f(tally["instance_f1"])
        self.instance_precision, self.instance_recall, self.instance_f1 = instances

    @property
    def boundary_precision(self) -> float:
        return self._boundary_scores()[0]

    @property
    def boundary_recall(self) -> float:
        return self._boundary_scores()[1]

    @property
    def boundary_f(self) -> float:
        return self._boundary_scores()[2]

    def _boundary_scores(self) -> tuple[float, float, float]:
        if "boundary_f" not in self._tally:
            if self._tally_boundaries is None:
                raise AttributeError("boundary scores need evaluate(..., boundaries=True)")
            self._tally = self._tally | self._tally_boundaries()
        return precision_recall_f(self._tally["boundary_f"])

    def _counts(self) -> dict[str, int]:
        right, found, _, true = map(int, self._tally["instance_f1"])
        return {
            "objects found": right,
            "objects missed": true - right,
            "false objects": found - right,
        }

    def as_dict(self) -> dict[str, float]:
        """The scores by name; those of boundaries only if they have been worked out."""
        known = "boundary_f" in self._tally
        return {name: getattr(self, name) for name in TITLES if known or "boundary" not in name}

    def __repr__(self) -> str:
        main = (f"{TITLES[name]} {getattr(self, name):.4f}" for name in self._tally)
        return f"<Scores: {', '.join(main)}>"
