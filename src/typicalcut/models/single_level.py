"""The paper's learned model: W = Σ α_k f_k between pixels, and one typical cut."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from typicalcut.core.checks import relative_spacing
from typicalcut.core.edges import axis_offsets
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.models.blocks import Blocks, InMemory, Options, Result
from typicalcut.models.files.fields import Fields, field, number_field, whole_field
from typicalcut.models.model import Layout, Model
from typicalcut.models.paper import cut_pixels, cut_to_count, pixel_margin, speck_size
from typicalcut.paper.basis import (
    basis_planes,
    function_name,
    named_basis,
)
from typicalcut.paper.likelihood import Q
from typicalcut.paper.operating import Operating, shifted
from typicalcut.paper.smoothing import deviation
from typicalcut.paper.views import noise_unit

_MAX_CHANNELS = 4096
_REACH = 32  # of the widest basis function

Functions = Sequence[Callable[..., Any]]


@dataclass(frozen=True, repr=False, kw_only=True)
class SingleLevelModel(Model):
    """Affinities between neighbouring pixels, learned by maximum likelihood."""

    _kind = "single-level"

    iterations: int  # of the optimiser
    training_covering: float  # how well it segments the images that it learned from
    names: tuple[str, ...]
    functions: tuple[Callable[..., Any], ...]
    channels: int
    spacing: tuple[float, ...]
    operating: Operating

    def _check(self, image: Blocks, options: Options) -> None:
        super()._check(image, options)
        Layout(len(self.spacing), self.channels).require(image)

    def _run(self, image: Blocks[Result], options: Options) -> Result:
        if options.min_size is None:
            speck = speck_size(image.area, options.n_segments)
            options = options._replace(min_size=min(self.operating.min_size, speck))
        noise = None  # One block can measure its own, along every axis.
        if not isinstance(image, InMemory):
            pixels, before, bounding, _ = image.sample()
            steps = np.abs(pixels.astype(np.float32) - before)
            noise = noise_unit(deviation(steps), pixels, bounding)
        return image.cut(partial(self._cut, noise), options, pixel_margin(image, options, _REACH))

    def _cut(self, noise: float | None, picture: Image, options: Options) -> Segmentation:
        terms = named_basis(self.names, self.functions, self.channels)
        alpha = shifted(
            np.array([self.alpha[term.name] for term in terms]), self.operating.repulsion
        )
        weights = np.zeros((len(picture.shape), *picture.shape), np.float32)
        every_function = basis_planes(terms, picture, picture.spacing or self.spacing, noise)
        for weight, planes in zip(alpha.tolist(), every_function, strict=True):
            weights += np.multiply(planes, weight, out=planes)
        graph = GridGraph(weights, axis_offsets(len(weights)), picture.mask)
        cut_at = partial(cut_pixels, graph, Q, options)
        return cut_to_count(cut_at, self.operating.temperature, options.n_segments)

    def _channels(self) -> int:
        return self.channels

    def _fields(self) -> Fields:
        return {
            "dimensions": len(self.spacing),
            "channels": self.channels,
            "spacing": list(self.spacing),
            "basis": list(self.names),
            "functions": [function_name(function) for function in self.functions],
            "alpha": self.alpha,
            **self.operating._asdict(),
            "converged": self.converged,
            "iterations": self.iterations,
            "training_covering": self.training_covering,
        }

    @classmethod
    def from_fields(cls, fields: Fields, functions: Functions) -> Self:
        ndim = whole_field(fields, "dimensions", 2, 3)
        channels = whole_field(fields, "channels", 1, _MAX_CHANNELS)
        names = tuple(map(str, field(fields, "basis", list)))
        own = _matching(field(fields, "functions", list), functions)
        alpha, wanted = (
            field(fields, "alpha", dict),
            [c.name for c in named_basis(names, own, channels)],
        )
        if set(alpha) != set(wanted):
            raise ValueError("it is damaged: 'alpha' does not have one entry per basis function")
        temperature = float(number_field(fields, "temperature"))
        if temperature <= 0:
            raise ValueError(f"it is damaged: 'temperature' cannot be {temperature}")
        repulsion = float(number_field(fields, "repulsion"))
        return cls(
            alpha={name: float(number_field(alpha, name)) for name in wanted},
            converged=field(fields, "converged", bool),
            iterations=whole_field(fields, "iterations", 0),
            training_covering=float(number_field(fields, "training_covering")),
            names=names,
            functions=own,
            channels=channels,
            spacing=relative_spacing(number_field(fields, "spacing", (ndim,)).tolist(), ndim),
            operating=Operating(repulsion, temperature, whole_field(fields, "min_size", 0)),
        )

    def __repr__(self) -> str:
        return (
            f"<Model: {len(self.alpha)} basis functions for "
            f"{Layout(len(self.spacing), self.channels)}, "
            f"{'converged' if self.converged else 'not converged'} after {self.iterations} "
            f"iterations, training covering {self.training_covering:.3f}>"
        )


def _matching(saved: list[Any], given: Functions) -> tuple[Callable[..., Any], ...]:
    """The functions that a file names. Namesakes, such as lambdas, are taken in order."""
    spare, found = list(given), []
    for name in saved:
        function = next((one for one in spare if function_name(one) == name), None)
        if function is None:
            raise ValueError(
                f"it needs your basis function {name}, since a file holds no code; "
                "in Python, pass that to load_model(path, basis=[...])"
            )
        spare.remove(function)
        found.append(function)
    return tuple(found)
