"""Models on pixels: p(i, j) and its components in each tile, and specks absorbed on the whole."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from typicalcut.core.adjacency import distinct_pairs
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.core.labels import label_sizes
from typicalcut.core.partition import components, crossing_edges
from typicalcut.core.result import Segmentation
from typicalcut.cuts.linkage import absorb
from typicalcut.models import paper
from typicalcut.models.model import Options
from typicalcut.models.single_level import SingleLevelModel
from typicalcut.paper.smoothing import deviation
from typicalcut.paper.views import noise_unit
from typicalcut.preprocessing.normalization import denoised, measure_stretch
from typicalcut.tiling.joining import Outcome, Part, seam_ends, survey_tiles, tables
from typicalcut.tiling.normalization import Normalization
from typicalcut.tiling.running import Source, TileStore
from typicalcut.tiling.tiles import MARGINS, Tile, cut_tiles

# A tile absorbs its own specks up to this size, which keeps them out of the joined graph.
_LOCAL_SPECK = 256
_SMOOTHING_REACH = 2
_CUE_REACH = 32

Cut = Callable[[Image, Options], Segmentation]


def paper_in_tiles(
    source: Source, normalization: Normalization, store: TileStore, options: Options
) -> Outcome:
    normalization = normalization.exposed(measure_stretch)

    def differences(limit: int | None) -> np.ndarray:
        task = partial(_differences, normalization, paper.noise_positions(source.shape), limit)
        tiles = cut_tiles(source.shape, _SMOOTHING_REACH)
        return np.concatenate(source.map("measuring noise", task, tiles))

    limit = paper.smoothing_limit(differences(None), normalization.channels)
    shape = (*source.shape, normalization.channels)
    temperature = paper.temperature_for(differences(limit), shape, source.spacing)
    speck = paper.default_min_size(source.shape, math.prod(source.shape), None)
    cut = partial(_paper_cut, limit, temperature)
    outcome = _in_tiles(source, normalization, store, options, cut, speck, _SMOOTHING_REACH)
    return outcome._replace(temperature=temperature)


def _differences(
    normalization: Normalization,
    positions: np.ndarray,
    limit: int | None,
    tile: Tile,
    pixels: np.ndarray,
) -> np.ndarray:
    picture = normalization(pixels) if limit is None else denoised(normalization(pixels), limit)
    return paper.differences(picture, tile.locate(positions)[1])


def _paper_cut(limit: int, temperature: float, picture: Image, options: Options) -> Segmentation:
    return paper.cut_smooth(denoised(picture, limit), options, temperature)


def single_level_in_tiles(
    model: SingleLevelModel,
    source: Source,
    normalization: Normalization,
    store: TileStore,
    options: Options,
) -> Outcome:
    speck = model.min_size(math.prod(source.shape), options)
    sample, before, bounding = normalization.sample
    noise = noise_unit(deviation(np.abs(sample.astype(np.float32) - before)), sample, bounding)
    cut = partial(model._segment, noise=noise)
    outcome = _in_tiles(source, normalization, store, options, cut, speck, _CUE_REACH)
    return outcome._replace(temperature=model.operating.temperature)


def _in_tiles(
    source: Source,
    normalization: Normalization,
    store: TileStore,
    options: Options,
    cut: Cut,
    speck: int,
    reach: int,
) -> Outcome:
    """`reach` is how far a weight depends on the pixels around it."""
    ndim = len(source.shape)
    min_size = speck if options.min_size is None else options.min_size
    # Left to itself, a small tile at the edge would choose another method than the rest.
    method = options.method or ("gbp" if ndim == 2 else "regions")
    margin = max(16, options.sweeps + reach + 2) if options.sweeps else MARGINS[ndim]
    task = partial(_part, normalization, cut, options._replace(method=method, min_size=0), min_size)
    joined = survey_tiles(source, store, cut_tiles(source.shape, margin), task)
    real, notes = joined.real, joined.notes
    edges = joined.first[real], joined.second[real], notes["p"][real]
    segments = absorb(joined.sizes.copy(), *edges, min_size)
    iterations, converged = int(notes["iterations"].max()), bool(notes["converged"].all())
    return Outcome(tables(joined, segments), method, iterations, converged)


def _part(
    normalization: Normalization,
    cut: Cut,
    options: Options,
    min_size: int,
    tile: Tile,
    pixels: np.ndarray,
) -> Part:
    result = cut(normalization(pixels), options)
    assert isinstance(result.correlations, GridGraph)
    planes = result.correlations.planes()
    across = np.concatenate(
        [np.empty(0, np.float32), *(planes[axis][tile.face(axis)].ravel() for axis in tile.seams)]
    )
    inner = planes[:, *tile.inner].copy()
    for axis, plane in enumerate(inner):
        plane.swapaxes(0, axis)[-1] = 0
    graph = GridGraph(inner, result.correlations.offsets, None)
    labels, count = components(graph, 0.5)
    edges, p = np.empty((2, 0), np.int32), np.empty(0, np.float32)
    if min_size > 1:
        labels, count, edges, p = _less_specks(tile, graph, labels, count, min_size)
    labels = labels.reshape(graph.shape)
    ends = seam_ends(tile, labels)
    apart = (across > 0) & (across < 0.5) & (min_size > 1)
    notes = {
        "p": np.concatenate([p, across[apart]]),
        "iterations": np.array([result.iterations]),
        "converged": np.array([result.converged]),
    }
    return Part(labels, count, ends[:, across >= 0.5], np.hstack([edges, ends[:, apart]]), notes)


def _less_specks(
    tile: Tile, graph: GridGraph, labels: np.ndarray, count: int, min_size: int
) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """New labels, their count, and the surest edge between each two with its p."""
    sizes, limit = label_sizes(labels, count), min(min_size, _LOCAL_SPECK)
    for axis, place in enumerate(tile.place):
        # What touches a seam may be larger than it looks, or have a surer edge beyond.
        sides = [0] * (place > 0) + [-1] * (axis in tile.seams)
        sizes[labels.reshape(graph.shape).take(sides, axis)] = limit
    first, second, p = crossing_edges(graph, labels)
    table = absorb(sizes, first.copy(), second.copy(), p.copy(), limit)
    count = int(table.max())
    first, second, numbers = distinct_pairs(count + 1, table[first], table[second])
    surest = np.zeros(len(first) + 1, np.float32)
    np.maximum.at(surest, numbers, p)
    return table[labels], count, np.stack([first, second]), surest[:-1]
