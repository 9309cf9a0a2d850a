"""The paper's learned model: W = Σ α_k f_k between pixels, and one typical cut."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from typicalcut.core.checks import relative_spacing
from typicalcut.core.edges import axis_offsets
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.models.fields import Fields, field, number_field, whole_field
from typicalcut.models.model import (
    Functions,
    Model,
    Options,
    describe_layout,
    require_layout,
)
from typicalcut.models.paper import area_of, cut_pixels, cut_to_count, speck_size
from typicalcut.paper.basis import (
    basis_planes,
    function_name,
    named_basis,
)
from typicalcut.paper.likelihood import Q
from typicalcut.paper.operating import Operating, shifted

_MAX_CHANNELS = 4096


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

    def _segment(
        self, picture: Image, options: Options, noise: float | None = None
    ) -> Segmentation:
        require_layout(picture, len(self.spacing), self.channels)
        terms = named_basis(self.names, self.functions, self.channels)
        alpha = shifted(
            np.array([self.alpha[term.name] for term in terms]), self.operating.repulsion
        )
        weights = np.zeros((len(picture.shape), *picture.shape), np.float32)
        every_function = basis_planes(terms, picture, picture.spacing or self.spacing, noise)
        for weight, planes in zip(alpha.tolist(), every_function, strict=True):
            weights += np.multiply(planes, weight, out=planes)
        graph = GridGraph(weights, axis_offsets(len(weights)), picture.mask)
        if options.min_size is None:
            options = options._replace(min_size=self.min_size(area_of(picture), options))
        cut_at = partial(cut_pixels, graph, Q, options)
        return cut_to_count(cut_at, self.operating.temperature, options.n_segments)

    def min_size(self, area: int, options: Options) -> int:
        return min(self.operating.min_size, speck_size(area, options.n_segments))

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
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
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
            f"{describe_layout(len(self.spacing), self.channels)}, "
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
