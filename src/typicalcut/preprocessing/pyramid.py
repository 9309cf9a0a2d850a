"""An image pyramid down to the size that a model works at, and the way back up for its labels.

Labels are enlarged by joint bilateral upsampling, with votes in place of means.

References
----------
Kopf, Cohen, Lischinski and Uyttendaele, "Joint bilateral upsampling", SIGGRAPH 2007.
"""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import (
    LANES,
    larger,
    load,
    repeated,
    store,
    where_equal,
    where_positive,
)
from typicalcut._numba.threads import run_all, spans
from typicalcut.core.adjacency import connected_pieces, touching_pairs
from typicalcut.core.hierarchy import Hierarchy
from typicalcut.core.image import Image
from typicalcut.core.labels import label_sizes, label_table
from typicalcut.core.resampling import resize_area

_SLACK = 1.3  # sides this much too long are left alone
# A strip keeps this many pixels across, while that takes at most so many times the usual area.
_LEAST_SIDE, _MOST_AREAS = 64, 32
_NARROWEST_STRIP = 16  # A strip narrower than this would be mostly padding in the network.
_NOISE = 12.0  # colours closer than about this are not told apart
_SPREAD = 0.7  # how far a coarse pixel's vote carries, in coarse pixels
_STRETCH = 8 * LANES  # the columns that vote together


def pyramid(
    picture: Image, area: int, spacing: tuple[float, ...] | None, workers: int = 1
) -> list[np.ndarray]:
    """The picture's pixels, then ever smaller copies, down to about `area` square pixels."""
    return shrunk(picture.pixels, pyramid_shapes(picture.shape, area, spacing)[1:], workers)


def pyramid_shapes(
    shape: tuple[int, ...], area: int, spacing: tuple[float, ...] | None
) -> list[tuple[int, ...]]:
    sizes = spacing or (1, 1)
    lengths = [size * side for size, side in zip(sizes, shape, strict=True)]
    usual = math.sqrt(math.prod(lengths) / area)
    for_strip = max(min(lengths) / _LEAST_SIDE, usual / math.sqrt(_MOST_AREAS))
    pixel = max(min(usual, for_strip) if min(shape) >= _NARROWEST_STRIP else usual, *sizes)
    most = pixel / min(sizes)
    steps = math.ceil(math.log(most, 2.2)) if most > _SLACK else 0
    factors = np.divide(pixel, sizes)
    smaller = (np.rint(shape / factors ** (step / steps)) for step in range(1, steps + 1))
    return [shape, *(tuple(max(1, int(side)) for side in sides) for sides in smaller)]


def shrunk(pixels: np.ndarray, shapes: list[tuple[int, ...]], workers: int = 1) -> list[np.ndarray]:
    """`pixels`, then a copy of each shape, made from the one before."""
    copies = [pixels]
    for shape in shapes:
        copies.append(resize_area(copies[-1], shape, workers))
    return copies


def enlarged(leaves: np.ndarray, copies: list[np.ndarray], workers: int) -> np.ndarray:
    """Labels of the last of `copies`, redrawn along the edges of the first."""
    for coarse, fine in zip(copies[:0:-1], copies[-2::-1], strict=True):
        rows, columns = (nearest(*sides) for sides in zip(leaves.shape, fine.shape, strict=False))
        leaves = enlarge(leaves, coarse, fine, rows, columns, workers)
    return leaves


def redrawn(
    hierarchy: Hierarchy, labels: np.ndarray, mask: np.ndarray | None, min_size: int, block: int = 0
) -> Hierarchy:
    """`hierarchy` with its leaves laid out as `labels`, and split every `block` pixels if given.

    A leaf may have come apart, or away from its partner, so pieces and contacts are found afresh.
    """
    pieces, count = connected_pieces(labels, mask, block)
    origins, sizes = (
        label_table(pieces.ravel(), labels.ravel(), count),
        label_sizes(pieces.ravel(), count),
    )
    return hierarchy.carried_to(
        pieces, sizes, origins, *touching_pairs(pieces, count, mask), min_size
    )


def with_enough_leaves(hierarchy: Hierarchy, count: int) -> Hierarchy:
    """Where the picture has too little detail for `count` segments, split its leaves in blocks."""
    leaves, mask = hierarchy.leaves, hierarchy.leaves > 0
    blocks = [1 << power for power in range(max(leaves.shape).bit_length() - 1, 0, -1)]
    enough = bisect_left(blocks, count, key=lambda block: connected_pieces(leaves, mask, block)[1])
    return redrawn(hierarchy, leaves, mask, 0, [*blocks, 1][enough])


