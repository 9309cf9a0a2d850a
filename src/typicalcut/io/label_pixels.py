"""From the pixels of a label file or a mask to one value per pixel, with 0 for the background."""

import numpy as np

from typicalcut.core.edges import axis_offsets, ends

_BLACK = (0, 0, 0, 255)
_MOST_PLANES = 16  # of a volume, in which smoothing is looked for
_LEAST_BLENDS = 3  # One or two values between black and white are classes, as in a trimap.
_LEAST_CONTRAST = 100
_LEAST_FLAT_SHARE = 0.05  # With less, the picture has no regions whose edges could be smoothed.
_MOST_BLENDS_PER_RIM, _LEAST_RIM = 0.15, 50


def palette_labels(indices: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The indices if they are the labels, or else their colours in the RGBA `table`.

    Programs that save a drawing with a palette order it as they like, with the background anywhere.
    """
    is_used = np.zeros(len(table), bool)
    is_used[indices] = True
    used = table[is_used]
    if used[:, 3].min() < 255:
        are_labels = table[0, 3] == 0 and (table[1:, 3][is_used[1:]] == 255).all()
    else:
        # Such programs leave no colour unused or repeated, as a table for display does.
        spare = table[~is_used, :3]
        is_for_display = is_used[0] and (spare.any() or len(used) == 256)
        repeats = len(np.unique(used, axis=0)) < len(used)
        has_black, is_grey = (used == _BLACK).all(axis=1).any(), (used[:, :3] == used[:, :1]).all()
        are_labels = (table[0] == _BLACK).all() or is_for_display or repeats
        are_labels = are_labels or not (has_black or is_grey)
    return indices if are_labels else table.take(indices, axis=0)


def grey_labels(values: np.ndarray) -> np.ndarray:
    """The values, with a mask's smoothed edges made sharp. Other smoothing is refused."""
    values = _sharpened(values)
    if values.dtype.kind in "ui" and _is_smoothed(values):
        raise ValueError(
            "its edges are smoothed, as by resizing, a soft brush or lossy compression, so that "
            "each shade along them would be a label; save the original with hard edges, "
            "as PNG or TIFF"
        )
    return values


def color_labels(pixels: np.ndarray) -> np.ndarray:
    """Grey keeps its values. Colours are numbered from 1 in scan order."""
    if pixels.shape[-1] not in (3, 4) or pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(
            f"it has {pixels.shape[-1]} channels of {pixels.dtype}, "
            "where labels are one channel, or RGB of 8 or 16 bits"
        )
    red, green, blue = (pixels[..., channel].astype(np.int64) for channel in range(3))
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    values = red if is_grey else red << 32 | green << 16 | blue
    if pixels.shape[-1] == 4 and np.ptp(pixels[..., 3]):
        values = _on_layer(values, _sharpened(pixels[..., 3]) == 0)
    values = grey_labels(values)
    return values if is_grey else _in_scan_order(values)


def _on_layer(values: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """Black is a shape like any other, unless it is what the other shapes lie on."""
    values = np.where(clear, 0, values)
    black, colored = (values == 0) & ~clear, values > 0
    beside = _beside(colored)
    if np.count_nonzero(beside & black) <= np.count_nonzero(beside & clear):
        values[black] = values.max() + 1
    return values


def _in_scan_order(values: np.ndarray) -> np.ndarray:
    # Black goes in front, so it is first in scan order whether or not the picture has any.
    colors = np.append(0, values)
    starts = np.flatnonzero(np.append(True, colors[1:] != colors[:-1]))  # Runs are few to sort.
    _, first_seen, color_index = np.unique(colors[starts], return_index=True, return_inverse=True)
    ranks = first_seen.argsort().argsort()[color_index]
    return ranks.repeat(np.diff(starts, append=len(colors)))[1:].reshape(values.shape)


def _sharpened(values: np.ndarray) -> np.ndarray:
    """Threshold a two-valued picture whose other values only lead from one to the other."""
    if values.dtype.kind not in "ui":
        return values
    low, high, planes = int(values.min()), int(values.max()), _some_planes(values)
    between, margin = (planes > low) & (planes < high), (high - low) // 8
    middle = (planes > low + margin) & (planes < high - margin)  # Resampling rings near the ends.
    if high - low < _LEAST_CONTRAST or not middle.any():
        return values
    flat, bright = _flat(planes), planes > (low + high) // 2
    contour = _beside(_beside(bright) & _beside(~bright))
    is_mask = (
        (flat & ~between).mean() >= _LEAST_FLAT_SHARE
        and flat[between].mean() < 0.1
        and (_on_slope(planes) & _beside(contour))[middle].mean() > 0.8
        and _are_blends(planes[between], values)
    )
    if not is_mask:
        return values
    return np.where(values > (low + high) // 2, values.max(), values.min())


def _is_smoothed(values: np.ndarray) -> bool:
    """Tell whether flat regions are lined with blends, which unlike thin labels form no lines."""
    planes = _some_planes(values)
    slope = _on_slope(planes)
    if np.count_nonzero(slope) <= _MOST_BLENDS_PER_RIM * _LEAST_RIM:
        return False
    flat, equals = _flat(planes), np.zeros(planes.shape, np.uint8)
    for offset in [(0, 0, 1), (0, 1, -1), (0, 1, 0), (0, 1, 1)]:
        here, there = ends(planes.shape, offset)
        same = planes[here] == planes[there]
        equals[here] += same
        equals[there] += same
    rim, blends = np.count_nonzero(_beside(flat) & ~flat), planes[slope & (equals < 2)]
    return bool(
        flat.mean() >= _LEAST_FLAT_SHARE
        and len(blends) > _MOST_BLENDS_PER_RIM * max(int(rim), _LEAST_RIM)
        and _are_blends(blends, values)
    )


def _are_blends(found: np.ndarray, values: np.ndarray) -> bool:
    """Blends recur or leave numbers out. The specks of a segmentation each take the next number."""
    kinds, span = len(np.unique(found)), int(values.max()) - int(values.min())
    return kinds >= _LEAST_BLENDS and (
        len(found) > 3 * kinds or len(np.unique(values)) < 0.9 * span
    )


def _some_planes(values: np.ndarray) -> np.ndarray:
    planes = values.reshape(-1, *values.shape[-2:])
    return planes[:: -(-len(planes) // _MOST_PLANES)]


def _beside(mask: np.ndarray) -> np.ndarray:
    """Where a next neighbour in the same plane is in the mask."""
    found = np.zeros_like(mask)
    for offset in axis_offsets(mask.ndim)[-2:]:
        here, there = ends(mask.shape, offset)
        found[here] |= mask[there]
        found[there] |= mask[here]
    return found


def _flat(planes: np.ndarray) -> np.ndarray:
    """Where a pixel equals its four neighbours."""
    flat = np.ones(planes.shape, bool)
    for offset in axis_offsets(3)[1:]:
        here, there = ends(planes.shape, offset)
        same = planes[here] == planes[there]
        flat[here] &= same
        flat[there] &= same
    return flat


def _on_slope(planes: np.ndarray) -> np.ndarray:
    """Where a pixel's value lies strictly between those of two opposite neighbours."""
    found = np.zeros(planes.shape, bool)
    for values, out in [(planes, found), (planes.swapaxes(1, 2), found.swapaxes(1, 2))]:
        for step in (values[:, 1:] > values[:, :-1], values[:, 1:] < values[:, :-1]):
            out[:, 1:-1] |= step[:, 1:] & step[:, :-1]
    return found
