"""Settling, once, what depends on the whole image's values."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image, spatial_image
from typicalcut.core.pixels import ByteScale, channels_kept, measure_byte_scale
from typicalcut.preprocessing.normalization import Exposure, Sample, sample_positions
from typicalcut.tiling.running import Source
from typicalcut.tiling.tiles import Tile, cut_tiles


class Normalization(NamedTuple):
    """Turns any window into the same part of what the whole image would become in memory."""

    channels: int  # less an opaque alpha
    scale: ByteScale
    sample: Sample  # on that scale
    spacing: tuple[float, ...] | None
    exposure: Exposure | None = None

    def __call__(self, pixels: np.ndarray) -> Image:
        scaled = np.ascontiguousarray(self.scale(pixels[..., : self.channels]))
        return spatial_image(self.exposure(scaled) if self.exposure else scaled, None, self.spacing)

    def exposed(self, measure: Callable[[Sample], Exposure]) -> "Normalization":
        return self._replace(exposure=measure(self.sample))


def measure(source: Source, wanted: int | None) -> tuple[Normalization, str]:
    """The image's normalization, and a digest of its pixels."""
    tiles, size = cut_tiles(source.shape), math.prod(source.shape)
    positions = sample_positions(size)
    positions = np.concatenate([positions, (positions - 1) % size])
    reports = source.map("measuring", partial(_report, positions), tiles)
    places, values, bounds, digests = zip(*reports, strict=True)
    sample = np.concatenate(values)[np.argsort(np.concatenate(places))]
    bounding = np.concatenate(bounds)
    channels = channels_kept(bounding, wanted)
    sample, bounding = sample[:, :channels], bounding[:, :channels]

    def everywhere(test: Callable[[np.ndarray], bool]) -> bool:
        task = partial(_passes, test, channels)
        return test(sample) and all(source.map("measuring", task, tiles))

    scale = measure_byte_scale(np.array([bounding.min(), bounding.max()]), everywhere)
    pixels, before = np.split(scale(sample), 2)
    digest = hashlib.sha256(b"".join([f"{source.shape}{sample.dtype}".encode(), *digests]))
    return Normalization(
        channels, scale, Sample(pixels, before, scale(bounding)), source.spacing
    ), digest.hexdigest()


def _report(
    positions: np.ndarray, tile: Tile, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bytes]:
    if np.ma.is_masked(pixels):
        raise ValueError("an image in tiles cannot have masked pixels or nodata; fill them in")
    rows = pixels.reshape(-1, pixels.shape[-1])
    # Whole rows first, since NumPy is slow when its innermost loop is as short as the channels.
    ends = (end(end(pixels, axis=0).reshape(-1, rows.shape[1]), axis=0) for end in (np.min, np.max))
    bounds = np.stack(list(ends))
    if not np.isfinite(bounds).all():
        first = np.argwhere(~np.isfinite(pixels))[0, :-1] + [part.start for part in tile.window]
        raise ValueError(
            f"image has NaN or infinite values, as at {tuple(first.tolist())}; fill them in"
        )
    mine, local = tile.locate(positions)
    return mine, rows[local], bounds, hashlib.sha256(pixels.data).digest()


def _passes(test: Callable[[np.ndarray], bool], channels: int, _: Tile, pixels: np.ndarray) -> bool:
    return test(pixels[..., :channels])
