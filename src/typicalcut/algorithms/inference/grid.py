"""The paper's GBP on a 2D grid, shared between threads.

The grid is split into bands of rows. Each band carries copies of its neighbours' nearest rows,
enough to run a round of sweeps alone, so the result is the same however the grid is split.
"""

import math
from itertools import pairwise

import numpy as np

from ...foundations.graph import GridGraph
from ...foundations.lanes import LANES
from ...foundations.parallel import run_all, spans
from .result import Inference
from .rules import edge_ratios, strongest_coupling
from .squares import MARGIN, PLANES, TO_TOP, WORD, Settings, edges_to_beliefs, run_sweeps

TOLERANCE = 1e-4
DEFAULT_SWEEPS = 5000
_ROUND = 16
_UNDAMPED_SWEEPS = 1024
_BAND_ROWS = 512
_CHUNK_PIXELS = 1 << 17
_MOVING_ROWS_WORTH_A_THREAD = 80


def grid_gbp(
    graph: GridGraph, temperature: float, q: int, max_iterations: int | None, workers: int
) -> Inference:
    height, width = graph.shape
    if width < min(height, LANES):  # Blocks run along rows, and would be mostly empty.
        turned = grid_gbp(_transposed(graph), temperature, q, max_iterations, workers)
        assert isinstance(turned.correlations, GridGraph)
        return turned._replace(correlations=_transposed(turned.correlations))

    limit = max_iterations or DEFAULT_SWEEPS
    workers = max(1, min(workers, height // (2 * _ROUND + 2), height * width // 20_000))
    count = workers * math.ceil(height / (workers * _BAND_ROWS))
    bands = [_Band(*span, overlap=min(limit, _ROUND) + 1) for span in spans(height, count)]
    settings = _settings(q, graph.repulsion / temperature)
    beliefs = np.empty((2, height, width), np.float32)
    done, converged = 0, False

    def advance(band: _Band) -> int:
        if done == 0:
            band.load(graph, temperature, q)
        busy = band.sweep(sweeps, settings)
        if done + sweeps == limit:  # Freeing each band at once keeps short runs small.
            band.unload(beliefs, q)
        return busy

    while done < limit and not converged:
        sweeps = min(_ROUND, limit - done)
        # Strong repulsion can make messages oscillate. Damping cures that, at half the speed.
        settings = settings._replace(damped=graph.repulsion > 0 and done >= _UNDAMPED_SWEEPS)
        if done:
            for upper, lower in pairwise(bands):
                upper.copy_overlap(lower)
                lower.copy_overlap(upper)
        heavy = done == 0 or sum(band.moving for band in bands) > _MOVING_ROWS_WORTH_A_THREAD
        busy = max(run_all(advance, bands, workers if heavy else 1))
        converged = busy < sweeps
        done += min(sweeps, busy + 1)
    run_all(lambda band: band.unload(beliefs, q), [b for b in bands if b.state.size], workers)

    beliefs[0, -1] = beliefs[1, :, -1] = 0
    if graph.mask is not None:
        beliefs *= graph.present()
    return Inference(GridGraph(beliefs, graph.offsets, graph.mask), converged, done)


def _settings(q: int, repulsion: float) -> Settings:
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

    def __init__(self, start: int, stop: int, overlap: int) -> None:
        self.start, self.stop, self.overlap = start, stop, overlap
        self.origin = max(0, start - overlap) - 1  # the grid row of `state[0]`, which is padding
        self.own = slice(start - self.origin, stop - self.origin)
        self.moving = 1

    def load(self, graph: GridGraph, temperature: float, q: int) -> None:
        height, width = graph.shape
        end = min(height, self.stop + self.overlap)
        rows, n_blocks = end - self.origin + 1, math.ceil(width / LANES)
        self.state = _aligned((rows, PLANES, n_blocks * LANES + 2 * MARGIN))
        self.state.fill(1)
        chunk = max(1, _CHUNK_PIXELS // width)
        for top in range(self.origin + 1, end, chunk):
            weights = graph.planes(top, min(end, top + chunk)).swapaxes(0, 1)
            edges = self.state[top - self.origin :][: len(weights), :2, MARGIN : MARGIN + width]
            edge_ratios(weights, temperature, q, out=edges)

        counts = [0, *(min(WORD, n_blocks - at) for at in range(0, n_blocks, WORD)), 0]
        self.blocks = np.array([(1 << count) - 1 for count in counts], np.int64)
        self.moved = np.zeros((self.overlap, rows, len(counts)), np.int64)
        self.moved[0, 1:-1] = self.blocks
        self.held = _aligned((self.overlap, 4, self.state.shape[2]))

    def sweep(self, sweeps: int, settings: Settings) -> int:
        """Run the sweeps, and return the last in which this band's own rows moved."""
        run_sweeps(self.state, self.moved[: sweeps + 1], self.blocks, self.held, settings)
        self.moved[0] = self.moved[sweeps]
        self.moving = int(np.count_nonzero(self.moved[0, self.own]))
        while sweeps and not np.count_nonzero(self.moved[sweeps, self.own]):
            sweeps -= 1
        return sweeps

    def copy_overlap(self, neighbour: "_Band") -> None:
        top = max(neighbour.start, self.start - self.overlap)
        bottom = min(neighbour.stop, self.stop + self.overlap)
        mine = slice(top - self.origin, bottom - self.origin)
        theirs = slice(top - neighbour.origin, bottom - neighbour.origin)
        self.state[mine, TO_TOP:] = neighbour.state[theirs, TO_TOP:]
        self.moved[0, mine] = neighbour.moved[0, theirs]

    def unload(self, beliefs: np.ndarray, q: int) -> None:
        edges_to_beliefs(self.state, self.own.start, self.own.stop, float(q))
        edges = self.state[self.own, :2, MARGIN : MARGIN + beliefs.shape[2]]
        beliefs[:, self.start : self.stop] = edges.swapaxes(0, 1)
        self.state = self.held = np.empty(0, np.float32)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line."""
    size = math.prod(shape)
    spare = np.empty(size + LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][:size].reshape(shape)
