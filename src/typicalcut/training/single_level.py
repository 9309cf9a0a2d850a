"""Learn the paper's single-level model."""

from collections.abc import Callable, Sequence
from typing import Any

from typicalcut.core.checks import relative_spacing
from typicalcut.core.wording import Report
from typicalcut.models.single_level import SingleLevelModel
from typicalcut.paper.basis import named_basis
from typicalcut.paper.likelihood import fit
from typicalcut.paper.operating import choose_operating
from typicalcut.paper.samples import make_samples
from typicalcut.training.examples import Example

Basis = str | Callable[..., Any] | Sequence[str | Callable[..., Any]]


def learn_single_level(
    examples: Sequence[Example],
    basis: Basis,
    spacing: Sequence[float] | None,
    workers: int,
    report: Report,
) -> SingleLevelModel:
    items = list(basis) if isinstance(basis, list | tuple) else [basis]
    if not items or not all(isinstance(item, str) or callable(item) for item in items):
        raise TypeError(f"basis must be a name, a function, or a list of those, not {basis!r}")
    names = tuple(item for item in items if isinstance(item, str))
    functions = tuple(item for item in items if callable(item))
    picture = examples[0].picture
    channels, spacing = picture.pixels.shape[-1], relative_spacing(spacing, len(picture.shape))
    terms = named_basis(names, functions, channels)

    report("measuring the basis functions")
    # A user's function need not be safe to call from two threads.
    samples = make_samples(examples, terms, spacing, 1 if functions else workers)
    alpha, converged, steps = fit(
        samples, [term.prior_precision for term in terms], workers, report
    )
    operating, covering = choose_operating(samples, alpha, workers, report)
    return SingleLevelModel(
        alpha={term.name: weight for term, weight in zip(terms, alpha.tolist(), strict=True)},
        converged=converged,
        iterations=steps,
        training_covering=covering,
        names=names,
        functions=functions,
        channels=channels,
        spacing=spacing,
        operating=operating,
    )
