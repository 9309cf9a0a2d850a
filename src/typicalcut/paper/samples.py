"""Training samples: the basis functions and the annotators' votes at every edge."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typicalcut._numba.threads import run_all, spans
from typicalcut.core.edges import axis_offsets, ends
from typicalcut.core.graph import GridGraph
from typicalcut.core.image import Image
from typicalcut.paper.basis import BasisFunction, basis_planes

# By the number of axes. Beyond this many pixels, learning uses a spread of tiles.
_MAX_PIXELS = {2: 1 << 21, 3: 1 << 17}
_TILE_SIDE = {2: 512, 3: 32}

Window = tuple[slice, ...]


class Sample(NamedTuple):
    """A picture or a tile. Edges are held as the planes of a `GridGraph`."""

    basis: np.ndarray  # float32, a set of planes per basis function
    kept: np.ndarray  # float32, the share of people who gave both ends one label
    cut: np.ndarray  # float32, the share who did not; both are 0 if nobody labelled the edge
    labellings: list[np.ndarray]  # negative where unlabelled
    mask: np.ndarray | None

    def weights(self, alpha: np.ndarray) -> np.ndarray:
        # Not BLAS, whose sums depend on its number of threads.
        return np.einsum("k...,k->...", self.basis, alpha.astype(np.float32))

    def graph(self, alpha: np.ndarray) -> GridGraph:
        return GridGraph(self.weights(alpha), axis_offsets(len(self.kept)), self.mask)


def make_samples(
    examples: Sequence[tuple[Image, list[np.ndarray]]],
    basis: Sequence[BasisFunction],
    spacing: Sequence[float],
    workers: int,
) -> list[Sample]:
    def cut_up(job: tuple[int, list[Window]]) -> list[Sample]:
        index, windows = job
        picture, labellings = examples[index]
        found: list[list[np.ndarray]] = [[] for _ in windows]
        for planes in basis_planes(basis, picture, spacing):
            for tile, window in zip(found, windows, strict=True):
                tile.append(_cropped(planes, window))
        samples = []
        for tile, window in zip(found, windows, strict=True):
            people = [labels[window] for labels in labellings]
            mask = None if picture.mask is None else np.ascontiguousarray(picture.mask[window])
            samples.append(Sample(np.array(tile), *_votes(people), people, mask))
        return samples

    chosen = _choose_windows([labellings for _, labellings in examples])
    if not chosen:
        raise ValueError("there is nothing to learn from: every pixel is ignored or masked")
    groups = itertools.groupby(chosen, key=lambda pair: pair[0])
    jobs = [(index, [window for _, window in group]) for index, group in groups]
    return list(itertools.chain.from_iterable(run_all(cut_up, jobs, workers)))


def _choose_windows(examples: Sequence[list[np.ndarray]]) -> list[tuple[int, Window]]:
    """Which part of which example to learn from."""
    ndim = examples[0][0].ndim
    whole = sum(people[0].size for people in examples) <= _MAX_PIXELS[ndim]
    with_boundary, without = [], []
    for index, people in enumerate(examples):
        counts = [1 if whole else math.ceil(n / _TILE_SIDE[ndim]) for n in people[0].shape]
        for box in itertools.product(*map(spans, people[0].shape, counts)):
            window = tuple(slice(*span) for span in box)
            seen = [labels[window][labels[window] >= 0] for labels in people]
            if any(values.size and np.ptp(values) for values in seen):
                with_boundary.append((index, window))
            elif any(values.size for values in seen):
                without.append((index, window))
    tiles = _spread(with_boundary) + _spread(without)
    sizes = np.cumsum([examples[index][0][window].size for index, window in tiles])
    count = np.count_nonzero(sizes <= _MAX_PIXELS[ndim])
    return sorted(tiles[:count], key=lambda tile: tile[0])


def _spread(tiles: list[tuple[int, Window]]) -> list[tuple[int, Window]]:
    """A low-discrepancy order, so that any prefix samples the whole list evenly."""
    golden = np.arange(len(tiles)) * 0.6180339887498949 % 1
    return [tiles[at] for at in np.argsort(golden)]


def _cropped(planes: np.ndarray, window: Window) -> np.ndarray:
    tile = planes[:, *window].copy()
    for axis, plane in enumerate(tile):
        plane.swapaxes(0, axis)[-1] = 0  # These edges leave the tile.
    return tile


def _votes(labellings: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    shape = labellings[0].shape
    kept, cut = np.zeros((2, len(shape), *shape), np.float32)
    for labels in labellings:
        for axis, offset in enumerate(axis_offsets(len(shape))):
            here, there = ends(shape, offset)
            labelled = (labels[here] >= 0) & (labels[there] >= 0)
            kept[axis][here] += labelled & (labels[here] == labels[there])
            cut[axis][here] += labelled & (labels[here] != labels[there])
    voters = np.maximum(kept + cut, 1)
    return kept / voters, cut / voters
