"""A model for boundary maps: a watershed merged by the mean boundary, with a learned correction."""

from collections.abc import Sequence

import numpy as np

from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.columns import HIDDEN_DISTANCES, PLAIN_FEATURES
from typicalcut.agglomeration.merging import Agglomeration, Inference
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.core.image import Image
from typicalcut.models.model import MARGINS, Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.boundary_map import BoundaryMap
from typicalcut.nn.perceptron import perceptron_shapes
from typicalcut.nn.tensor import Layer
from typicalcut.preprocessing.normalization import Normalizer, normalized
from typicalcut.training.correction import corrected
from typicalcut.training.validation import Half, Trial, Validation, View, validate

_FEATURES = tuple(
    name for name in PLAIN_FEATURES if name not in HIDDEN_DISTANCES and "percent" not in name
)


def learn_boundary_map(
    pictures: Sequence[Image], parts: Sequence[Half], most_vi: float, workers: int
) -> tuple[StagedModel, Validation] | None:
    """None if the mean boundary alone has a VI over `most_vi`. The pictures have one channel."""
    halves = [
        [(normalized(pictures[at], "range"), labels) for at, labels in part] for part in parts
    ]
    contrast = sum(_boundary_contrast(*pair) for half in halves for pair in half)
    ndim = len(pictures[0].shape)
    model = StagedModel(
        layout=Layout(ndim, 1),
        normalizer=Normalizer("range"),
        predictor=BoundaryMap(contrast < 0, pictures[0].spacing),
        oversegmentation=Oversegmentation(None, follows_steps=False),
        classifier=_mean_boundary(),
        agglomeration=Agglomeration(Inference()),
        margin=MARGINS[ndim],
    )
    views = View.all([model] * 2, halves, workers)
    if validate(model, Trial.all([model] * 2, views, workers)).least_vi > most_vi:
        return None
    return corrected(model, views, workers)


def _boundary_contrast(picture: Image, labels: np.ndarray) -> float:
    """How much brighter the boundaries are than the rest, times their length."""
    values, a, b = picture.pixels[..., 1:, 0], labels[..., 1:], labels[..., :-1]
    return float((values[(a != b)] - values.mean()).sum())


def _mean_boundary() -> EdgeClassifier:
    """As a perceptron. Its nine levels span the means that a map can have."""
    layers = [
        Layer(np.zeros(shape, np.float32), np.zeros(shape[-1], np.float32))
        for shape in perceptron_shapes(len(_FEATURES), (16, 16))
    ]
    layers[0].weights[..., _FEATURES.index("border.boundary"), 0] = 1
    layers[1].weights[..., 0, 0] = 1
    layers[2].weights[..., 0, 0], layers[2].bias[0] = -8, 5
    return EdgeClassifier(_FEATURES, layers)
