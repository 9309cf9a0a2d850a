"""Score segmentations against the truth: `compare` for one image, `evaluate` for a data set."""

from .foundations.metrics.evaluation import Evaluation
from .foundations.metrics.scores import Scores
from .foundations.metrics.scoring import compare, evaluate

__all__ = ["Evaluation", "Scores", "compare", "evaluate"]
