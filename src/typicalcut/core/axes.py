"""Naming the axes of an array, and bringing them into the order of an `Image`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from typicalcut.core.checks import guess_channel_axis, whole_number
from typicalcut.core.lazy import view

AXES = "TZYXC"
UNNAMED = "-"  # which only an axis of length 1 may stay
ChannelAxis = int | Literal["auto"] | None

_FAR_SHORTER = 4
_LETTERS = {
    word: letter
    for letter, words in {
        "T": "t time frame frames",
        "Z": "z depth plane slice",
        "Y": "y row rows lat latitude",
        "X": "x col column columns lon longitude",
        "C": "c ch channel channels band bands s rgb",
    }.items()
    for word in words.split()
}


class Layout(NamedTuple):
    """How the caller holds whatever has a value per pixel, such as labels."""

    shape: tuple[int, ...]
    order: tuple[int, ...]  # for each axis of the image, that of the caller

    def to_image(self, array: Any) -> Any:
        return view(array, self.order)

    def to_caller(self, array: Any) -> Any:
        index = (slice(None) if axis in self.order else None for axis in range(len(self.shape)))
        return array.transpose(np.argsort(self.order).tolist())[tuple(index)]


def spatial_axes(axes: str) -> str:
    return "".join(name for name in axes if name in "ZYX")


def letters_of(words: Iterable[object]) -> str:
    """The axes that names such as "time" and "y" stand for."""
    return "".join(_LETTERS.get(str(word).casefold(), UNNAMED) for word in words)


def ordered_axes(axes: object, shape: tuple[int, ...]) -> list[int]:
    """The axes that count, in the order of an image. Of length 1, only Y and X do."""
    if not isinstance(axes, str):
        raise TypeError(f'axes must be a string such as "CYX", not {axes!r}')
    if len(axes) != len(shape):
        raise ValueError(f"axes {axes} must have a letter for each axis of the shape {shape}")
    kept = [axis for axis, name in enumerate(axes) if name in "YX" or shape[axis] != 1]
    names = [axes[axis] for axis in kept]
    if len(set(names)) < len(names) or not set("YX") <= set(names) <= set(AXES):
        raise ValueError(
            f"axes must have Y and X, and may have T, Z and C, each once; not {axes} for {shape}"
        )
    return sorted(kept, key=lambda axis: AXES.index(axes[axis]))


def guess_axes(shape: tuple[int, ...], channel_axis: ChannelAxis, spacing: Any) -> str:
    """The axes of an array that does not name them."""
    if channel_axis == "auto":
        channel_axis = _likely_channel_axis(shape, None if spacing is None else np.size(spacing))
    names = [UNNAMED] * len(shape)
    if channel_axis is not None:
        if whole_number("channel_axis", channel_axis, minimum=-len(shape)) >= len(shape):
            raise ValueError(f"channel_axis is {channel_axis}, but the image has shape {shape}")
        names[channel_axis] = "C"
    free = [axis for axis, name in enumerate(names) if name != "C"]
    spatial = [axis for axis in free if shape[axis] != 1]
    if len(spatial) < 2:  # a single row or column
        spatial = sorted(sorted(free, key=lambda axis: shape[axis] != 1)[-2:])
    if len(spatial) not in (2, 3):
        raise ValueError(
            f"image must have 2 or 3 axes besides channels, but has shape {shape}"
            + ('; if one is time, name them all, as in axes="TZYX"' if len(spatial) > 3 else "")
        )
    for axis, name in zip(spatial, "ZYX"[-len(spatial) :], strict=True):
        names[axis] = name
    return "".join(names)


def _likely_channel_axis(shape: tuple[int, ...], n_sizes: int | None) -> int | None:
    """`n_sizes` is how many numbers the spacing has, if one was given."""
    counted = [axis for axis, length in enumerate(shape) if length != 1]
    lengths = [shape[axis] for axis in counted]
    if len(counted) < 3:
        return -1 if len(shape) > 2 and guess_channel_axis(shape[-3:]) else None
    first, *_, last = lengths
    others = min(lengths[-3:-1])
    if last <= 4 or (len(counted) > 3 and last < others):
        return counted[-1]
    if len(counted) > 3:
        raise ValueError(
            f'the axes of shape {shape} are unclear; name them, as in axes="ZCYX" or axes="TZYX"'
        )
    if first <= 4 and n_sizes is None:
        raise ValueError(
            f"the first axis of shape {shape} could be channels, slices or time; "
            f"say which with {_choices(shape, counted[0])}"
        )
    if first <= 4 and n_sizes == 2:
        return counted[0]
    if _FAR_SHORTER * last <= others and (n_sizes or 2) == 2:
        return counted[-1]
    return -1 if shape[-1] == 1 else None


def _choices(shape: tuple[int, ...], axis: int) -> str:
    names = guess_axes(shape, axis, None)
    return 'axes="{}", axes="{}" or axes="{}"'.format(*(names.replace("C", n) for n in "CZT"))
