"""SIMD kernels for generalized belief propagation over the plaquettes (squares) of a 2D grid.

Index `[row, side, MARGIN + column]` stands for the square whose top left pixel is (row, column).
`edges` holds the g of its left and top sides, and `messages` what it sends to all four.
Squares are updated in blocks of LANES, and a block is skipped until it or a neighbour moves.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import (
    LANES,
    absolute,
    any_above,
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
def _send(message: Any, old: Any, settings: Settings) -> tuple[Any, Any]:
    """The message to store, and a number that is positive if it moved."""
    new = smaller(larger(message, settings.lowest), settings.highest)
    excess = absolute(new - old) - settings.tolerance * (new + settings.slack)
    return (square_root(new * old) if settings.damped else new), excess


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
def _update_block(
    edges: np.ndarray, messages: np.ndarray, row: int, at: int, settings: Settings
) -> tuple[Any, Any, bool]:
    """Send up and left. Return the messages down and right, and whether any of the four moved."""
    q = settings.q
    top = parallel(_get(edges, row, TOP, at), _get(messages, row - 1, BOTTOM, at))
    bottom = parallel(_get(edges, row + 1, TOP, at), _get(messages, row + 1, TOP, at))
    left = parallel(_get(edges, row, LEFT, at), _get(messages, row, RIGHT, at - 1))
    right = parallel(_get(edges, row, LEFT, at + 1), _get(messages, row, LEFT, at + 1))
    flanks, rims = series(left, right, q), series(top, bottom, q)

    to_top, a = _send(series(flanks, bottom, q), _get(messages, row, TOP, at), settings)
    to_bottom, b = _send(series(flanks, top, q), _get(messages, row, BOTTOM, at), settings)
    to_left, c = _send(series(rims, right, q), _get(messages, row, LEFT, at), settings)
    to_right, d = _send(series(rims, left, q), _get(messages, row, RIGHT, at), settings)
    _put(messages, row, TOP, at, to_top)
    _put(messages, row, LEFT, at, to_left)
    return to_bottom, to_right, any_above(larger(larger(a, b), larger(c, d)), 0)


@helper
def _due(moved: np.ndarray, sweep: int, row: int, word: int) -> int:
    """Flags of the blocks that moved in the sweep before, and of their neighbours."""
    here = moved[sweep, row, word]
    due = here | here << 1 | here >> 1 | moved[sweep, row - 1, word] | moved[sweep, row + 1, word]
    due |= moved[sweep, row, word - 1] >> (WORD - 1)
    return due | (moved[sweep, row, word + 1] & 1) << (WORD - 1)


@kernel
def run_sweeps(
    edges: np.ndarray,
    messages: np.ndarray,
    held: np.ndarray,
    moved: np.ndarray,
    blocks: np.ndarray,
    settings: Settings,
) -> None:
    """Update every square `len(moved) - 1` times, each time from the sweep before.

    `moved[0]` flags the blocks that moved last, and each sweep fills the next entry. `blocks`
    flags the blocks that exist. The first and last row, and word of flags, are padding.
    Each sweep trails the one before by a row, so that the rows in use stay in the cache.
    Messages down and right wait in `held` until the next row has read the old ones. It has two
    entries for each sweep that can be under way.
    """
    rows, sweeps, words = len(messages), len(moved) - 1, len(blocks) - 1
    for lead in range(1, rows + sweeps - 1):
        for sweep in range(max(0, lead - rows + 1), min(sweeps, lead)):
            row = lead - sweep
            slot = (2 * sweep + row % 2) % len(held)
            for word in range(1, words if row < rows - 1 else 0):
                due, changed = _due(moved, sweep, row, word) & blocks[word], 0
                while due:
                    bit = trailing_zeros(due)
                    due &= due - 1
                    at = ((word - 1) * WORD + bit) * LANES
                    to_bottom, to_right, moving = _update_block(edges, messages, row, at, settings)
                    _put(held, slot, 0, at, to_bottom)
                    _put(held, slot, 1, at, to_right)
                    changed |= moving << bit
                moved[sweep + 1, row, word] = changed
            for word in range(1, words if row > 1 else 0):
                due = _due(moved, sweep, row - 1, word) & blocks[word]
                while due:
                    at = ((word - 1) * WORD + trailing_zeros(due)) * LANES
                    due &= due - 1
                    _put(messages, row - 1, BOTTOM, at, _get(held, slot ^ 1, 0, at))
                    _put(messages, row - 1, RIGHT, at, _get(held, slot ^ 1, 1, at))


@kernel
def edges_to_beliefs(edges: np.ndarray, messages: np.ndarray, q: float) -> None:
    """Replace the g of each edge by its p(i, j), in all rows but the first."""
    for row in range(1, len(edges)):
        for at in range(0, edges.shape[2] - 2 * MARGIN, LANES):
            g = parallel(_get(messages, row, LEFT, at), _get(messages, row, RIGHT, at - 1))
            _put(edges, row, LEFT, at, same_segment(parallel(_get(edges, row, LEFT, at), g), q))
            g = parallel(_get(messages, row, TOP, at), _get(messages, row - 1, BOTTOM, at))
            _put(edges, row, TOP, at, same_segment(parallel(_get(edges, row, TOP, at), g), q))
