"""Which built-in model suits an image, when the user names none. All such guessing is here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from typicalcut.core.image import cropped
from typicalcut.models.blocks import Blocks, InMemory, Options, Result
from typicalcut.models.files.fields import read_fields
from typicalcut.models.files.stages import read_network
from typicalcut.models.graphic import CLEAR, FAINT, Patches
from typicalcut.models.loading import DATA, as_model
from typicalcut.models.model import Model
from typicalcut.nn.tensor import Runner
from typicalcut.nn.unet import UNet

CHOOSER = DATA / "chooser.json"
_NARROWEST = 24  # The networks need this much context.
_MANY_PATCHES = 256
_DOUBT, _LEAN = 1.5, 5.0  # log-odds
_SURE = 0.77  # Photos seldom reach this confidence.
_GLANCE = 256  # pixels across


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Automatic(Model):
    """Stands for the built-in model that suits each image."""

    _kind = "automatic"

    lean: Callable[[], float] = float  # what a batch adds to the log-odds of a doubtful photo

    def _for(self, frames: Sequence[Blocks], options: Options) -> Model:
        image = max(frames, key=_detail) if len(frames) > 1 else frames[0]
        return as_model(self._name_for(image, options))

    def _name_for(self, image: Blocks, options: Options) -> str:
        if options.diameter:
            return "objects"
        if options.method or options.sweeps or min(image.shape[-2:]) < _NARROWEST:
            return "paper"
        if options.device == "cpu" and _is_flat(image):
            return "graphic"
        # Separate objects cannot be merged down to a given number, and have no use for a GPU.
        if options.n_segments or options.device != "cpu":
            return "photo" if len(image.shape) == 2 else "paper"
        if not _may_be_photo(image):
            return "objects"
        odds = photo_log_odds(image)
        odds += self.lean() if abs(odds) < _LEAN else 0
        if 0 < odds < _DOUBT and _finds_sure_objects(image, options):
            return "objects"
        return "photo" if odds > 0 else "objects"

    def _run(self, image: Blocks[Result], options: Options) -> Result:
        return self._for([image], options)._run(image, options)


def lean_of(images: Iterable[Blocks]) -> float:
    """For a batch of which these are a few. If most are alike, the doubtful ones follow them."""
    votes = [photo_log_odds(image) > 0 for image in images if _may_be_photo(image)]
    return _LEAN * ((3 * sum(votes) >= 2 * len(votes)) - (3 * sum(votes) <= len(votes)))


def _finds_sure_objects(image: Blocks, options: Options) -> bool:
    """A second opinion, from the objects model itself, on the middle of the picture."""
    block = image.middle()
    box = tuple(slice(max(side - _GLANCE, 0) // 2, (side + _GLANCE) // 2) for side in block.shape)
    middle = InMemory(cropped(block, box))
    if not middle.area:
        return False
    result = as_model("objects")._segment(middle, Options(workers=options.workers))
    areas = np.bincount(result.labels.ravel())[1:]
    return bool(np.sum(areas * np.asarray(result.confidence)) > _SURE * areas.sum())


def _may_be_photo(image: Blocks) -> bool:
    """Whether it is a picture in grey, RGB or RGBA."""
    return len(image.shape) == 2 and image.channels in (1, 3, 4)


def photo_log_odds(image: Blocks) -> float:
    """A small network's verdict, averaged over a thumbnail."""
    grid = image.sample().grid
    if image.area < math.prod(image.shape):
        # Masked pixels are 0, and would look like a dark field.
        grid = _mirrored_into(grid, np.count_nonzero(grid, axis=-1) == 0)
    return float(_chooser().forward(thumbnail(grid), Runner()).outputs.values[..., :4].mean())


def _mirrored_into(grid: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Each `hidden` pixel shows the one across the nearest edge, or else that edge."""
    from scipy.ndimage import distance_transform_edt

    if hidden.all():
        return grid
    nearest = distance_transform_edt(hidden, return_distances=False, return_indices=True)
    last = np.reshape(hidden.shape, (2, 1, 1)) - 1
    across = (2 * nearest - np.indices(hidden.shape)).clip(0, last)
    return grid[*np.where(hidden[*across], nearest, across)]


def thumbnail(grid: np.ndarray) -> np.ndarray:
    """A sample's grid as the chooser takes it: RGB, stretched from about -2 to 2."""
    values = np.broadcast_to(grid[..., :3], (*grid.shape[:2], 3)).astype(np.float32)
    ordered = np.sort(values.ravel()[::7])
    low, high = ordered[len(ordered) // 25], ordered[-1 - len(ordered) // 200]
    span = float(high) - float(low) or float(np.ptp(values)) or 1.0
    return ((values - low).clip(-span / 4, 2 * span) / np.float32(span / 4) - np.float32(2))[None]


@cache
def _chooser() -> UNet:
    return read_network(read_fields(CHOOSER))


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
