"""Kernels for the paper's GBP on a band of rows of a 2D grid.

`state[row, plane, MARGIN + column]` describes the square whose top left pixel is
(row, column): the g of its left and top edges, and the message that it sends to each side.
Squares are updated in blocks of LANES, and a block is skipped until it or a neighbour moves.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...foundations.compiling import helper, kernel
from ...foundations.lanes import (
    LANES,
    absolute,
    any_above,
    larger,
    load,
    smaller,
    square_root,
    store,
)
from .rules import parallel, same_segment, series

LEFT_EDGE, TOP_EDGE, TO_TOP, TO_BOTTOM, TO_LEFT, TO_RIGHT = range(6)
PLANES = 6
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
def _update_block(
    state: np.ndarray, at: int, held: np.ndarray, slot: int, settings: Settings
) -> bool:
    plane = state.shape[2]
    row = PLANES * plane
    q = settings.q
    top_edge, left_edge = at + TOP_EDGE * plane, at + LEFT_EDGE * plane
    to_top, to_bottom = at + TO_TOP * plane, at + TO_BOTTOM * plane
    to_left, to_right = at + TO_LEFT * plane, at + TO_RIGHT * plane

    top = parallel(load(state, top_edge), load(state, to_bottom - row))
    bottom = parallel(load(state, top_edge + row), load(state, to_top + row))
    left = parallel(load(state, left_edge), load(state, to_right - 1))
    right = parallel(load(state, left_edge + 1), load(state, to_left + 1))
    flanks, rims = series(left, right, q), series(top, bottom, q)

    upward, moved_up = _send(series(flanks, bottom, q), load(state, to_top), settings)
    downward, moved_down = _send(series(flanks, top, q), load(state, to_bottom), settings)
    leftward, moved_left = _send(series(rims, right, q), load(state, to_left), settings)
    rightward, moved_right = _send(series(rims, left, q), load(state, to_right), settings)
    store(state, to_top, upward)
    store(state, to_left, leftward)
    # Squares later in this sweep must still read the old values of these two.
    store(held, slot, downward)
    store(held, slot + LANES, rightward)
    return any_above(larger(larger(moved_up, moved_down), larger(moved_left, moved_right)), 0)


@helper
def _due(moved: np.ndarray, sweep: int, row: int, word: int) -> int:
    """Flags of the blocks that moved in the sweep before, and of their neighbours."""
    here = moved[sweep, row, word]
    due = here | here << 1 | here >> 1 | moved[sweep, row - 1, word] | moved[sweep, row + 1, word]
    due |= moved[sweep, row, word - 1] >> (WORD - 1)
    return due | (moved[sweep, row, word + 1] & 1) << (WORD - 1)


@kernel
def run_sweeps(
    state: np.ndarray, moved: np.ndarray, blocks: np.ndarray, held: np.ndarray, settings: Settings
) -> None:
    """Update every square `len(moved) - 1` times, each time from the sweep before.

    `moved[0]` flags the blocks that moved last, and each sweep fills the next entry. `blocks`
    flags the blocks that exist. The first and last row, and word of flags, are padding.
    Each sweep trails the one before by a row, so that the rows in use stay in the cache.
    """
    rows, _, plane = state.shape
    sweeps, words = len(moved) - 1, len(blocks) - 1
    for lead in range(1, rows + sweeps - 1):
        for sweep in range(max(0, lead - rows + 1), min(sweeps, lead)):
            row = lead - sweep
            start = row * PLANES * plane + MARGIN
            slots = (2 * sweep + row % 2) * 2 * plane
            for word in range(1, words if row < rows - 1 else 0):
                due, changed = _due(moved, sweep, row, word) & blocks[word], 0
                while due:
                    bit = trailing_zeros(due)
                    due &= due - 1
                    column = ((word - 1) * WORD + bit) * LANES
                    moving = _update_block(
                        state, start + column, held, slots + 2 * column, settings
                    )
                    changed |= moving << bit
                moved[sweep + 1, row, word] = changed

            start -= PLANES * plane
            slots = (2 * sweep + 1 - row % 2) * 2 * plane
            for word in range(1, words if row > 1 else 0):
                due = _due(moved, sweep, row - 1, word) & blocks[word]
                while due:
                    column = ((word - 1) * WORD + trailing_zeros(due)) * LANES
                    due &= due - 1
                    slot = slots + 2 * column
                    store(state, start + TO_BOTTOM * plane + column, load(held, slot))
                    store(state, start + TO_RIGHT * plane + column, load(held, slot + LANES))


@kernel
def edges_to_beliefs(state: np.ndarray, first_row: int, last_row: int, q: float) -> None:
    """Replace the g of each edge in these rows by its p(i, j)."""
    plane = state.shape[2]
    row = PLANES * plane
    for start in range(first_row * row, last_row * row, row):
        for at in range(start + MARGIN, start + plane - MARGIN, LANES):
            sides = parallel(
                load(state, at + TO_LEFT * plane), load(state, at + TO_RIGHT * plane - 1)
            )
            edge = at + LEFT_EDGE * plane
            store(state, edge, same_segment(parallel(load(state, edge), sides), q))
            sides = parallel(
                load(state, at + TO_TOP * plane), load(state, at + TO_BOTTOM * plane - row)
            )
            edge = at + TOP_EDGE * plane
            store(state, edge, same_segment(parallel(load(state, edge), sides), q))
