"""Score segmentations against the truth: `compare` for one image, `evaluate` for a data set."""

from typicalcut.foundations.metrics.evaluation import Evaluation
from typicalcut.foundations.metrics.scores import Scores
from typicalcut.foundations.metrics.scoring import compare, evaluate

__all__ = ["Evaluation", "Scores", "compare", "evaluate"]
