"""What every kind of model shares: the calls that `segment` makes, and the file's envelope."""

from __future__ import annotations

import dataclasses
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from typicalcut.foundations.pixels import Picture
from typicalcut.foundations.segmentation import Segmentation
from typicalcut.foundations.wording import counted

FORMAT = "typicalcut model"
VERSION = 1
MAX_FILE_BYTES = 16 << 20

Fields = dict[str, Any]
Functions = Sequence[Callable[..., Any]]


class Request(NamedTuple):
    """The checked options of `segment`."""

    spacing: tuple[float, ...] | None  # in units of the smallest
    method: str | None  # the inference; None leaves it to the model
    n_segments: int | None
    min_size: int | None
    workers: int
    sweeps: int | None = None
    device: str = "cpu"


@dataclasses.dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model(ABC):
    """A way to segment, for `segment(image, model=...)`. Get one from `learn` or `load_model`.

    Attributes
    ----------
    held_out : dict
        Scores from cross-validation, by name; empty if there was none. Each fold saw half the
        images, so they err on the poor side.
    alpha : dict
        The weight of each basis function, by name; empty unless the model is single-level.
    converged : bool or None
        Whether the search for `alpha` settled before its limit; None if there was none.
    """

    _kind: ClassVar[str]

    held_out: dict[str, float] = dataclasses.field(default_factory=dict)
    alpha: dict[str, float] = dataclasses.field(default_factory=dict)
    converged: bool | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all. `load_model` reads it back."""
        from typicalcut.foundations.files.writing import write_whole

        document = {"format": FORMAT, "version": VERSION, "kind": self._kind, **self._fields()}
        data = (_readable(document, "") + "\n").encode()
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"cannot write {path}: a model may take {MAX_FILE_BYTES >> 20} MiB")
        write_whole(Path(path), data)

    @abstractmethod
    def _fields(self) -> Fields:
        """What the file holds beside its format, version and kind, as JSON's own types."""

    @classmethod
    @abstractmethod
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
        """The inverse of `_fields`, given the user's functions. Bad fields raise ValueError."""

    @abstractmethod
    def _segment(self, picture: Picture, request: Request) -> Segmentation:
        """Segment a picture whose exposure is still the user's."""

    def __dir__(self) -> list[str]:
        """What subclasses add is for the package's own use."""
        return [*dir(Model), "alpha", "held_out"]


def require_layout(picture: Picture, ndim: int, channels: int) -> None:
    """Refuse a picture that is unlike those which a model learned from."""
    if (len(picture.shape), picture.pixels.shape[-1]) != (ndim, channels):
        raise ValueError(
            f"the model is for {describe_layout(ndim, channels)}, but this image is "
            f"{describe_layout(len(picture.shape), picture.pixels.shape[-1])}"
        )


def describe_layout(ndim: int, channels: int) -> str:
    return f"{ndim}D with {counted(channels, 'channel')}"


def read_fields(path: Path) -> Fields:
    """A model file's contents, once its envelope has been checked."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB, which no model is")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in data:
            raise ValueError(f"it is damaged: {error}") from None
        raise ValueError("it is not JSON, as a typicalcut model is") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise ValueError("it is JSON, but not a typicalcut model")
    version = whole_field(fields, "version", 1)
    if version > VERSION:
        raise ValueError(
            f"its format has version {version}, and this typicalcut reads up to {VERSION}; "
            "upgrade typicalcut"
        )
    return fields


def field(fields: Fields, name: str, kind: type) -> Any:
    """A field that must be there, and be of exactly this type."""
    if name not in fields:
        raise ValueError(f"it is damaged: {name!r} is missing")
    if type(fields[name]) is not kind:
        raise ValueError(f"it is damaged: {name!r} must be of type {kind.__name__}")
    return fields[name]


def whole_field(fields: Fields, name: str, lowest: int, highest: float = math.inf) -> int:
    value = field(fields, name, int)
    if not lowest <= value <= highest:
        raise ValueError(f"it is damaged: {name!r} cannot be {value}")
    return value


def number_field(fields: Fields, name: str, shape: tuple[int, ...] = ()) -> np.ndarray:
    """A number or nested lists of them, as float64 that also fit in float32."""
    if name not in fields:
        raise ValueError(f"it is damaged: {name!r} is missing")
    try:
        array = np.asarray(fields[name])
    except ValueError:  # The lists are ragged.
        array = np.asarray(None)
    if array.dtype.kind not in "if" or array.shape != shape:
        wanted = f"{'×'.join(map(str, shape))} numbers" if shape else "a number"
        raise ValueError(f"it is damaged: {name!r} must be {wanted}")
    if not (np.abs(array) < 1e30).all():
        raise ValueError(f"it is damaged: {name!r} is NaN, infinite or far too large")
    return array.astype(np.float64)


def _readable(value: Any, indent: str) -> str:
    """JSON with a line for each field, and one for each row of numbers."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{json.dumps(name)}: {_readable(item, inner)}" for name, item in value.items()]
        opening, closing = "{", "}"
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        lines = [_readable(item, inner) for item in value]
        opening, closing = "[", "]"
    else:
        return json.dumps(value, allow_nan=False)
    return f"{opening}\n" + ",\n".join(inner + line for line in lines) + f"\n{indent}{closing}"
