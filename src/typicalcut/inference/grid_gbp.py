"""Generalized belief propagation (GBP) on a 2D grid, as in the paper, shared between threads.

The grid is split into bands of rows. Each band carries copies of its neighbours' nearest rows,
enough to run a round of sweeps alone, so the result is the same however the grid is split.

The paper updates every square from the sweep before. That is two chains which never meet: one
begins with the black squares of a checkerboard, the other with the white, and in each the colours
take turns. Short runs follow both. A long run needs only one, at half the cost.

References
----------
Shental, Zomet, Hertz and Weiss, "Learning and inferring image segmentations using the GBP typical
cut algorithm", ICCV 2003.
Yedidia, Freeman and Weiss, "Generalized belief propagation", NIPS 2000.
"""

import math
from itertools import pairwise

import numpy as np

from typicalcut._numba.memory import aligned_floats
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all, spans
from typicalcut.core.capacity import require_memory
from typicalcut.core.checks import IN_TILES
from typicalcut.core.graph import GridGraph
from typicalcut.inference.plaquettes import (
    MARGIN,
    WORD,
    Settings,
    deal,
    run_turns,
    write_beliefs,
)
from typicalcut.inference.result import Inference
from typicalcut.inference.rules import edge_ratios, strongest_coupling

TOLERANCE = 1e-4
DEFAULT_SWEEPS = 5000
ROUND = 16
UNDAMPED_SWEEPS = 1024
_BYTES_PER_PIXEL = 6 * 4
_BAND_ROWS = 512
_CHUNK_PIXELS = 1 << 17
_MOVING_ROWS_WORTH_A_THREAD = 80
_NOTHING: np.ndarray = np.empty(0, np.float32)


