"""What every kind of model shares: its public face, and the calls that `segment` makes."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from typicalcut.core.digests import digest
from typicalcut.core.result import Segmentation
from typicalcut.core.wording import counted
from typicalcut.models.blocks import Blocks, InMemory, Options, Result
from typicalcut.models.files.fields import Fields, write_fields

MARGINS = {2: 96, 3: 32}  # the usual ones, by number of axes
_MOST_STRETCH = 1.5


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
    _name: str = field(default="taught", compare=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` as JSON, whole or not at all. `load_model` reads it back."""
        write_fields(Path(path), self._kind, self._fields())

    def _digest(self) -> str:
        """The same for two models just when their files are."""
        return digest(json.dumps([self._kind, self._fields()]))

    def _channels(self) -> int | None:
        """How many channels it learned from, if it did learn."""
        return None

    def _fields(self) -> Fields:
        """What the file holds beside its format, version and kind, as JSON's own types."""
        return {}

    def _for(self, frames: Sequence[Blocks], options: Options) -> Model:
        """The model that runs on all these frames of one image."""
        return self

    def _check(self, image: Blocks, options: Options) -> None:
        """Refuse an image or options that do not suit the model, before any work is done."""
        if options.sweeps and (len(image.shape) != 2 or options.method not in (None, "gbp")):
            raise ValueError("sweeps applies to the gbp method on 2D images")
        if options.diameter is not None:
            raise ValueError(f"diameter applies to the objects model, and not to {self._name}")

    @abstractmethod
    def _run(self, image: Blocks[Result], options: Options) -> Result:
        """Segment an image whose exposure is still the user's."""

    def _segment(self, image: InMemory, options: Options) -> Segmentation:
        self._check(image, options)
        return replace(self._run(image, options), model=self._name)

    def __dir__(self) -> list[str]:
        """What subclasses add is for the package's own use."""
        return [*dir(Model), "alpha", "held_out"]

    def __repr__(self) -> str:
        return f"<Model: {self._name}>"


class Layout(NamedTuple):
    """The images that a model is for. None allows any."""

    dimensions: int | None = None
    channels: int | None = None
    spacing: tuple[float, ...] | None = None

    def require(self, image: Blocks) -> None:
        ndim, channels = len(image.shape), image.channels
        if (self.dimensions or ndim, self.channels or channels) != (ndim, channels):
            raise ValueError(f"the model is for {self}, but this image is {Layout(ndim, channels)}")
        if self.spacing and image.spacing:
            ratios = np.divide(image.spacing, self.spacing)
            if ratios.max() > _MOST_STRETCH * ratios.min():
                raise ValueError(
                    f"the model is for spacing in the ratio {_ratio(self.spacing)}, but this image "
                    f"has {_ratio(image.spacing)}; resample it, or learn with its spacing"
                )

    def __str__(self) -> str:
        axes = f"{self.dimensions}D" if self.dimensions else "2D or 3D"
        return f"{axes} with {counted(self.channels, 'channel')}" if self.channels else axes


def _ratio(spacing: tuple[float, ...]) -> str:
    return ":".join(f"{size:.3g}" for size in spacing)
