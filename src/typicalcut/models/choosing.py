"""Which built-in model suits an image, when the user names none. All such guessing is here."""

from collections.abc import Sequence

import numpy as np

from typicalcut.models.blocks import Blocks, Options
from typicalcut.models.graphic import CLEAR, FAINT, Patches
from typicalcut.models.loading import as_model
from typicalcut.models.model import Model

_NARROWEST = 24  # The networks need this much context.
_MANY_PATCHES = 256


def default_model(frames: Sequence[Blocks], options: Options) -> Model:
    """One for all frames. The one that shows the most decides."""
    image = max(frames, key=_detail) if len(frames) > 1 else frames[0]
    if options.method or options.sweeps or len(image.shape) == 3 or min(image.shape) < _NARROWEST:
        return as_model("paper")
    return as_model("graphic" if options.device == "cpu" and _is_flat(image) else "photo")


def _detail(image: Blocks) -> int:
    return int(np.count_nonzero(image.sample().pixels != image.sample().before))


def _is_flat(image: Blocks) -> bool:
    """Whether it is a flat graphic, a mask or a label image."""
    pixels, before = (rows[:1024].astype(np.float32) for rows in image.sample()[:2])
    steps = np.abs(pixels - before).mean(axis=1)
    changes = steps[steps > 0]
    # This quick look turns nearly every photo and micrograph away.
    is_sharp = 2 * np.count_nonzero(changes < FAINT) <= len(changes) + 16
    may_be_labels = image.channels == 1 and 4 * len(changes) <= len(steps)
    if not (may_be_labels or (is_sharp and 2 * len(changes) <= len(steps))):
        return False
    patches = Patches.of(image.middle())
    count, levels = len(patches.sizes) - 1, patches.levels
    # Smoothed outlines, noise and texture all make many patches that are small or thin.
    mostly_solid = 3 * np.count_nonzero(patches.solid[1:]) >= 2 * count
    # A photo that was enlarged by repeating its pixels has very many patches, and often alike.
    most_faint = len(levels) / (2 if count < _MANY_PATCHES else 6)
    return patches.are_labels or bool(
        mostly_solid and np.count_nonzero(levels < CLEAR) <= most_faint
    )
