"""Shrink a photo to the size that a model works at, and carry its hierarchy back up."""

import math

import cv2
import numpy as np

from typicalcut.foundations.adjacency import connected_pieces, touching_pairs
from typicalcut.foundations.compiling import kernel
from typicalcut.foundations.hierarchy import Hierarchy
from typicalcut.foundations.labels import label_sizes, label_table
from typicalcut.foundations.parallel import run_all, spans
from typicalcut.foundations.pixels import Picture

_SLACK = 1.3  # sides this much too long are left alone
_NOISE = 12.0  # colours closer than about this are not told apart
_SPREAD = 0.7  # how far a coarse pixel's vote carries, in coarse pixels


def pyramid(picture: Picture, area: int, spacing: tuple[float, ...] | None) -> list[np.ndarray]:
    """The picture's pixels, then ever smaller copies, down to about `area` square pixels."""
    return shrunk(picture.pixels, pyramid_shapes(picture.shape, area, spacing)[1:])


def pyramid_shapes(
    shape: tuple[int, ...], area: int, spacing: tuple[float, ...] | None
) -> list[tuple[int, ...]]:
    sizes = np.array(spacing or (1, 1))
    factors = max(math.sqrt(np.prod(sizes * shape) / area), *sizes) / sizes
    steps = math.ceil(math.log(factors.max(), 2.2)) if factors.max() > _SLACK else 0
    smaller = (np.rint(shape / factors ** (step / steps)) for step in range(1, steps + 1))
    return [shape, *(tuple(max(1, int(side)) for side in sides) for sides in smaller)]


def shrunk(pixels: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """`pixels`, then a copy of each shape, made from the one before."""
    copies = [pixels]
    for height, width in shapes:
        smaller = cv2.resize(copies[-1], (width, height), interpolation=cv2.INTER_AREA)
        copies.append(smaller.reshape(height, width, -1))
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
    # Rows are laid out at the fine width, so that every loop below runs on vectors.
    names, colors = np.empty((9, width), np.int32), np.empty((9, channels, width), np.float32)
    votes, mine = np.empty((9, width), np.float32), np.empty((channels, width), np.float32)
    across = np.ascontiguousarray(column_weights.T)
    support, best = np.empty(width, np.float32), np.empty(width, np.float32)
    loaded = np.full(3, -1)
    for y in range(span[0], span[1]):
        for channel in range(channels):
            for x in range(width):
                mine[channel, x] = fine[y, x, channel]
        for dy in range(3):
            row = rows[y] + dy
            for dx in range(3):
                cell = row % 3 * 3 + dx
                if loaded[row % 3] != row:
                    for x in range(width):
                        names[cell, x] = labels[row, np.uint32(columns[x] + dx)]
                    for channel in range(channels):
                        for x in range(width):
                            colors[cell, channel, x] = coarse[
                                row, np.uint32(columns[x] + dx), channel
                            ]
                for x in range(width):
                    support[x] = _NOISE * _NOISE * channels
                for channel in range(channels):
                    for x in range(width):
                        support[x] += (colors[cell, channel, x] - mine[channel, x]) ** 2
                down = row_weights[y, dy]
                for x in range(width):
                    votes[cell, x] = down * across[dx, x] / (support[x] * support[x])
            loaded[row % 3] = row
        chosen = out[y]
        for x in range(width):
            best[x] = -1
        for cell in range(9):
            for x in range(width):
                total = np.float32(0)
                for other in range(9):
                    total += votes[other, x] * np.float32(names[other, x] == names[cell, x])
                chosen[x] = names[cell, x] if total > best[x] else chosen[x]
                best[x] = max(best[x], total)
