"""Changes of contrast that make images of any depth and exposure look alike to a model."""

from dataclasses import dataclass

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.preprocessing.sampling import Sample

_OUTLIERS = 0.001
_NOISE_RANGE = 24
_TYPICAL = 0.9  # the quantile of the deviations from the median that becomes 1
_MOST_RANGE = 30  # In a clean, sparse field that quantile is 0, and the peak sets the unit.
_MOST_COLORS = 3
_KNEE = np.float32(1.5)


@dataclass(frozen=True)
class Stretch:
    """One linear stretch to uint8 for all channels."""

    low: float
    high: float

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8 and (self.low, self.high) == (0, 255):
            return pixels
        exposed = np.empty(pixels.shape, np.uint8)
        _stretch(pixels.ravel(), self.low, 255 / (self.high - self.low or 1), exposed.ravel())
        return exposed


@dataclass(frozen=True)
class SoftStretch:
    """A stretch to uint8 for each channel, which levels off towards white."""

    lows: list[float]
    spans: list[float]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        rows = pixels.reshape(-1, pixels.shape[-1])
        even = np.empty(rows.shape, np.uint8)
        for values, low, span, out in zip(rows.T, self.lows, self.spans, even.T, strict=True):
            _stretch_softly(values, low, span, out)
        return even.reshape(pixels.shape)


@dataclass(frozen=True)
class Range:
    """A linear stretch to floats from 0 to 1, which leaves a map of probabilities as it is."""

    low: float
    high: float

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        values = np.subtract(pixels, self.low, dtype=np.float32)
        values /= np.float32(self.high - self.low or 1)
        return values.clip(0, 1, out=values)


def measure_range(sample: Sample) -> Range:
    return Range(*_limits(sample))


def _limits(sample: Sample) -> tuple[float, float]:
    # Only for bytes is the stable sort the quicker one.
    ordered = np.sort(sample.pixels, axis=None, stable=sample.pixels.dtype == np.uint8)
    spare = int(ordered.size * _OUTLIERS)
    low, high = float(ordered[spare]), float(ordered[-1 - spare])
    if low == high:  # Whatever there is to see is small.
        low, high = float(sample.bounding.min()), float(sample.bounding.max())
    return low, high


def measure_stretch(sample: Sample) -> Stretch:
    low, high = _limits(sample)
    if low >= 0 and high <= 255.5 and (high - low >= 128 or low == high):
        return Stretch(0.0, 255.0)
    if (low, high) == (0, 1) and sample.pixels.shape[-1] == 1 and sample.bounding.max() == 1:
        return Stretch(low, high)  # a mask
    # A larger gain would turn the steps between grey levels into edges.
    return Stretch(low, max(high, low + 32) if sample.pixels.dtype == np.uint8 else high)


def measure_soft_stretch(sample: Sample) -> SoftStretch:
    values = sample.pixels.astype(np.float64)
    ordered, spare = np.sort(values, axis=0), len(values) // 500
    # An empty field must stay dark, so noise is never stretched over much of the range.
    least = _NOISE_RANGE * np.median(np.abs(values - sample.before), axis=0)
    lows, spans = ordered[5 * spare].tolist(), []
    for channel, low in enumerate(lows):
        span = max(ordered[-1 - spare, channel] - low, least[channel])
        span = span or float(sample.bounding[:, channel].max()) - low
        spans.append(max(span, _NOISE_RANGE) if sample.pixels.dtype == np.uint8 else span or 1)
    return SoftStretch(lows, spans)


@kernel
def _stretch(values: np.ndarray, low: float, gain: float, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = min(max((values[at] - low) * gain + 0.5, 0.0), 255.0)


@kernel
def _stretch_softly(values: np.ndarray, low: float, span: float, out: np.ndarray) -> None:
    """`span` becomes two thirds of white, and only three times that is clipped."""
    for at in range(len(values)):
        above = min(max(values[at] - low, 0.0), 3 * span)
        out[at] = 340 * above / (above + span) + 0.5


@dataclass(frozen=True)
class ZScore:
    """A robust z-score for each channel. Nothing is clipped, so very bright objects do no harm."""

    medians: np.ndarray
    units: np.ndarray

    @staticmethod
    def of(pixels: np.ndarray, bounding: np.ndarray) -> "ZScore":
        """`pixels` has a sample in its rows, and `bounding` each channel's extremes among its."""
        medians = np.median(pixels, axis=0).astype(np.float32)
        ordered = np.sort(np.abs(pixels - medians), axis=0)
        # A few hot pixels must not set the peak.
        typical, peak = ordered[int(_TYPICAL * len(ordered))], ordered[-1 - len(ordered) // 4000]
        units = np.maximum(typical, peak / _MOST_RANGE)
        if not units.all():  # Whatever there is to see is too small for the sample.
            spread = np.maximum(bounding.max(axis=0) - medians, medians - bounding.min(axis=0))
            units = np.where(units > 0, units, spread / _MOST_RANGE)
        units = np.where(units > 0, units, 1).astype(np.float32)
        # A trace of the overall hue stays, as it tells a stain from other pictures.
        hue = ((medians - medians.mean()) / (2 * units.mean())).clip(-1, 1)
        return ZScore(medians - hue * units, units)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        # Whole rows at once, since NumPy is slow when its inner loop is as short as the channels.
        rows, width = pixels.reshape(-1, pixels.shape[-2] * pixels.shape[-1]), pixels.shape[-2]
        scores = np.subtract(rows, np.tile(self.medians, width), dtype=np.float32)
        scores /= np.tile(self.units, width)
        return scores.reshape(pixels.shape)


def measure_z_score(sample: Sample) -> ZScore:
    scores = ZScore.of(sample.pixels, sample.bounding)
    if sample.pixels.shape[1] <= _MOST_COLORS:
        return scores
    # So many channels get added up, and one of pure noise must not drown the others.
    here, before = (compressed(scores(rows[None])[0]) for rows in sample[:2])
    smoothness = 1 - (here - before).var(axis=0) / (2 * here.var(axis=0) + 1e-9)
    return ZScore(scores.medians, scores.units / (2 * smoothness).clip(0.1, 1))


def compressed(scores: np.ndarray) -> np.ndarray:
    """Linear near 0, and logarithmic far from it."""
    # NumPy's own arcsinh is vectorised only on AVX-512.
    values = np.empty(scores.shape, np.float32)
    _before_log(np.ascontiguousarray(scores, np.float32).ravel(), values.ravel())
    return np.multiply(np.log(values, out=values), _KNEE, out=values)


@kernel
def _before_log(scores: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(scores)):
        size = min(abs(scores[at]) / np.float32(_KNEE), np.float32(1e18))
        size += np.sqrt(size * size + np.float32(1))
        out[at] = size if scores[at] >= 0 else np.float32(1) / size
