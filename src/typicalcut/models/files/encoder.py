"""What a model file says of its pretrained features: where they are, and the probe on them."""

import os
from pathlib import Path

import numpy as np

from typicalcut.models.files.fields import Fields, field, number_field, whole_field
from typicalcut.models.files.layers import layer_fields, read_layer
from typicalcut.nn.pretrained.encoder import DEPTHS, QUARTERS, Encoder
from typicalcut.nn.tensor import Layer


def feature_source(features: str | os.PathLike[str]) -> str:
    """A name on the model hub as it is, or a folder's full path."""
    if not isinstance(features, str | os.PathLike) or features == "":
        raise TypeError(f"features must be a name on the model hub or a folder, not {features!r}")
    is_folder = not isinstance(features, str) or Path(features).is_dir()
    return str(Path(features).resolve()) if is_folder else str(features)


def encoder_fields(encoder: Encoder) -> Fields:
    weights, bias = encoder.probe
    # A row for each quarter takes far less room than a row for each input.
    rows = layer_fields(Layer(weights.T, np.zeros(len(weights), np.float32)))
    return {
        "source": encoder.source,
        "sha256": encoder.digest,
        "width": len(weights) // DEPTHS,
        "bias": [float(f"{value:.5g}") for value in bias],
        "scales": rows["scales"],
        "weights": rows["weights"],
    }


def read_encoder(fields: Fields) -> Encoder:
    inputs = DEPTHS * whole_field(fields, "width", 1, 1 << 14)
    rows = read_layer({**fields, "bias": [0] * inputs}, (QUARTERS, inputs))
    probe = Layer(rows.weights.T.copy(), number_field(fields, "bias", (QUARTERS,)).astype("f4"))
    return Encoder(field(fields, "source", str), field(fields, "sha256", str), probe)
