"""A first pass over the tiles, for what depends on the whole image's values."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image, frames_of, spatial_image
from typicalcut.core.pixels import ByteScale, channels_kept, measure_byte_scale
from typicalcut.preprocessing.sampling import Sample, grid_positions, sample_positions
from typicalcut.tiling.running import Source, mask_of
from typicalcut.tiling.tiles import Tile, cut_tiles


class Reader(NamedTuple):
    """Turns any window into the same part of what the whole image would become in memory."""

    channels: int  # less an opaque alpha
    scale: ByteScale
    spacing: tuple[float, ...] | None
    changes: tuple[Callable[[Image], Image], ...] = ()

    def __call__(self, window: np.ndarray) -> Image:
        pixels = np.ascontiguousarray(self.scale(np.ma.getdata(window)[..., : self.channels]))
        block = spatial_image(pixels, mask_of(window), self.spacing)
        for change in self.changes:
            block = change(block)
        return block


class Survey(NamedTuple):
    reader: Reader
    sample: Sample
    area: int
    digest: str  # of the pixels and the mask


def survey(source: Source, wanted: int | None) -> Survey:
    """`wanted` is the number of channels that a model takes."""
    tiles, size, grid = (
        cut_tiles(source.shape),
        math.prod(source.shape),
        grid_positions(source.shape),
    )
    scattered = sample_positions(size)
    positions = np.concatenate([scattered, (scattered - 1) % size, grid.ravel()])
    reports = source.map("measuring", partial(_report, positions), tiles)
    places, values, shown, bounds, areas, digests = zip(*reports, strict=True)
    order = np.argsort(np.concatenate(places))
    sample, is_shown = np.concatenate(values)[order], np.concatenate(shown)[order]
    bounding = np.concatenate(bounds) if sum(areas) else sample
    channels = channels_kept(bounding, wanted)
    sample, bounding = sample[:, :channels], bounding[:, :channels]

    def everywhere(test: Callable[[np.ndarray], bool]) -> bool:
        task = partial(_passes, test, channels)
        return test(sample) and all(source.map("measuring", task, tiles))

    scale = measure_byte_scale(np.array([bounding.min(), bounding.max()]), everywhere)
    bounding, ends = scale(bounding), [len(scattered), 2 * len(scattered)]
    pixels, before, on_grid = np.split(scale(sample), ends)
    both = np.logical_and(*np.split(is_shown, ends)[:2])
    pixels, before = (pixels[both], before[both]) if both.any() else (bounding, bounding)
    digest = hashlib.sha256(b"".join([f"{source.shape}{sample.dtype}".encode(), *digests]))
    return Survey(
        Reader(channels, scale, source.spacing),
        Sample(pixels, before, bounding, on_grid.reshape(*grid.shape, -1)),
        sum(areas),
        digest.hexdigest(),
    )


def pixels_digest(image: Image, workers: int) -> str:
    """Of every channel of every frame."""
    found = []
    for frame in frames_of(image):
        source = Source(frame.pixels, frame.shape, workers)
        found += source.map("measuring", _window_digest, cut_tiles(frame.shape))
    return hashlib.sha256(b"".join(found)).hexdigest()


def _window_digest(_: Tile, window: np.ndarray) -> bytes:
    return hashlib.sha256(np.ma.getdata(window).data).digest()


def _report(positions: np.ndarray, tile: Tile, window: np.ndarray) -> tuple:
    """The tile's part of the sample and which of that is shown; its bounds, area and digest."""
    pixels, mask = np.ma.getdata(window), mask_of(window)
    rows, digest = pixels.reshape(-1, pixels.shape[-1]), hashlib.sha256(pixels.data)
    mine, local = tile.locate(positions)
    shown, kept = np.ones(len(local), bool), pixels
    if mask is not None:
        shown, kept = mask.ravel()[local], pixels[mask]
        digest.update(mask.tobytes())
    bounds = rows[:0]
    if kept.size:
        # Whole rows first, since NumPy is slow when its inner loop is as short as the channels.
        ends = (
            end(end(kept, axis=0).reshape(-1, rows.shape[1]), axis=0) for end in (np.min, np.max)
        )
        bounds = np.stack(list(ends))
    if not np.isfinite(bounds).all():
        first = np.argwhere(~np.isfinite(pixels))[0, :-1] + [part.start for part in tile.window]
        raise ValueError(
            f"image has NaN or infinite values, as at {tuple(first.tolist())}; "
            "fill them in, or leave them out with a mask"
        )
    return mine, rows[local], shown, bounds, kept.size // rows.shape[1], digest.digest()


def _passes(test: Callable[[np.ndarray], bool], channels: int, _: Tile, window: np.ndarray) -> bool:
    return test(np.ma.getdata(window)[..., :channels])
