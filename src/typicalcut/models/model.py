"""What every kind of model shares: its public face, and the calls that `segment` makes."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from typicalcut.core.digests import digest
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.core.wording import counted
from typicalcut.models.fields import Fields, write_fields

Functions = Sequence[Callable[..., Any]]


class Options(NamedTuple):
    """The checked options of `segment`."""

    method: str | None = None  # the inference; None leaves it to the model
    n_segments: int | None = None
    min_size: int | None = None
    workers: int = 1
    sweeps: int | None = None
    device: str = "cpu"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model(ABC):
    """A way to segment, for `segment(image, model=...)`. Get one from `learn` or `load_model`.

    Attributes
    ----------
    held_out : dict
        Scores from cross-validation, by name; empty if there was none. With few images they
        are only a rough guide.
    alpha : dict
        The weight of each basis function, by name; empty unless the model is single-level.
    converged : bool or None
        Whether the search for `alpha` settled before its limit; None if there was none.
    """

    _kind: ClassVar[str]

    held_out: dict[str, float] = field(default_factory=dict)
    alpha: dict[str, float] = field(default_factory=dict)
    converged: bool | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` as JSON, whole or not at all. `load_model` reads it back."""
        write_fields(Path(path), self._kind, self._fields())

    def _digest(self) -> str:
        """The same for two models just when their files are."""
        return digest(json.dumps([self._kind, self._fields()]))

    def _channels(self) -> int | None:
        """How many channels it learned from, if it did learn."""
        return None

    @abstractmethod
    def _fields(self) -> Fields:
        """What the file holds beside its format, version and kind, as JSON's own types."""

    @classmethod
    @abstractmethod
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
        """The inverse of `_fields`, given the user's functions. Bad fields raise ValueError."""

    @abstractmethod
    def _segment(self, picture: Image, options: Options) -> Segmentation:
        """Segment a `spatial_image` with the user's exposure, and a spacing whose least is 1."""

    def __dir__(self) -> list[str]:
        """What subclasses add is for the package's own use."""
        return [*dir(Model), "alpha", "held_out"]


def require_layout(picture: Image, ndim: int, channels: int) -> None:
    """Refuse a picture that is unlike those which a model learned from."""
    if (len(picture.shape), picture.pixels.shape[-1]) != (ndim, channels):
        raise ValueError(
            f"the model is for {describe_layout(ndim, channels)}, but this image is "
            f"{describe_layout(len(picture.shape), picture.pixels.shape[-1])}"
        )


def describe_layout(ndim: int, channels: int) -> str:
    return f"{ndim}D with {counted(channels, 'channel')}"