def grid_gbp(
    graph: GridGraph,
    temperature: float,
    q: int,
    max_iterations: int | None,
    workers: int,
    tolerance: float = TOLERANCE,
) -> Inference:
    """A `tolerance` of 0 follows both chains and skips only what cannot change, as tiles need."""
    height, width = graph.shape
    if width < min(height, 2 * LANES):  # Blocks run along rows, and would be mostly empty.
        turned = grid_gbp(_transposed(graph), temperature, q, max_iterations, workers, tolerance)
        assert isinstance(turned.correlations, GridGraph)
        return turned._replace(correlations=_transposed(turned.correlations))

    limit = max_iterations or DEFAULT_SWEEPS
    if limit > ROUND:  # Every band stays loaded.
        require_memory(_BYTES_PER_PIXEL * height * width, "this grid", IN_TILES)
    workers = max(1, min(workers, height // (2 * ROUND + 2), height * width // 20_000))
    count = workers * math.ceil(height / (workers * _BAND_ROWS))
    overlap = min(limit, ROUND) + 1
    chains = 1 if tolerance and limit > ROUND else 2
    bands = [_Band(graph, temperature, q, span, overlap, chains) for span in spans(height, count)]
    settings = sweep_settings(q, graph.repulsion / temperature)._replace(tolerance=tolerance)
    beliefs = np.empty((2, height, width), np.float32)
    done, converged = 0, False

    def advance(band: _Band) -> int:
        busy = band.sweep(sweeps, settings)
        if done + sweeps == limit:  # Freeing each band at once saves memory in short runs.
            band.unload(beliefs)
        return busy

    while done < limit and not converged:
        sweeps = min(ROUND, limit - done)
        # Strong repulsion can make messages oscillate. Damping cures that, at half the speed.
        settings = settings._replace(damped=graph.repulsion > 0 and done >= UNDAMPED_SWEEPS)
        if done:
            for upper, lower in pairwise(bands):
                upper.copy_overlap(lower)
                lower.copy_overlap(upper)
        heavy = done == 0 or sum(band.moving for band in bands) > _MOVING_ROWS_WORTH_A_THREAD
        busy = max(run_all(advance, bands, workers if heavy else 1))
        converged = busy < sweeps
        done += min(sweeps, busy + 1)
    run_all(lambda band: band.unload(beliefs), [b for b in bands if b.messages.size], workers)

    beliefs[0, -1] = beliefs[1, :, -1] = 0
    if graph.mask is not None:
        beliefs *= graph.present()
    return Inference(GridGraph(beliefs, graph.offsets, graph.mask), converged, done)


def sweep_settings(q: int, repulsion: float) -> Settings:
    lowest = math.exp(-strongest_coupling(q))
    return Settings(
        q=float(q),
        lowest=lowest,
        highest=1 / lowest if repulsion > 0 else 1.0,
        tolerance=TOLERANCE,
        # Small messages matter only against an edge that repels as strongly.
        slack=max(lowest, math.exp(-repulsion)) / q,
        damped=False,
    )


def _transposed(graph: GridGraph) -> GridGraph:
    planes = np.ascontiguousarray(graph.planes()[::-1].transpose(0, 2, 1))
    mask = None if graph.mask is None else np.ascontiguousarray(graph.mask.T)
    return GridGraph(planes, graph.offsets, mask)


class _Band:
    """The messages of rows `start:stop`, and of `overlap` more rows on each side."""

    def __init__(
        self,
        graph: GridGraph,
        temperature: float,
        q: int,
        span: tuple[int, int],
        overlap: int,
        chains: int,
    ) -> None:
        self.graph, self.temperature, self.q = graph, temperature, q
        (self.start, self.stop), self.overlap = span, overlap
        height, self.width = graph.shape
        self.origin = max(0, self.start - overlap) - 1  # the grid row of row 0, which is padding
        self.rows = min(height, self.stop + overlap) - self.origin + 1
        self.own = slice(self.start - self.origin, self.stop - self.origin)
        n_blocks = math.ceil(self.width / (2 * LANES))
        self.places = 2 * (n_blocks * LANES + 2 * MARGIN)
        counts = [0, *(min(WORD, n_blocks - at) for at in range(0, n_blocks, WORD)), 0]
        self.blocks = np.array([(1 << count) - 1 for count in counts], np.int64)
        self.due = np.zeros((chains, overlap + 1, self.rows, len(counts)), np.int64)
        self.due[:, :2, 1:-1] = self.blocks
        self.phase, self.moving = self.origin, self.rows
        self.edges = self.messages = _NOTHING

    def sweep(self, sweeps: int, settings: Settings) -> int:
        """Run the sweeps. Return the last, from 0, for which this band's own rows had work."""
        if not self.messages.size:
            self._load()
        due = self.due[:, : sweeps + 2]
        for chain, messages in enumerate(self.messages):
            run_turns(self.edges, messages, due[chain], self.blocks, self.phase + chain, settings)
        self.phase += sweeps
        last = sweeps + 1
        while last and not np.count_nonzero(due[:, last, self.own]):
            last -= 1
        due[:, :2] = due[:, sweeps:]
        due[:, 2:] = 0
        self.moving = int(np.count_nonzero(due[:, 0, self.own]))
        return last

    def copy_overlap(self, neighbour: "_Band") -> None:
        top = max(neighbour.start, self.start - self.overlap)
        bottom = min(neighbour.stop, self.stop + self.overlap)
        mine = slice(top - self.origin, bottom - self.origin)
        theirs = slice(top - neighbour.origin, bottom - neighbour.origin)
        self.messages[:, mine] = neighbour.messages[:, theirs]
        self.due[:, :2, mine] = neighbour.due[:, :2, theirs]

    def unload(self, beliefs: np.ndarray) -> None:
        rows = slice(self.own.start - 1, self.own.stop)
        # Each square's messages come from the chain in which it has just had its turn.
        chains, phase = (
            (self.messages[0, rows], self.messages[-1, rows]),
            self.phase - 1 + rows.start,
        )
        write_beliefs(self.edges[rows], chains, phase, float(self.q), self.start, beliefs)
        self.edges = self.messages = _NOTHING

    def _load(self) -> None:
        state = aligned_floats(((2 + 4 * len(self.due)) * self.rows, self.places))
        state.fill(1)
        self.edges = state[: 2 * self.rows].reshape(self.rows, 2, -1)
        self.messages = state[2 * self.rows :].reshape(len(self.due), self.rows, 4, -1)
        chunk = max(1, _CHUNK_PIXELS // self.width)
        for top in range(1, self.rows - 1, chunk):
            bottom = min(top + chunk, self.rows - 1)
            weights = self.graph.planes(self.origin + top, self.origin + bottom)
            ratios = np.empty(weights.shape, np.float32)
            edge_ratios(weights, self.temperature, self.q, out=ratios)
            deal(ratios, self.edges[top:bottom])
