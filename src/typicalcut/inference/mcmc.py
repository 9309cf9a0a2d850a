"""Estimate p(i, j) with independent Swendsen-Wang chains, and judge it by their agreement."""

import math
from functools import partial

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.core.graph import Graph
from typicalcut.inference.result import Inference, inference_on
from typicalcut.inference.rules import precise_couplings
from typicalcut.inference.swendsen_wang import Potts, attracting_sweeps, signed_sweeps

_CONVERGED = 0.05  # the root mean square of the edges' standard errors
_FINEST, _ROUGHEST = 0.003, 0.06  # the range of the largest one at which a default run stops
_BUDGET = 50_000_000  # visits to an edge or a node, per chain
_LONG_RUN, _MOST_SWEEPS = 400, 128_000  # the default limit lies between these
_FIRST_CHECK = 100  # sweeps; any sooner, chains may agree only because they have not moved
_TEMPERED_NODES, _MOST_REPLICAS = 128, 24
_CALL = 3_000_000  # visits between chances for Ctrl-C


def sample(
    graph: Graph,
    temperature: float,
    q: int,
    max_iterations: int | None,
    rng: np.random.Generator,
    workers: int,
) -> Inference:
    first, second, weights = graph.edges()
    if not len(weights):
        return inference_on(graph, weights, converged=True, iterations=0)
    size = graph.n_nodes
    if graph.mask is not None:
        numbers = np.cumsum(graph.mask.ravel(), dtype=np.int32) - 1
        first, second, size = numbers[first], numbers[second], int(numbers[-1]) + 1
    model = Potts(first, second, precise_couplings(weights, temperature), q)
    del weights
    betas = _tempering_ladder(model, size)
    visits = (len(first) + size) * len(betas)
    limit = max_iterations or min(max(_BUDGET // visits, _LONG_RUN), _MOST_SWEEPS)
    # Near a first-order transition, chains that began in order and in disorder disagree until
    # both have forgotten that. Order melts faster than it forms, so short runs start ordered.
    starts = [True, False, True, False] if limit >= _LONG_RUN else [True, True]
    chains = [
        _Chain(model, size, betas, ordered, np.random.default_rng(seed))
        for ordered, seed in zip(starts, rng.integers(2**63, size=len(starts)), strict=True)
    ]
    # Larger graphs get a looser target, as their worst edge is further from the typical one.
    aim = np.clip(_FINEST * (len(first) / 100) ** 0.6, _FINEST, _ROUGHEST)
    # Tempered chains may all miss a rare ground state for thousands of sweeps.
    earliest = limit // 4 if len(betas) > 1 else 0
    # Each stage is three times as long as all before it, which serve as its burn-in.
    done, converged = 0, False
    for stop in sorted({limit // 4**stage for stage in range(5)} - {0}):
        for chain in chains:
            chain.tally.fill(0)
        step = 6 * max(1, _CALL // (6 * visits))
        for at in range(done, stop, step):
            run_all(partial(_Chain.advance, sweeps=min(step, stop - at)), chains, workers)
        counted, done = stop - done, stop
        if stop < _FIRST_CHECK or limit < _LONG_RUN:
            continue
        typical, worst = _standard_errors(chains, counted)
        converged = typical < _CONVERGED
        if max_iterations is None and worst < aim and stop >= earliest:
            break
    p = chains[0].tally
    while len(chains) > 1:
        p += chains.pop().tally
    p /= len(starts) * counted
    return inference_on(graph, p, converged=converged, iterations=done)


def _standard_errors(chains: list["_Chain"], sweeps: int) -> tuple[float, float]:
    """The root mean square and the largest, over edges."""
    variances = np.var([chain.tally / sweeps for chain in chains], axis=0, ddof=1) / len(chains)
    return math.sqrt(variances.mean()), math.sqrt(variances.max())


def _tempering_ladder(model: Potts, size: int) -> np.ndarray:
    """Inverse temperatures for parallel tempering, from 1 down to where no edge traps a chain."""
    if model.couplings.min() >= 0 or size > _TEMPERED_NODES:
        return np.ones(1)
    depth = math.log(max(1.0, np.abs(model.couplings).max()))
    spacing = math.log(1 + 3 / math.sqrt(size))  # Swaps in larger graphs need closer rungs.
    return np.exp(np.linspace(0, -depth, min(math.ceil(depth / spacing) + 1, _MOST_REPLICAS)))


class _Chain:
    def __init__(
        self, model: Potts, size: int, betas: np.ndarray, ordered: bool, rng: np.random.Generator
    ) -> None:
        self.model, self.betas, self.rng = model, betas, rng
        self.signed = model.couplings.min() < 0
        self.replicas = rng.integers(1 if ordered else model.q, size=(len(betas), size), dtype="i4")
        self.tally = np.zeros(len(model.first))

    def advance(self, sweeps: int) -> None:
        if self.signed:
            signed_sweeps(self.model, self.replicas, self.betas, self.rng, sweeps, self.tally)
        else:
            attracting_sweeps(self.model, self.replicas[0], self.rng, sweeps, self.tally)
