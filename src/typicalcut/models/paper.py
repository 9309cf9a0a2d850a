"""The paper's method with nothing to tune: colour affinities and one typical cut."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.cuts.typical import swept_cut, typical_cut
from typicalcut.models.fields import Fields
from typicalcut.models.model import Functions, Model, Options
from typicalcut.preprocessing.normalization import denoised, sample_positions, well_exposed

# Chosen on the BSDS500 training split, and on synthetic and electron-microscope volumes.
_TYPICAL_QUANTILE = 0.7
# By number of axes. A volume has more ways round a wall, so its walls must repel harder.
_TYPICAL_COUPLING = {2: 1.4, 3: 2.6}
_REPULSION = {2: 0.25, 3: 1.3}
_NOISE_LIMIT = 2.0
_SPECK_SHARE = 1 / 300
_LEAST_SPECK = 16
_MOST_VOXELS = 512  # A larger volume holds more objects, not larger ones.
_MOST_ASPECT = 8  # So does a longer strip.
_SEARCH_STEPS = 6
_Q = 6


class PaperModel(Model):
    """The paper's affinity, with a temperature that the picture's noise sets."""

    _kind = "paper"

    def _fields(self) -> Fields:
        return {}

    @classmethod
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
        return cls()

    def _segment(self, picture: Image, options: Options) -> Segmentation:
        picture = well_exposed(picture)
        return replace(_paper_cut(picture, options), _image=picture.pixels)

    def __repr__(self) -> str:
        return "<Model: paper>"


def _paper_cut(picture: Image, options: Options) -> Segmentation:
    positions = noise_positions(picture.shape)
    limit = smoothing_limit(differences(picture, positions), picture.pixels.shape[-1])
    smooth = denoised(picture, limit)
    if options.min_size is None:
        speck = default_min_size(picture.shape, area_of(picture), options.n_segments)
        options = options._replace(min_size=speck)
    temperature = temperature_for(
        differences(smooth, positions), picture.pixels.shape, picture.spacing
    )
    return cut_to_count(partial(cut_smooth, smooth, options), temperature, options.n_segments)


def smoothing_limit(differences: np.ndarray, channels: int) -> int:
    return round(_NOISE_LIMIT * _typical(differences) / channels)


def temperature_for(
    differences: np.ndarray, shape: tuple[int, ...], spacing: tuple[float, ...] | None
) -> float:
    """`differences` are those of the smoothed picture, and `shape` includes its channels."""
    epsilon = float(shape[-1])
    # One grey level per channel is always noise, so flat areas hold together.
    noise = max(_typical(differences), epsilon)
    # More neighbours order at a weaker coupling.
    distances = neighbourhood((2,) * (len(shape) - 1), 1, spacing).distances
    coupling = _TYPICAL_COUPLING[len(shape) - 1] * 2 / sum(1 / distance for distance in distances)
    return 1 / (epsilon + noise) / coupling


def cut_smooth(smooth: Image, options: Options, temperature: float) -> Segmentation:
    near, epsilon = neighbourhood(smooth.shape, 1, smooth.spacing), smooth.pixels.shape[-1]
    # Without a little repulsion across strong edges, closed contours dissolve.
    graph = ColorGraph(
        smooth, near, float(epsilon), repulsion=_REPULSION[len(smooth.shape)] * temperature
    )
    return cut_pixels(graph, _Q, options, temperature)


def cut_pixels(graph: GridGraph, q: int, options: Options, temperature: float) -> Segmentation:
    method, min_size, workers = options.method, options.min_size, options.workers
    if options.sweeps:
        return swept_cut(graph, temperature, q, options.sweeps, min_size or 0, workers)
    return typical_cut(
        graph,
        temperature=temperature,
        q=q,
        method=method,
        min_size=min_size,
        workers=workers,
        device=options.device,
    )


def area_of(picture: Image) -> int:
    return math.prod(picture.shape) if picture.mask is None else int(picture.mask.sum())


def speck_size(area: int, n_segments: int | None) -> int:
    """The default `min_size`."""
    return int(min(max(area * _SPECK_SHARE, _LEAST_SPECK), area / (20 * (n_segments or 1))))


def default_min_size(shape: tuple[int, ...], area: int, n_segments: int | None) -> int:
    """`speck_size`, within the most that suits this model."""
    for_strip = max(int(_MOST_ASPECT * min(shape) ** 2 * _SPECK_SHARE), _LEAST_SPECK)
    return min(speck_size(area, n_segments), _MOST_VOXELS if len(shape) == 3 else for_strip)


def cut_to_count(
    cut_at: Callable[[float], Segmentation], temperature: float, n_segments: int | None
) -> Segmentation:
    """The cut at `temperature`, or at one nearby that gives `n_segments`."""
    best = cut_at(temperature)
    if n_segments is None:
        return best
    count = best.n_segments
    for step in range(_SEARCH_STEPS):
        if count == n_segments:
            break
        temperature *= 2 ** ((1 if count < n_segments else -1) * 0.6**step)
        tried = cut_at(temperature)
        count = tried.n_segments
        best = min(best, tried, key=lambda result: abs(result.n_segments - n_segments))
    # The count jumps as the temperature moves; the hierarchy closes the last gap.
    return best if best.n_segments == n_segments else best.cut(n_segments=n_segments)


def noise_positions(shape: tuple[int, ...]) -> np.ndarray:
    return sample_positions(math.prod(shape))[:4096]


def differences(picture: Image, positions: np.ndarray) -> np.ndarray:
    """The L1 differences between the pixels at flat `positions` and their next neighbours."""
    pixels = picture.pixels.reshape(-1, picture.pixels.shape[-1])
    keep = np.empty(0, bool) if picture.mask is None else picture.mask.ravel()
    gaps = np.empty((len(picture.shape) * len(positions), pixels.shape[1]), np.float32)
    return gaps[: _fill_gaps(pixels, np.array(picture.shape), keep, positions, gaps)].sum(axis=1)


@kernel
def _fill_gaps(
    pixels: np.ndarray, shape: np.ndarray, keep: np.ndarray, positions: np.ndarray, out: np.ndarray
) -> int:
    found, step = 0, len(pixels)
    for length in shape:
        step //= length
        for here in positions:
            there = here + step
            if here // step % length < length - 1 and (not len(keep) or keep[here] & keep[there]):
                for channel in range(pixels.shape[1]):
                    out[found, channel] = abs(
                        np.float32(pixels[here, channel]) - np.float32(pixels[there, channel])
                    )
                found += 1
    return found


def _typical(differences: np.ndarray) -> float:
    """The difference that most pairs of neighbours stay under."""
    found = np.sort(differences)
    return float(found[int(found.size * _TYPICAL_QUANTILE)]) if found.size else 0.0
