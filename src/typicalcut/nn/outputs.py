"""What a network can predict for each pixel, by the names that model files use."""

from typing import NamedTuple

import numpy as np


class Output(NamedTuple):
    is_log_odds: bool
    prior: float  # where training starts
    importance: float  # in the loss


OUTPUTS = {
    # A boundary on the pixel, within 2 pixels, and within 6.
    "boundary": Output(True, -3, 2),
    "boundary_2": Output(True, -2, 1),
    "boundary_6": Output(True, -1, 0.5),
    "object": Output(True, 0, 2),
    # The way to the object's centre, in its radii, and that radius as log2(pixels / UNIT_RADIUS).
    "centre_y": Output(False, 0, 1.5),
    "centre_x": Output(False, 0, 1.5),
    "log_radius": Output(False, 0, 0.3),
    # The nearest object is wider than SCALE_LIMIT, so that half the resolution suits it better;
    # and it is wider than half that, so that this resolution suits it better than twice.
    "too_large": Output(True, -2, 0.5),
    "large": Output(True, -1, 0.5),
    # The picture is an everyday photograph.
    "photo": Output(True, 0, 1),
}
BASIC_OUTPUTS = ("boundary", "boundary_2", "boundary_6", "object")
ON, NEAR, AROUND, OBJECT = range(len(BASIC_OUTPUTS))
REACHES = (0, 2, 6)
CENTRE_OUTPUTS = ("centre_y", "centre_x", "log_radius")
SCALE_OUTPUTS = ("too_large", "large")

UNIT_RADIUS = 12.0
SCALE_LIMIT = 56.0  # pixels


def radii_of(log_radius: np.ndarray) -> np.ndarray:
    """In pixels. NumPy's `exp2` is vectorised only on AVX-512."""
    return np.exp(log_radius.clip(-4, 6) * np.float32(np.log(2))) * np.float32(UNIT_RADIUS)
