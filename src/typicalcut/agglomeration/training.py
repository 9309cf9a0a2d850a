"""Train the edge classifier on the graphs that its own agglomeration produces."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_cdt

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
# Segments beyond so many share columns of the overlaps. Two that touch seldom do.
_MOST_COLUMNS = 251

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
    shared = np.flatnonzero((a > 0) & (b > 0))
    x, y = a.take(shared).astype(np.float64), b.take(shared).astype(np.float64)
    terms = (x + y) * np.log(x + y) - x * np.log(x) - y * np.log(y)
    return np.bincount(shared // a.shape[1], terms, len(a))


class Recipe(NamedTuple):
    features: tuple[str, ...]
    kinship: Kinship
    widths: tuple[int, ...] = (32, 16)
    most_steps: int = 1500
    start: EdgeClassifier | None = None  # to which a correction is learned


class LabelledGraph(NamedTuple):
    """A region graph, and how many pixels of each region lie in each person's segments."""

    graph: RegionGraph
    overlaps: np.ndarray  # (regions, the segments of all people)
    people: list[int]  # the column at which each person's segments start, and the last end
    n_segments: float  # of a person, on average

    @staticmethod
    def of(
        leaves: np.ndarray, graph: RegionGraph, people: np.ndarray, has_background: bool
    ) -> "LabelledGraph":
        tables, counts, count = [], [], len(graph.sums)
        for labels in people:
            if has_background and labels.max() > 0:
                # Background that was taken for an object should at least join the one beside it.
                nearest = distance_transform_cdt(
                    labels == 0, return_distances=False, return_indices=True
                )
                labels = labels[tuple(nearest)]
            counted = labels >= 0
            segments = np.flatnonzero(np.bincount(labels[counted]))
            width = min(len(segments), _MOST_COLUMNS)
            columns = np.searchsorted(segments, labels[counted]) % _MOST_COLUMNS
            cells = leaves.reshape(labels.shape)[counted].astype(np.intp) * width + columns
            tables.append(np.bincount(cells, minlength=count * width).reshape(count, -1))
            counts.append(len(segments))
        starts = np.cumsum([0, *(table.shape[1] for table in tables)]).tolist()
        tables.append(np.zeros((count, -starts[-1] % LANES)))
        return LabelledGraph(
            graph, np.hstack(tables, dtype=np.float32), starts, float(np.mean(counts))
        )


class Edges(NamedTuple):
    features: np.ndarray
    together: np.ndarray

    @staticmethod
    def joined(parts: Iterable["Edges"]) -> "Edges":
        return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def train_classifier(
    example: Callable[[int], LabelledGraph],
    count: int,
    recipe: Recipe,
    workers: int,
    report: Report,
) -> EdgeClassifier:
    return fit_classifier(edges_in_rounds(example, count, recipe, workers, report), recipe)


def edges_in_rounds(
    example: Callable[[int], LabelledGraph],
    count: int,
    recipe: Recipe,
    workers: int,
    report: Report,
) -> Edges:
    """Each round adds the edges of `count` more examples, merged by what the last have taught."""
    affinities: Affinities = recipe.start or _by_boundary_alone
    # Where no regions ever touch, this one neutral edge is all there is to learn from.
    edges = Edges(np.zeros((1, len(recipe.features)), np.float32), np.array([0.5], np.float32))
    # A correction is soon good enough to merge by.
    quick = recipe._replace(most_steps=recipe.most_steps // 5) if recipe.start else recipe
    for done in range(_ROUNDS):
        report(f"edge classifier: round {done + 1} of {_ROUNDS}")
        affinities = fit_classifier(edges, quick) if done else affinities
        numbers = range(done * count, (done + 1) * count)
        found = run_all(partial(_gather, example, recipe, affinities), numbers, workers)
        edges = Edges.joined([edges, *found])
    return edges


def fit_classifier(edges: Edges, recipe: Recipe) -> EdgeClassifier:
    steps = min(50 + len(edges.features) // _EDGES_PER_STEP, recipe.most_steps)
    start = recipe.start.layers if recipe.start else None
    return EdgeClassifier(recipe.features, fit_perceptron(*edges, recipe.widths, steps, start))


def _by_boundary_alone(graph: RegionGraph) -> np.ndarray:
    return 3 - 6 * graph.borders[:, Border.BOUNDARY_2] / graph.borders[:, Border.LENGTH]


def _gather(
    example: Callable[[int], LabelledGraph], recipe: Recipe, affinities: Affinities, number: int
) -> Edges:
    finest, overlaps, people, n_segments = example(number)
    rng, names = np.random.default_rng(number), feature_names(groups_for(recipe.features))
    columns = [names.index(name) for name in recipe.features]
    # A mistake between large regions costs more, and they are far fewer.
    sure_size = finest.sums[1:, Region.SIZE].sum() / max(n_segments, 1) / 4
    found = [Edges(np.empty((0, len(columns)), np.float32), np.empty(0, np.float32))]
    # Learning from sampled merges gained nothing, so these are greedy.
    for graph, _, _, chosen, parents in merge_levels(finest, affinities, Inference()):
        a, b = graph.sums[graph.first, Region.SIZE], graph.sums[graph.second, Region.SIZE]
        rows = np.flatnonzero(rng.random(len(a)) ** 2 < a * b / (a + b) / sure_size)
        sides = [overlaps[ends[rows]] for ends in (graph.first, graph.second)]
        labelled = [
            np.stack([side[:, i:j].sum(axis=1) for i, j in pairwise(people)], axis=1)
            for side in sides
        ]
        together = recipe.kinship(*sides) / np.maximum(recipe.kinship(*labelled), 1e-9)
        known = rng.random(len(rows)) * a[rows] * b[rows] < (labelled[0] * labelled[1]).mean(axis=1)
        features = edge_features(graph, rows[known])[:, columns]
        found.append(Edges(features, together[known].astype(np.float32)))
        overlaps = add_rows(overlaps, parents, len(parents) - len(chosen))
    return Edges.joined(found)
