"""Prediction at every scale, by one 2D U-Net on an image pyramid and on a volume's sections.

The network says at each pixel whether the nearest object would suit a coarser level, so objects of
very different sizes can share an image. Sections along all three axes are averaged.

References
----------
Chen, Yang, Wang, Xu and Yuille, "Attention to Scale", CVPR 2016.
Stringer, Wang, Michaelos and Pachitariu, "Cellpose", Nature Methods, 2021.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from typicalcut._numba.threads import run_all, spans
from typicalcut.core.image import Image
from typicalcut.nn.cells import to_pixels
from typicalcut.nn.outputs import BASIC_OUTPUTS, CENTRE_OUTPUTS, SCALE_LIMIT, SCALE_OUTPUTS
from typicalcut.nn.prediction import Prediction, named_maps
from typicalcut.nn.tensor import Runner
from typicalcut.nn.unet import UNet
from typicalcut.preprocessing.exposure import compressed
from typicalcut.preprocessing.multiscale import halved, zoomed

NEEDED_OUTPUTS = BASIC_OUTPUTS + CENTRE_OUTPUTS + SCALE_OUTPUTS
USUAL_DIAMETER = 30.0  # pixels; what the network knows best
_CENTRE_Y, _CENTRE_X, _LOG_RADIUS, _TOO_LARGE, _LARGE = range(
    len(BASIC_OUTPUTS), len(NEEDED_OUTPUTS)
)
_MOST_STRETCH = 3.0  # Sections across thicker slices than this show little but interpolation.
_SURE = 2  # the log-odds from which one level alone counts
_THIN = 1.5  # in units of the smallest spacing
_LEAST_SLICES = 4
_BATCH_PIXELS = 1 << 18


@dataclass(frozen=True, eq=False)
class Pyramid:
    """`levels` counts the image itself and its halvings, after it is magnified by `zoom`."""

    network: UNet
    levels: int
    zoom: float = 1.0
    spacing: tuple[float, ...] | None = None  # of an image that states none
    slab: int = 1  # 2 averages thin sections in pairs; the other two directions tell them apart

    encoder: ClassVar[None] = None

    def __call__(self, picture: Image, diameter: float | None, workers: int) -> Prediction:
        """The pixels are z-scores. Given the objects' `diameter`, one level will do."""
        if diameter is not None:
            return replace(self, levels=1, zoom=USUAL_DIAMETER / diameter)(picture, None, workers)
        spacing = picture.spacing or self.spacing or (1.0,) * len(picture.shape)
        scores = with_channels(picture.pixels, self.network.architecture.channels)
        shape, steps = (1, *scores.shape[:-1])[-3:], (1, *spacing)[-3:]
        planes = np.moveaxis(scores.reshape(*shape, -1), -1, 0)
        normals = section_normals(picture.shape, spacing)
        is_solid = len(normals) == 3
        maps, centres = np.zeros((2, 4, *shape), np.float32)

        def add_sections(normal: int, part: slice, threads: int) -> None:
            down, across = (axis for axis in range(3) if axis != normal)
            stack, to_maps, to_centres = (
                np.moveaxis(array, 1 + normal, 1)[:, part] for array in (planes, maps, centres)
            )
            slab = slabs[normal]
            stack = halved(stack, (1,)) if slab == 2 else stack
            found = self._fused(stack, (steps[down], steps[across]), threads)
            for first in range(slab):
                shared = found[:, : to_maps[0, first::slab].shape[0]]
                to_maps[:, first::slab] += shared[:_CENTRE_Y]
                for to, kind in ((down, _CENTRE_Y), (across, _CENTRE_X), (3, _LOG_RADIUS)):
                    to_centres[to, first::slab] += shared[kind]

        slabs = [self.slab if is_solid and step < _THIN else 1 for step in steps]
        for normal in normals:
            slab = slabs[normal]
            batches = spans(-(-shape[normal] // slab), math.prod(shape) // slab // _BATCH_PIXELS)
            threads = max(1, workers // len(batches))
            jobs = [(normal, slice(slab * a, slab * b), threads) for a, b in batches]
            run_all(lambda job: add_sections(*job), jobs, workers)
        if is_solid:
            maps /= 3
            centres /= np.array([2, 2, 2, 3], np.float32).reshape(4, 1, 1, 1)
        values = compressed(scores)
        return Prediction(
            maps=maps,
            values=values.reshape(*shape, -1),
            colors=(values * 32 + 128).clip(0, 255).astype(np.uint8),
            spacing=spacing,
            axes=[
                axis
                for axis in range(len(spacing))
                if is_solid or axis + 3 - len(spacing) not in normals
            ],
            centres=centres,
        )

    def _fused(self, stack: np.ndarray, steps: tuple[float, float], workers: int) -> np.ndarray:
        """The maps of (channels, sections, y, x), each pixel's from the level that suits it."""
        zoom = self.zoom * steps[0], self.zoom * steps[1]
        shape = tuple(math.ceil(side * by) for side, by in zip(stack.shape[2:], zoom, strict=True))
        fused = self._blended(zoomed(stack, shape, zoom), self.levels, workers)
        fused[_LOG_RADIUS] -= math.log2(self.zoom)
        return zoomed(fused[:_TOO_LARGE], stack.shape[2:], (1 / zoom[0], 1 / zoom[1]))

    def _blended(self, stack: np.ndarray, levels: int, workers: int) -> np.ndarray:
        maps = self._maps(stack, workers)
        if levels > 1 and max(stack.shape[2:]) > SCALE_LIMIT and maps[_TOO_LARGE].max() > -_SURE:
            _blend(maps, self._blended(halved(stack), levels - 1, workers))
        return maps

    def _maps(self, stack: np.ndarray, workers: int) -> np.ndarray:
        design = self.network.architecture
        cells = self.network.forward(np.moveaxis(compressed(stack), 0, -1), Runner(workers)).outputs
        maps = to_pixels(cells, stack.shape[1:], design.spacing, len(design.outputs), workers)
        return named_maps(self.network, maps, NEEDED_OUTPUTS)


def section_normals(shape: tuple[int, ...], spacing: tuple[float, ...]) -> list[int]:
    """The axes of (z, y, x) across which an image is cut into pictures for the network."""
    if len(shape) == 2:
        return [0]
    if min(shape) < _LEAST_SLICES:
        return [int(np.argmin(shape))]
    return [0, 1, 2] if max(spacing) <= _MOST_STRETCH else [int(np.argmax(spacing))]


def _blend(fine: np.ndarray, coarse: np.ndarray) -> None:
    """Move `fine` towards `coarse` where the two together find the objects too large for it."""
    # The coarse level may only object: it can take a whole field of small objects for one.
    large = np.minimum(coarse[_LARGE], np.float32(0))
    log_odds = fine[_TOO_LARGE] + zoomed(large, fine.shape[2:], (2, 2))
    share = (log_odds / (2 * _SURE) + 0.5).clip(0, 1)  # a hard sigmoid, so often exactly 0
    if share.any():
        coarse[_LOG_RADIUS] += 1
        for mine, theirs in zip(fine[:_TOO_LARGE], coarse, strict=False):
            change = zoomed(theirs, fine.shape[2:], (2, 2))
            change -= mine
            mine += np.multiply(change, share, out=change)


def with_channels(scores: np.ndarray, count: int) -> np.ndarray:
    """Channels that are missing show the mean, and those that are too many are added up."""
    given = scores.shape[-1]
    if given == count:
        return scores
    if given < count:
        mean = scores[..., 0] if given == 1 else scores.mean(axis=-1)
        return np.stack([*np.moveaxis(scores, -1, 0), *[mean] * (count - given)], axis=-1)
    groups = [scores[..., first::count] for first in range(count)]
    return np.stack([x.sum(axis=-1) / np.float32(math.sqrt(x.shape[-1])) for x in groups], axis=-1)
