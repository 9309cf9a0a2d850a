"""SIMD kernels for generalized belief propagation over the plaquettes (squares) of a 2D grid.

Index `[row, side, place]` stands for the square whose top left pixel is in that row. A row holds
its even columns and then its odd ones, each after a MARGIN. `edges` holds the g of a square's left
and top sides, and `messages` what it sends to all four. The black and the white squares of a
checkerboard take turns, in blocks of LANES. A block is skipped until a message to it moves.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import (
    LANES,
    absolute,
    lanes_above,
    larger,
    load,
    smaller,
    square_root,
    store,
)
from typicalcut.inference.rules import parallel, same_segment, series

LEFT, TOP, RIGHT, BOTTOM = range(4)
MARGIN = LANES
WORD = 63  # blocks per word of flags; the sign bit stays clear so that shifts are plain


class Settings(NamedTuple):
    q: float
    lowest: float  # messages stay within [lowest, highest]
    highest: float
    tolerance: float  # a message has moved if it changed by tolerance * (message + slack)
    slack: float
    damped: bool


@helper
def _send(
    message: Any, messages: np.ndarray, row: int, side: int, at: int, settings: Settings
) -> int:
    """Store the message, and return a bit for each lane that moved."""
    old = _get(messages, row, side, at)
    new = smaller(larger(message, settings.lowest), settings.highest)
    _put(messages, row, side, at, square_root(new * old) if settings.damped else new)
    return lanes_above(absolute(new - old), settings.tolerance * (new + settings.slack))


@helper
def _at(array: np.ndarray, row: int, side: int, column: int) -> int:
    return (row * array.shape[1] + side) * array.shape[2] + MARGIN + column


@helper
def _get(array: np.ndarray, row: int, side: int, column: int) -> Any:
    return load(array, _at(array, row, side, column))


@helper
def _put(array: np.ndarray, row: int, side: int, column: int, lanes: Any) -> None:
    store(array, _at(array, row, side, column), lanes)


@helper
def _starts(array: np.ndarray, odd: int) -> tuple[int, int]:
    """The place of a row's first even or odd square, and that of the square before it."""
    half = array.shape[2] // 2
    return odd * half, (1 - odd) * half + odd - 1


@helper
def _update_block(
    edges: np.ndarray, messages: np.ndarray, row: int, at: int, before: int, settings: Settings
) -> tuple[int, int, int, int]:
    """The lanes that moved, for each side."""
    q, after = settings.q, before + 1
    top = parallel(_get(edges, row, TOP, at), _get(messages, row - 1, BOTTOM, at))
    bottom = parallel(_get(edges, row + 1, TOP, at), _get(messages, row + 1, TOP, at))
    left = parallel(_get(edges, row, LEFT, at), _get(messages, row, RIGHT, before))
    right = parallel(_get(edges, row, LEFT, after), _get(messages, row, LEFT, after))
    flanks, rims = series(left, right, q), series(top, bottom, q)
    return (
        _send(series(rims, right, q), messages, row, LEFT, at, settings),
        _send(series(flanks, bottom, q), messages, row, TOP, at, settings),
        _send(series(rims, left, q), messages, row, RIGHT, at, settings),
        _send(series(flanks, top, q), messages, row, BOTTOM, at, settings),
    )


@kernel
def run_turns(
    edges: np.ndarray,
    messages: np.ndarray,
    due: np.ndarray,
    blocks: np.ndarray,
    phase: int,
    settings: Settings,
) -> None:
    """Take `len(due) - 2` turns. The first is that of the odd columns where `row + phase` is odd.

    `due[turn]` flags the blocks to update, and a turn adds flags for the next two. `blocks` flags
    those that exist. The first and last row, and word of flags, are padding.
    Each turn trails the one before by a row, so that the rows in use stay in the cache.
    """
    rows, turns = len(messages) - 1, len(due) - 2
    for lead in range(1, rows + turns - 1):
        odd = (lead + phase) & 1
        here, before = _starts(edges, odd)
        for turn in range(lead - rows + 1 if lead >= rows else 0, turns if lead > turns else lead):
            row = lead - turn
            for word in range(1, len(blocks) - 1):
                waiting, up, down, level, first, last = due[turn, row, word], 0, 0, 0, 0, 0
                if not waiting:
                    continue
                while waiting:
                    bit = trailing_zeros(waiting)
                    waiting &= waiting - 1
                    at = ((word - 1) * WORD + bit) * LANES
                    moved = _update_block(edges, messages, row, here + at, before + at, settings)
                    up |= (moved[TOP] != 0) << bit
                    down |= (moved[BOTTOM] != 0) << bit
                    level |= (moved[LEFT] | moved[RIGHT] != 0) << bit
                    first |= (moved[LEFT] & (1 - odd)) << bit
                    last |= (moved[RIGHT] >> (LANES - 1) & odd) << bit
                due[turn + 1, row - 1, word] |= up
                due[turn + 1, row + 1, word] |= down
                due[turn + 1, row, word] |= (level | first >> 1 | last << 1) & blocks[word]
                due[turn + 1, row, word - 1] |= (first & 1) << (WORD - 1) & blocks[word - 1]
                due[turn + 1, row, word + 1] |= last >> (WORD - 1) & blocks[word + 1]
                if settings.damped:  # The block has only gone half way.
                    due[turn + 2, row, word] |= up | down | level


@kernel
def deal(ratios: np.ndarray, edges: np.ndarray) -> None:
    """Copy the g of (side, row, column) to their places."""
    half = edges.shape[2] // 2
    for row in range(len(edges)):
        for side in range(2):
            line, even, odd = (
                ratios[side, row],
                edges[row, side, MARGIN:],
                edges[row, side, MARGIN + half :],
            )
            for at in range(len(line) // 2):
                even[at], odd[at] = line[2 * at], line[2 * at + 1]
            even[(len(line) - 1) // 2] = line[(len(line) - 1) // 2 * 2]


@kernel
def write_beliefs(
    edges: np.ndarray,
    chains: tuple[np.ndarray, np.ndarray],
    phase: int,
    q: float,
    top: int,
    out: np.ndarray,
) -> None:
    """Write the p(i, j) of all rows but the first to `out`, from row `top` on. It uses up `edges`.

    A square's messages come from the first of the `chains` where `row + column + phase` is even.
    """
    half = edges.shape[2] // 2
    for row in range(1, len(edges)):
        for odd in range(2):
            here, before = _starts(edges, odd)
            own, other = chains[(row + odd + phase) & 1], chains[(row + odd + phase + 1) & 1]
            for step in range(0, half - 2 * MARGIN, LANES):
                at = here + step
                g = parallel(_get(own, row, LEFT, at), _get(other, row, RIGHT, before + step))
                g = parallel(_get(edges, row, LEFT, at), g)
                _put(edges, row, LEFT, at, same_segment(g, q))
                g = parallel(_get(own, row, TOP, at), _get(other, row - 1, BOTTOM, at))
                _put(edges, row, TOP, at, same_segment(parallel(_get(edges, row, TOP, at), g), q))
        for side in range(2):
            line = out[side, top + row - 1]
            evens, odds = edges[row, side, MARGIN:], edges[row, side, MARGIN + half :]
            for at in range(len(line) // 2):
                line[2 * at], line[2 * at + 1] = evens[at], odds[at]
            line[(len(line) - 1) // 2 * 2] = evens[(len(line) - 1) // 2]
