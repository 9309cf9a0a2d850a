"""A network's layers in a model file: signed bytes in base64, and a scale for each input."""

import base64
import math

import numpy as np

from typicalcut.models.files.fields import Fields, field, number_field
from typicalcut.nn.tensor import Layer

_STEPS = 127


def layer_fields(layer: Layer) -> Fields:
    rows = layer.weights.reshape(-1, len(layer.bias)).astype(np.float64)
    scales = np.array([float(f"{peak / _STEPS:.4g}") for peak in np.abs(rows).max(axis=1)])
    return {
        "bias": [float(f"{bias:.5g}") for bias in layer.bias],
        "scales": scales.tolist(),
        "weights": encoded(np.rint(rows / np.maximum(scales, 1e-30)[:, None])),
    }


def encoded(whole_numbers: np.ndarray) -> str:
    return base64.b64encode(whole_numbers.astype(np.int8).tobytes()).decode()


def as_stored(layers: list[Layer]) -> list[Layer]:
    """The layers as a file would hold them, so that saving a model does not change its results."""
    return [read_layer(layer_fields(layer), layer.weights.shape) for layer in layers]


def read_layers(fields: Fields, shapes: list[tuple[int, ...]]) -> list[Layer]:
    entries = field(fields, "layers", list)
    if len(entries) != len(shapes) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f"it is damaged: 'layers' must hold {len(shapes)} layers")
    return [read_layer(entry, shape) for entry, shape in zip(entries, shapes, strict=True)]


def read_layer(fields: Fields, shape: tuple[int, ...]) -> Layer:
    ins, outs, text = math.prod(shape[:-1]), shape[-1], field(fields, "weights", str)
    try:
        steps = np.frombuffer(base64.b64decode(text, validate=True), np.int8).reshape(ins, outs)
    except ValueError:
        raise ValueError(f"it is damaged: 'weights' must be {ins}×{outs} bytes in base64") from None
    weights = steps * number_field(fields, "scales", (ins,))[:, None]
    bias = number_field(fields, "bias", (outs,))
    if max(np.abs(weights).max(), np.abs(bias).max()) > 1e4:
        raise ValueError("it is damaged: a layer's weights are far too large")
    return Layer(weights.astype(np.float32).reshape(shape), bias.astype(np.float32))
