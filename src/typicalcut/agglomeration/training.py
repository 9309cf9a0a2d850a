"""Train the edge classifier on the graphs that its own agglomeration produces."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_cdt
from scipy.special import xlogy

from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.columns import Border, Region
from typicalcut.agglomeration.edge_features import edge_features, feature_names, groups_for
from typicalcut.agglomeration.merging import Affinities, Inference, merge_levels
from typicalcut.agglomeration.region_graph import RegionGraph, add_rows
from typicalcut.core.wording import Report
from typicalcut.nn.perceptron import fit_perceptron

_ROUNDS = 3
_EDGES_PER_STEP = 150

# Two regions belong together by the kinship of their overlaps with the true segments, as a share
# of what it would be if both lay in one segment.
Kinship = Callable[[np.ndarray, np.ndarray], np.ndarray]


def rand_kinship(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The pairs of pixels that are in one segment."""
    return (a * b).sum(axis=1)


def information_kinship(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Its share is over one half just when merging lowers the variation of information.

    So a region that straddles a boundary still joins one side.
    """
    return (xlogy(a + b, a + b) - xlogy(a, a) - xlogy(b, b)).sum(axis=1)


class Recipe(NamedTuple):
    features: tuple[str, ...]
    kinship: Kinship
    widths: tuple[int, ...] = (32, 16)
    most_steps: int = 1500


class LabelledGraph(NamedTuple):
    """A region graph, and how many pixels of each region lie in each person's segments."""

    graph: RegionGraph
    overlaps: np.ndarray  # (regions, the segments of all people)
    people: list[int]  # the column at which each person's segments start, and the last end

    @staticmethod
    def of(
        leaves: np.ndarray, graph: RegionGraph, people: np.ndarray, has_background: bool
    ) -> "LabelledGraph":
        tables, count = [], len(graph.sums)
        for labels in people:
            if has_background and labels.max() > 0:
                # Background that was taken for an object should at least join the one beside it.
                nearest = distance_transform_cdt(
                    labels == 0, return_distances=False, return_indices=True
                )
                labels = labels[tuple(nearest)]
            counted = labels >= 0
            segments = np.flatnonzero(np.bincount(labels[counted]))
            columns = np.searchsorted(segments, labels[counted])
            cells = leaves.reshape(labels.shape)[counted].astype(np.intp) * len(segments) + columns
            tables.append(np.bincount(cells, minlength=count * len(segments)).reshape(count, -1))
        starts = np.cumsum([0, *(table.shape[1] for table in tables)]).tolist()
        tables.append(np.zeros((count, -starts[-1] % LANES)))
        return LabelledGraph(graph, np.hstack(tables, dtype=np.float32), starts)


class Edges(NamedTuple):
    features: np.ndarray
    together: np.ndarray


def train_classifier(
    example: Callable[[int], LabelledGraph],
    count: int,
    recipe: Recipe,
    workers: int,
    report: Report,
) -> EdgeClassifier:
    """Each round adds the edges of `count` more examples, merged by the classifier before."""
    affinities: Affinities = _by_boundary_alone
    # Where no regions ever touch, this one neutral edge is all there is to learn from.
    neutral = np.zeros((1, len(recipe.features)), np.float32)
    found = [Edges(neutral, np.array([0.5], np.float32))]
    for done in range(_ROUNDS):
        report(f"edge classifier: round {done + 1} of {_ROUNDS}")
        numbers = range(done * count, (done + 1) * count)
        found += run_all(partial(gather_edges, example, recipe, affinities), numbers, workers)
        edges = Edges(*map(np.concatenate, zip(*found, strict=True)))
        steps = min(50 + len(edges.features) // _EDGES_PER_STEP, recipe.most_steps)
        layers = fit_perceptron(edges.features, edges.together, recipe.widths, steps)
        affinities = classifier = EdgeClassifier(recipe.features, layers)
    return classifier


def _by_boundary_alone(graph: RegionGraph) -> np.ndarray:
    return 3 - 6 * graph.borders[:, Border.BOUNDARY_2] / graph.borders[:, Border.LENGTH]


def gather_edges(
    example: Callable[[int], LabelledGraph], recipe: Recipe, affinities: Affinities, number: int
) -> Edges:
    finest, overlaps, people = example(number)
    rng, names = np.random.default_rng(number), feature_names(groups_for(recipe.features))
    columns = [names.index(name) for name in recipe.features]
    # A mistake between large regions costs more, and they are far fewer.
    sure_size = finest.sums[1:, Region.SIZE].sum() / max(np.diff(people).mean(), 1) / 4
    found = [Edges(np.empty((0, len(columns)), np.float32), np.empty(0, np.float32))]
    # Learning from sampled merges gained nothing, so these are greedy.
    for graph, _, _, chosen, parents in merge_levels(finest, affinities, Inference()):
        a, b = graph.sums[graph.first, Region.SIZE], graph.sums[graph.second, Region.SIZE]
        rows = np.flatnonzero(rng.random(len(a)) ** 2 < a * b / (a + b) / sure_size)
        sides = [overlaps[ends[rows]].astype(np.float64) for ends in (graph.first, graph.second)]
        labelled = [
            np.stack([side[:, i:j].sum(axis=1) for i, j in pairwise(people)], axis=1)
            for side in sides
        ]
        together = recipe.kinship(*sides) / np.maximum(recipe.kinship(*labelled), 1e-9)
        known = rng.random(len(rows)) * a[rows] * b[rows] < (labelled[0] * labelled[1]).mean(axis=1)
        features = edge_features(graph, rows[known])[:, columns]
        found.append(Edges(features, together[known].astype(np.float32)))
        overlaps = add_rows(overlaps, parents, len(parents) - len(chosen))
    return Edges(*map(np.concatenate, zip(*found, strict=True)))
