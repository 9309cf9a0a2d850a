"""Teach a model's edge classifier a correction, from the merges that it gets wrong."""

from collections.abc import Sequence
from dataclasses import replace

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.training import (
    Edges,
    LabelledGraph,
    Recipe,
    edges_in_rounds,
    fit_classifier,
    information_kinship,
)
from typicalcut.models.files.layers import as_stored
from typicalcut.models.staged import StagedModel
from typicalcut.training.validation import Trial, Validation, View, validate

_WIDTHS, _MOST_STEPS = (32, 16), 800
_BENEFIT_OF_DOUBT = 0.01  # The correction that is kept learns from twice as much as those tried.


def corrected(
    model: StagedModel, halves: Sequence[Sequence[View]], workers: int
) -> tuple[StagedModel, Validation]:
    """With the correction, unless that which each half teaches does harm on the other."""
    start = model.classifier
    recipe = Recipe(start.features, information_kinship, _WIDTHS, _MOST_STEPS, start)

    def gather(half: Sequence[View]) -> Edges:
        graphs = [_graph(model, view) for view in half]
        return edges_in_rounds(
            lambda at: graphs[at % len(half)], len(half), recipe, 1, lambda _: None
        )

    def fit(edges: Edges) -> StagedModel:
        found = fit_classifier(edges, recipe)
        return replace(model, classifier=replace(found, layers=as_stored(found.layers)))

    first, second = run_all(gather, halves, workers)
    whole, *folds = run_all(fit, [Edges.joined([first, second]), second, first], workers)
    plain, better = (
        validate(model, Trial.all(models, halves, workers)) for models in ([model] * 2, folds)
    )
    if better.merit + _BENEFIT_OF_DOUBT < plain.merit:
        return model, plain
    return whole, better._replace(least_vi=min(better.least_vi, plain.least_vi))


def _graph(model: StagedModel, view: View) -> LabelledGraph:
    leaves, graph = model.oversegmentation(view.fresh(), view.mask, model.classifier.groups, 1)
    has_background = model.oversegmentation.foreground is not None
    return LabelledGraph.of(leaves, graph, view.truth[None], has_background)
