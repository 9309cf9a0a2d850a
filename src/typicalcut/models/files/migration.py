"""Bring the fields of an earlier version's file to the present one. The labels stay the same.

Names and numbers are spelled out here, since the files that they describe can no longer change.
"""

import numpy as np

from typicalcut.models.files.fields import Fields, field, whole_field
from typicalcut.models.files.layers import encoded

_MAPS = ["boundary", "boundary_2", "boundary_6", "object"]
_SIDE = [
    *["size", "on_frame", "share_of_perimeter", "percent_of_image", "share_of_other_borders"],
    *["variance_z", "variance_y", "variance_x", *_MAPS],
    *["perimeter", "strength_of_other_borders", "neighbours", "color_spread"],
]
_BORDER = ["likeness", *_MAPS, "boundary_2_squared", "across_first_axis"]
_BORDER += [f"bin_{number}" for number in range(8)]
_PAIR = [
    *["histogram_distance_0", "histogram_distance_1", "histogram_distance_2"],
    *["texture_distance_0", "texture_distance_1", "context_distance"],
    *["separation_z", "separation_y", "separation_x"],
    *["color_distance", "color_distance_in_spreads", "border_weakness"],
    *["object_gap", "smaller_background", "larger_background", "contact"],
]
_FEATURES = [
    *(f"log.{side}.{name}" for side in ("smaller", "larger") for name in _SIDE),
    *(f"log.border.{name}" for name in ["length", *_BORDER]),
    *(f"log.pair.{name}" for name in _PAIR),
    *(f"log.gap.{name}_{number}" for name in ("mean", "deviation") for number in range(8)),
    "zero",
    *(f"border.{name}" for name in _BORDER),
    *(f"gap.texture_{number}" for number in range(32)),
    *(f"{name}_{number}" for name in ("gap.context", "border.context") for number in range(16)),
]
_EMBEDDING = ["distance", "angle", "spread_smaller", "spread_larger", "rank_smaller", "rank_larger"]
_EMBEDDING_FEATURES = [
    *(f"embedding_{number}.{name}" for number in range(5) for name in _EMBEDDING),
    *["embedding.salience_smaller", "embedding.salience_larger"],
]


def migrated(fields: Fields) -> Fields:
    """The paper's and single-level models have not changed."""
    if fields["version"] == 1 and fields.get("kind") == "level-by-level":
        return _from_version_1(fields)
    return fields


def _from_version_1(old: Fields) -> Fields:
    photos, ndim = field(old, "photos", bool), whole_field(old, "dimensions", 2, 3)
    channels, spacing = field(old, "channels", int), field(old, "spacing", list)
    smallest_object, has_features = field(old, "smallest_object", int), "features" in old
    foreground = {"min_size": smallest_object, "sureness": 0.75}
    return {
        "kind": "staged",
        "held_out": old.get("held_out"),
        "input": {"dimensions": ndim, "channels": channels, "spacing": None if photos else spacing},
        "margin": 96 if ndim == 2 else 32,
        "normalize": {
            "exposure": "stretch" if photos else "soft-stretch",
            "three_channels": photos and channels == 3,
            "area": 481 * 321 if photos else None,
        },
        "predict": {
            "method": "single pass",
            "centre": old.get("centre"),
            "mixing": old.get("mixing"),
            "pretrained": _layer(old["features"]) if has_features else None,
            "channels": channels,
            "spacing": spacing,
            "encoder": [[32], [32, 32], [32, 32], [32, 32]],
            "decoder": [[32], [16], [16]],
            "outputs": _MAPS,
            "layers": [_layer(layer) for layer in field(old, "contours", list)],
        },
        "oversegment": {
            "follows_steps": old.get("follows_steps"),
            "foreground": foreground if smallest_object else None,
        },
        "weigh_edges": {
            "features": _FEATURES + _EMBEDDING_FEATURES * has_features,
            "widths": [32, 16],
            "layers": [_layer(layer) for layer in field(old, "judge", list)],
        },
        "merge": {"sweeps": 2, "strength": 0.125, "calibration": old.get("calibration")},
    }


def _layer(old: object) -> Fields:
    try:
        weights = np.array(old["weights"])  # type: ignore[index]
        if weights.dtype.kind == "i" and np.abs(weights).max() <= 127:
            return {**old, "weights": encoded(weights)}  # type: ignore[dict-item]
    except (TypeError, ValueError, KeyError):
        pass
    raise ValueError("it is damaged: a layer's 'weights' must be rows of small whole numbers")
