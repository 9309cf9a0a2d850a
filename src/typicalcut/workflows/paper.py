"""The paper's method with nothing to tune: colour affinities and one typical cut."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from ..algorithms.affinities import ColorGraph, neighbourhood
from ..algorithms.cuts.typical import typical_cut
from ..algorithms.preparing import denoised, sample_positions, well_exposed
from ..foundations.pixels import Picture
from ..foundations.segmentation import Segmentation
from .model import Fields, Functions, Model, Request

# Chosen on the BSDS500 training split.
_TYPICAL_QUANTILE = 0.7
_TYPICAL_COUPLING = 1.4
_REPULSION = 0.25
_NOISE_LIMIT = 2.0
_SPECK_SHARE = 1 / 300
_LEAST_SPECK = 16
_SEARCH_STEPS = 6


class PaperModel(Model):
    """The paper's affinity, with a temperature that the picture's noise sets."""

    _kind = "paper"

    def _fields(self) -> Fields:
        return {}

    @classmethod
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
        return cls()

    def _segment(self, picture: Picture, request: Request) -> Segmentation:
        picture = well_exposed(picture)
        return replace(_paper_cut(picture, request), _image=picture.pixels)

    def __repr__(self) -> str:
        return "<Model: paper>"


def _paper_cut(picture: Picture, request: Request) -> Segmentation:
    spacing, method, n_segments, min_size, workers, device = request
    near = neighbourhood(picture.shape, 1, spacing)
    limit = _NOISE_LIMIT * typical_difference(picture) / picture.pixels.shape[-1]
    smooth = denoised(picture, round(limit))
    if min_size is None:
        min_size = speck_size(picture, n_segments)
    epsilon = float(picture.pixels.shape[-1])

    def cut_at(temperature: float) -> Segmentation:
        # Without a little repulsion across strong edges, closed contours dissolve.
        graph = ColorGraph(smooth, near, epsilon, repulsion=_REPULSION * temperature)
        return typical_cut(
            graph,
            temperature=temperature,
            method=method,
            min_size=min_size,
            workers=workers,
            device=device,
        )

    # One grey level per channel is always noise, so flat areas hold together.
    noise = max(typical_difference(smooth), epsilon)
    # More neighbours order at a weaker coupling.
    coupling = _TYPICAL_COUPLING * 2 / sum(1 / distance for distance in near.distances)
    temperature = 1 / (epsilon + noise) / coupling
    return cut_to_count(cut_at, temperature, n_segments)


def speck_size(picture: Picture, n_segments: int | None) -> int:
    """The default `min_size`."""
    area = math.prod(picture.shape) if picture.mask is None else np.count_nonzero(picture.mask)
    return int(min(max(area * _SPECK_SHARE, _LEAST_SPECK), area / (20 * (n_segments or 1))))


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


def typical_difference(picture: Picture) -> float:
    """The L1 difference that most pairs of neighbours stay under."""
    pixels = picture.pixels.reshape(-1, picture.pixels.shape[-1])
    positions = sample_positions(len(pixels))[:4096]
    differences = []
    for axis, length in enumerate(picture.shape):
        step = math.prod(picture.shape[axis + 1 :])
        here = positions[positions // step % length < length - 1]
        if picture.mask is not None:
            here = here[picture.mask.flat[here] & picture.mask.flat[here + step]]
        steps = pixels.take(here, axis=0).astype(np.float32) - pixels.take(here + step, axis=0)
        differences.append(np.abs(steps).sum(axis=1))
    found = np.sort(np.concatenate(differences))
    return float(found[int(found.size * _TYPICAL_QUANTILE)]) if found.size else 0.0
