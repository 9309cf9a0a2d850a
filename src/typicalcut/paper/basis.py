"""The basis functions f_k, whose weighted sum is the affinity of two next neighbours.

Saved models name these functions, so to change one is to change the model format.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from typicalcut.core.checks import real_array
from typicalcut.core.edges import axis_offsets, edges_present
from typicalcut.core.graph import Graph
from typicalcut.core.image import Image
from typicalcut.paper.views import Change, Views

# A soft step reaches 1/2 at each of these changes, in percent, so their sum can take many shapes.
_CHROMATICITY_KNEES = (2, 8, 32)
_BRIGHTNESS_KNEES = (4, 16, 64)
_TEXTURE_SIGMA = 4.0
# Brightness steps at objects and shadows alike, so its weights get a tighter prior.
_AMBIGUOUS = 4.0
_LARGEST = 1e15  # Sums of squares must fit in float32.

View = Callable[[Views], np.ndarray]
Step = Callable[[Change, int], np.ndarray]


class BasisFunction(NamedTuple):
    """One basis function. `measure` gives an array per axis, as `Graph.from_grid` takes them."""

    name: str
    measure: Callable[[Views], Sequence[Any]]
    prior_precision: float = 1.0  # of its weight, relative to the others'


def _constant(views: Views) -> list[float]:
    return [1.0] * len(views.ends)


def _channel_step(view: View, channel: int, views: Views) -> list[np.ndarray]:
    values = view(views)[..., channel]
    return [np.abs(values[here] - values[there]) for here, there in views.ends]


def _soft_step(squared: np.ndarray, noise: np.ndarray, knee: int) -> np.ndarray:
    """Rises from 0 to 1 as a change passes both the knee and the noise."""
    return squared / (squared + noise + (knee / 100) ** 2)


def _chromaticity(change: Change, knee: int) -> np.ndarray:
    return _soft_step(change.chromaticity, change.noise, knee)


def _log_brightness(change: Change, knee: int) -> np.ndarray:
    return _soft_step(change.log_brightness, change.noise, knee)


def _shading(change: Change, knee: int) -> np.ndarray:
    """Near 1 where brightness steps and chromaticity does not, as at the edge of a shadow."""
    return _log_brightness(change, knee) * (1 - _chromaticity(change, 8)) ** 2


def _near(step: Step, knee: int, views: Views) -> list[np.ndarray]:
    return [step(change, knee) for change in views.changes]


def _wide(step: Step, knee: int, views: Views) -> list[np.ndarray]:
    """A step between neighbourhoods, placed only where the pixels themselves step."""
    return [
        step(wide, knee) * _soft_step(near.chromaticity + near.log_brightness, near.noise, 2)
        for wide, near in zip(views.wide_changes, views.changes, strict=True)
    ]


def _texture(views: Views) -> list[np.ndarray]:
    """A step in brightness among many others."""
    steps = _near(_log_brightness, 16, views)
    return [step * views.blurred(step, _TEXTURE_SIGMA) for step in steps]


def _per_channel(name: str, view: View, channels: int) -> list[BasisFunction]:
    return [BasisFunction(f"{name} {c}", partial(_channel_step, view, c)) for c in range(channels)]


def _per_knee(
    name: str, step: Step, knees: tuple[int, ...], prior_precision: float = 1.0
) -> list[BasisFunction]:
    return [
        BasisFunction(f"{name} {knee}%", partial(_near, step, knee), prior_precision)
        for knee in knees
    ]


def _context(channels: int) -> list[BasisFunction]:
    colour = (
        [BasisFunction("wide chromaticity", partial(_wide, _chromaticity, 8))]
        if channels > 1
        else []
    )
    brightness = BasisFunction(
        "wide log-brightness", partial(_wide, _log_brightness, 32), _AMBIGUOUS
    )
    return [*colour, brightness, BasisFunction("texture", _texture, _AMBIGUOUS)]


_FAMILIES: dict[str, Callable[[int], list[BasisFunction]]] = {
    "channels": partial(_per_channel, "channel", lambda views: views.raw),
    "saturated": partial(_per_channel, "saturated", lambda views: views.saturated),
    "chromaticity": lambda _: _per_knee("chromaticity", _chromaticity, _CHROMATICITY_KNEES),
    "log-brightness": lambda _: _per_knee(
        "log-brightness", _log_brightness, _BRIGHTNESS_KNEES, _AMBIGUOUS
    ),
    "shading": lambda _: _per_knee("shading", _shading, _BRIGHTNESS_KNEES),
    "context": _context,
}
_COLOR = ("chromaticity", "log-brightness", "shading", "context")
_NEED_COLOUR = ("saturated", "chromaticity", "shading")
NAMES = ("color", *_FAMILIES)


def named_basis(
    names: Sequence[str], functions: Sequence[Callable[..., Any]], channels: int
) -> list[BasisFunction]:
    """The built-in basis functions, and then the user's, with namesakes numbered."""
    basis = _built_in_basis(names, channels)
    for function in functions:
        name = plain = function_name(function)
        taken, number = {earlier.name for earlier in basis}, 1
        while name in taken:
            number += 1
            name = f"{plain} ({number})"
        basis.append(BasisFunction(name, partial(_call_user, name, function)))
    return basis