def enlarge(
    labels: np.ndarray,
    coarse: np.ndarray,
    fine: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    workers: int,
) -> np.ndarray:
    """One step of `enlarged`. `rows` and `columns` come from `nearest`."""
    padded = np.pad(labels, 1, mode="edge"), np.pad(coarse, [(1, 1), (1, 1), (0, 0)], mode="edge")
    out = np.empty(fine.shape[:2], np.int32)
    run_all(
        lambda span: _vote(*padded, fine, *rows, *columns, span, out),
        spans(len(out), 4 * workers),
        workers,
    )
    return out


def nearest(coarse: int, fine: int, part: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
    """For each fine position, the nearest coarse one, and weights for it and its neighbours."""
    positions = (np.arange(*part.indices(fine)) + 0.5) * coarse / fine - 0.5
    closest = np.rint(positions).clip(0, coarse - 1)
    distances = (closest - positions)[:, None] + [-1, 0, 1]
    return closest.astype(np.uint32), np.exp(-0.5 * (distances / _SPREAD) ** 2).astype(np.float32)


@kernel
def _vote(
    labels: np.ndarray,
    coarse: np.ndarray,
    fine: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Each fine pixel takes the label that is nearest in place and colour among 3×3 coarse ones."""
    width, channels = fine.shape[1:]
    # For each of the 3×3, its label and then its colour, laid out at the fine width.
    voters = np.zeros((9, 1 + channels, _STRETCH), np.float32)
    mine, across = np.zeros((channels, _STRETCH), np.float32), np.zeros((3, _STRETCH), np.float32)
    votes, chosen = np.empty((9, LANES), np.float32), np.empty(_STRETCH, np.float32)
    loaded = np.empty(3, np.int64)
    for start in range(0, width, _STRETCH):
        above = columns[start : start + _STRETCH]
        for dx in range(3):
            loaded[dx] = -1
            for x in range(len(above)):
                across[dx, x] = column_weights[start + x, dx]
        for y in range(span[0], span[1]):
            for row in range(rows[y], rows[y] + 3):
                if loaded[row % 3] != row:
                    _lay_out(labels[row], coarse[row], above, voters[row % 3 * 3 :])
                    loaded[row % 3] = row
            pixels, target = fine[y, start:], out[y, start:]
            for channel in range(channels):
                for x in range(len(above)):
                    mine[channel, x] = pixels[x, channel]
            for x in range(0, len(above), LANES):
                _weigh(voters, mine, across, row_weights[y], rows[y], x, votes)
                store(chosen, x, _winners(voters, votes, x))
            for x in range(len(above)):
                target[x] = chosen[x]


@helper
def _lay_out(labels: np.ndarray, colors: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for dx in range(3):
        for x in range(len(columns)):
            out[dx, 0, x] = labels[np.uint32(columns[x] + dx)]
        for channel in range(colors.shape[1]):
            for x in range(len(columns)):
                out[dx, 1 + channel, x] = colors[np.uint32(columns[x] + dx), channel]


@helper
def _weigh(
    voters: np.ndarray,
    mine: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    top: int,
    x: int,
    votes: np.ndarray,
) -> None:
    channels = len(mine)
    for dy in range(3):
        for dx in range(3):
            cell = (top + dy) % 3 * 3 + dx
            colors = (cell * (1 + channels) + 1) * _STRETCH + x
            unlike = repeated(_NOISE * _NOISE * channels)
            for at in range(0, channels * _STRETCH, _STRETCH):
                gap = load(voters, colors + at) - load(mine, x + at)
                unlike = unlike + gap * gap
            nearness = load(across, dx * _STRETCH + x) * down[dy]
            store(votes, cell * LANES, nearness / (unlike * unlike))


@helper
def _winners(voters: np.ndarray, votes: np.ndarray, x: int) -> Any:
    """Labels are floats here, which is exact for as many as a model's picture has."""
    apart = voters.shape[1] * _STRETCH
    best, chosen = repeated(-1), repeated(0)
    for cell in range(9):
        name, total = load(voters, cell * apart + x), repeated(0)
        for other in range(9):
            rival = load(voters, other * apart + x)
            total = total + where_equal(rival, name, load(votes, other * LANES))
        chosen = chosen + where_positive(total - best, name - chosen)
        best = larger(total, best)
    return chosen
