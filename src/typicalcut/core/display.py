"""Choosing black and white, so that an image of any depth and brightness can be looked at."""

import numpy as np

from typicalcut.core.pixels import ByteScale, measure_byte_scale

_GLANCE, _FEWEST_SAMPLES, _MOST_SAMPLES = 2**10, 2**12, 2**15
_GOLDEN = (5**0.5 - 1) / 2
_CLIPPED = 0.003  # the share of pixels beyond black, and beyond white
_DIM = 128  # An 8-bit picture whose highlights are below this is brightened.
_FENCE = 6  # Values this many times the usual contrast away are hot pixels, debris or fill.
_LEAST_RANGE = 16  # times the noise, so that an empty channel stays dark
_FEWEST_FOR_NOISE = 64


def to_rgb(image: np.ndarray, labels: np.ndarray, *, brighten: bool = True) -> np.ndarray:
    """Show one channel as grey, two as magenta and green, and of more the first three.

    An 8-bit picture, in whatever type, keeps its colours, and its brightness unless it is dim and
    `brighten` holds. In any other image, each channel is stretched on its own.
    """
    channels = image.reshape(*labels.shape, -1)[..., :3]
    if channels.dtype == bool:
        channels = ByteScale(255, True)(channels)
    shown = _shown(channels, labels, brighten)
    return np.array(shown if shown.shape[-1] == 3 else shown[..., [0, -1, 0]], order="C")


def _shown(channels: np.ndarray, labels: np.ndarray, brighten: bool) -> np.ndarray:
    if channels.dtype == np.uint8:  # Most are photographs, which need only a glance.
        glance = channels[_sample(labels.shape, _GLANCE)]
        if not brighten or np.mean(glance >= _DIM) > 10 * _CLIPPED:
            return channels
    places = _sample(labels.shape, min(max(labels.size // 32, _FEWEST_SAMPLES), _MOST_SAMPLES))
    beside = channels[(*places[:-1], np.maximum(places[-1] - 1, 0))]
    values, owners = channels[places], labels[places]
    usual = [_is_usual(own.astype(np.float64), owners) for own in values.T]
    limits = np.array(
        [
            _limits(own[kept].astype(np.float64), before[kept], owners[kept])
            for own, before, kept in zip(values.T, beside.T, usual, strict=True)
        ]
    )
    if white := _white_of_8_bits(values.T[np.array(usual)]):
        is_dim = brighten and limits.max() < white * _DIM / 255
        limits[:] = (max(limits.min(), 0), limits.max()) if is_dim else (0, white)

    shown = np.empty(channels.shape, np.uint8)
    for channel, (low, high) in enumerate(limits.tolist()):
        wide = np.result_type(channels.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.subtract(channels[..., channel], low, dtype=wide)
            scaled *= 255 / (high - low)
        # Unlike clipping, fmax takes NaN to black.
        shown[..., channel] = np.rint(np.fmin(np.fmax(scaled, 0, scaled), 255, scaled), scaled)
    return shown


def _sample(shape: tuple[int, ...], count: int) -> tuple[np.ndarray, ...]:
    """Places that are spread evenly, in step with no row or column."""
    size = int(np.prod(shape))
    flat = np.arange(size) if size <= count else (np.arange(count) * _GOLDEN % 1 * size).astype(int)
    return np.unravel_index(flat, shape)


def _is_usual(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Whether each value is near those of most pixels, or of most objects."""
    finite = np.isfinite(values)
    if not finite.any():
        return finite
    # Fill for missing data may be most of the picture. It is an extreme, and in no object.
    extremes = (values == values[finite].min()) | (values == values[finite].max())
    data = finite & ~(extremes & (owners == 0))
    data = data if data.any() else finite
    quartiles = [*np.quantile(values[data], [0.25, 0.75])]
    if (inside := finite & (owners != 0)).any():
        _, objects, areas = np.unique(owners[inside], return_inverse=True, return_counts=True)
        quartiles += [*np.quantile(np.bincount(objects, values[inside]) / areas, [0.25, 0.75])]
    low, high = float(min(quartiles)), float(max(quartiles))
    # Without contrast, as in a drawing, the value itself gives the scale.
    reach = _FENCE * (high - low or abs(high) or np.inf)
    # Where nothing else is unlabelled, the extreme was no fill but a clean background.
    kept = data if (data & (owners == 0)).any() else finite
    return kept & (values >= low - reach) & (values <= high + reach)


def _limits(values: np.ndarray, beside: np.ndarray, owners: np.ndarray) -> tuple[float, float]:
    """Black and white, which hold nearly all pixels and nearly all of the objects' pixels."""
    if not len(values):
        return 0, 1
    groups = [np.sort(group) for group in (values, values[owners != 0]) if len(group)]
    low = min(group[int(_CLIPPED * len(group))] for group in groups)
    high = max(group[-1 - int(_CLIPPED * len(group))] for group in groups)
    steps = np.abs(values - beside)
    steps = steps[np.isfinite(steps)]
    if len(steps) >= _FEWEST_FOR_NOISE:
        noise, upper = np.quantile(steps, [0.5, 0.9], method="lower")
        if beside.dtype.kind in "iu":  # Noise below one count still shows as steps of one.
            noise = max(noise, min(upper, 1))
        high = max(high, low + _LEAST_RANGE * noise)
    # One value alone is grey, unless it is 0.
    return (low, high) if low < high else (low - abs(low), high + (abs(high) or 1))


def _white_of_8_bits(values: np.ndarray) -> float | None:
    """What stands for 255, if these are the values of an 8-bit picture."""
    if not values.size:
        return None
    extremes = np.array([values.min(), values.max()])
    scale = measure_byte_scale(extremes, lambda test: test(values))
    # A camera's counts stay below 256 when there is little light.
    are_counts = values.dtype.kind in "iu" and values.itemsize == 2 and scale.white == 255
    return scale.white if scale.whole and not are_counts else None
