"""A network's layers in a model file: whole numbers, and a scale for each input."""

import math

import numpy as np

from typicalcut.models.fields import Fields, field, number_field
from typicalcut.nn.tensor import Layer

_STEPS = 127


def layer_fields(layer: Layer) -> Fields:
    rows = layer.weights.reshape(-1, len(layer.bias)).astype(np.float64)
    scales = np.array([float(f"{peak / _STEPS:.4g}") for peak in np.abs(rows).max(axis=1)])
    return {
        "bias": [float(f"{bias:.5g}") for bias in layer.bias],
        "scales": scales.tolist(),
        "weights": np.rint(rows / np.maximum(scales, 1e-30)[:, None]).astype(int).tolist(),
    }


def as_stored(layers: list[Layer]) -> list[Layer]:
    """The layers as a file would hold them, so that saving a model does not change its results."""
    return [_read_layer(layer_fields(layer), layer.weights.shape) for layer in layers]


def read_layers(fields: Fields, name: str, shapes: list[tuple[int, ...]]) -> list[Layer]:
    entries = field(fields, name, list)
    if len(entries) != len(shapes) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f"it is damaged: {name!r} must hold {len(shapes)} layers")
    return [_read_layer(entry, shape) for entry, shape in zip(entries, shapes, strict=True)]


def _read_layer(fields: Fields, shape: tuple[int, ...]) -> Layer:
    ins, outs = math.prod(shape[:-1]), shape[-1]
    weights = (
        number_field(fields, "weights", (ins, outs))
        * number_field(fields, "scales", (ins,))[:, None]
    )
    bias = number_field(fields, "bias", (outs,))
    if max(np.abs(weights).max(), np.abs(bias).max()) > 1e4:
        raise ValueError("it is damaged: a layer's weights are far too large")
    return Layer(weights.astype(np.float32).reshape(shape), bias.astype(np.float32))
