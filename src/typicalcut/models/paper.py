"""The paper's method with nothing to tune: colour affinities and one typical cut."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.cuts.typical import grid_cut, typical_cut
from typicalcut.inference.grid_gbp import TOLERANCE
from typicalcut.models.blocks import Blocks, Options, Result
from typicalcut.models.model import MARGINS, Model
from typicalcut.preprocessing.filters import denoised
from typicalcut.preprocessing.normalization import Normalization
from typicalcut.preprocessing.sampling import sample_positions

# Chosen on the BSDS500 training split, and on synthetic and electron-microscope volumes.
_TYPICAL_QUANTILE = 0.7
# By number of axes. A volume has more ways round a wall, so its walls must repel harder.
_TYPICAL_COUPLING = {2: 1.4, 3: 2.6}
_REPULSION = {2: 0.25, 3: 1.3}
_NOISE_LIMIT = 2.0
_SPECK_SHARE = 1 / 300
_LEAST_SPECK = 16
_MOST_SPECK = 512  # A larger image holds more objects, not larger ones.
_MOST_ASPECT = 8  # So does a longer strip.
_SEARCH_STEPS = 6
_SMOOTHING_REACH = 2
_Q = 6
# Most further sweeps would only settle the insides of specks, which are absorbed.
_TOLERANCE = 0.01


class PaperModel(Model):
    """The paper's affinity, with a temperature that the picture's noise sets."""

    _kind = "paper"

    def _run(self, image: Blocks[Result], options: Options) -> Result:
        image = image.mapped(Normalization.measure("stretch", image.sample()))
        positions = sample_positions(math.prod(image.shape))[:4096]
        noise = _typical(image.gather(_differences, positions))
        smooth = image.mapped(partial(denoised, limit=round(_NOISE_LIMIT * noise / image.channels)))
        temperature = _temperature(_typical(smooth.gather(_differences, positions)), image)
        if options.min_size is None:
            options = options._replace(min_size=_min_size(image, options.n_segments))
        margin = pixel_margin(image, options, _SMOOTHING_REACH)
        return smooth.cut(partial(_cut, temperature), options, margin)


def _temperature(noise: float, image: Blocks) -> float:
    ndim, epsilon = len(image.shape), float(image.channels)
    # More neighbours order at a weaker coupling.
    distances = neighbourhood((2,) * ndim, 1, image.spacing).distances
    coupling = _TYPICAL_COUPLING[ndim] * 2 / sum(1 / distance for distance in distances)
    # One grey level per channel is always noise, so flat areas hold together.
    return 1 / (epsilon + max(noise, epsilon)) / coupling


def _cut(temperature: float, smooth: Image, options: Options) -> Segmentation:
    near, epsilon = neighbourhood(smooth.shape, 1, smooth.spacing), float(smooth.pixels.shape[-1])

    def cut_at(temperature: float) -> Segmentation:
        # Without a little repulsion across strong edges, closed contours dissolve.
        graph = ColorGraph(smooth, near, epsilon, _REPULSION[len(smooth.shape)] * temperature)
        return cut_pixels(graph, _Q, options, temperature, _TOLERANCE)

    return cut_to_count(cut_at, temperature, options.n_segments)


def pixel_margin(image: Blocks, options: Options, reach: int) -> int:
    """`reach` is how far a weight depends on the pixels around it. A sweep carries it one more."""
    return max(16, options.sweeps + reach + 2) if options.sweeps else MARGINS[len(image.shape)]


def cut_pixels(
    graph: GridGraph, q: int, options: Options, temperature: float, tolerance: float = TOLERANCE
) -> Segmentation:
    method, min_size, workers = options.method, options.min_size, options.workers
    if options.sweeps or (len(graph.shape) == 2 and not method and options.device == "cpu"):
        return grid_cut(graph, temperature, q, options.sweeps, tolerance, min_size or 0, workers)
    return typical_cut(
        graph,
        temperature=temperature,
        q=q,
        method=method,
        min_size=min_size,
        workers=workers,
        device=options.device,
    )


def speck_size(area: int, n_segments: int | None) -> int:
    """The default `min_size`."""
    return int(min(max(area * _SPECK_SHARE, _LEAST_SPECK), area / (20 * (n_segments or 1))))


def _min_size(image: Blocks, n_segments: int | None) -> int:
    """`speck_size`, within the most that suits this model."""
    for_strip = max(int(_MOST_ASPECT * min(image.shape) ** 2 * _SPECK_SHARE), _LEAST_SPECK)
    most = _MOST_SPECK if len(image.shape) == 3 else min(for_strip, _MOST_SPECK)
    return min(speck_size(image.area, n_segments), most)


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


def _differences(picture: Image, positions: np.ndarray) -> np.ndarray:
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
