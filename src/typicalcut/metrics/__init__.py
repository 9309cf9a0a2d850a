"""Score segmentations against the truth: `compare` for one image, `evaluate` for a data set."""

from typicalcut.metrics.evaluation import Evaluation
from typicalcut.metrics.scores import Scores
from typicalcut.metrics.scoring import compare, evaluate

__all__ = ["Evaluation", "Scores", "compare", "evaluate"]


def __dir__() -> list[str]:
    """The modules of this package are not public."""
    return __all__