def _built_in_basis(names: Sequence[str], channels: int) -> list[BasisFunction]:
    """The constant, and the basis functions that `names` stand for, each once."""
    families: list[str] = []
    for name in names:
        if name not in NAMES:
            raise ValueError(f"there is no basis {name!r}; choose from {', '.join(NAMES)}")
        if name in _NEED_COLOUR and channels == 1:
            raise ValueError(f"the {name} basis needs colour, but the images have one channel")
        if name == "color":
            families += [one for one in _COLOR if channels > 1 or one not in _NEED_COLOUR]
        else:
            families.append(name)
    basis = [
        function for family in dict.fromkeys(families) for function in _FAMILIES[family](channels)
    ]
    return [BasisFunction("constant", _constant), *basis]


def function_name(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _call_user(name: str, function: Callable[..., Any], views: Views) -> list[np.ndarray]:
    shape, pixels = views.picture.shape, views.raw.copy()
    answer = function(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    if isinstance(answer, Graph):
        answer = answer.to_grid()
    subject = f"the result of the basis function {name}"
    if isinstance(answer, list | tuple):
        steps = [real_array(subject, part) for part in answer]
        found = [part.shape for part in steps]
    else:
        values = real_array(subject, answer)
        steps, found = [], [values.shape]
        if values.shape[: len(shape)] == shape:
            values = values.reshape(*shape, -1).astype(np.float64)
            with np.errstate(invalid="ignore"):
                steps = [np.abs(values[i] - values[j]).sum(axis=-1) for i, j in views.ends]
    wanted = [pixels[here].shape[:-1] for here, _ in views.ends]
    if [part.shape for part in steps] != wanted:
        raise ValueError(
            f"{subject} must be an array of shape {shape}, a list of arrays of shapes {wanted} "
            f"or a grid Graph, but has shape {', '.join(map(str, found))}"
        )
    return steps


def basis_planes(
    basis: Sequence[BasisFunction],
    picture: Image,
    spacing: Sequence[float],
    noise: float | None = None,
) -> Iterator[np.ndarray]:
    """Each function in turn as the planes of a `GridGraph`, divided by the edges' lengths."""
    views, ndim = Views(picture, spacing, noise), len(picture.shape)
    absent = ~edges_present(picture.shape, axis_offsets(ndim), picture.mask)
    for function in basis:
        planes = np.zeros(absent.shape, np.float32)
        for axis, values in enumerate(function.measure(views)):
            with np.errstate(over="ignore"):
                planes[axis][views.ends[axis][0]] = values / spacing[axis]
        np.copyto(planes, 0, where=absent)
        if not -_LARGEST < planes.min() <= planes.max() < _LARGEST:
            raise ValueError(
                f"the basis function {function.name} gave NaN, infinite or huge values"
            )
        yield planes
