"""Kernels for Swendsen-Wang sampling, with weights of either sign.

A move bonds some of the attracting edges whose ends agree, and gives each cluster a new state.
What the bonds have not used of the couplings, which includes all repulsion, weighs on that choice.
An edge's tally is 1 inside a cluster, and otherwise the chance that its two clusters would agree.

References
----------
Swendsen and Wang, "Nonuniversal critical dynamics in Monte Carlo simulations", Physical Review
Letters, 1987.
"""

import math
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.core.labels import group_positions
from typicalcut.core.union_find import number_sets, reset, unite

_BATCH = 256


class Potts(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    couplings: np.ndarray  # W / T
    q: int


@kernel
def attracting_sweeps(
    model: Potts, states: np.ndarray, rng: np.random.Generator, sweeps: int, tally: np.ndarray
) -> None:
    """Plain Swendsen-Wang, for couplings that are all ≥ 0."""
    first, second, _, q = model
    clusters, drawn = np.empty_like(states), np.empty_like(states)
    apart = np.float32(1 / q)
    for _ in range(sweeps):
        for cluster in range(_bond(model, states, 1.0, rng, clusters)):
            drawn[cluster] = int(rng.random() * q)
        for node in range(len(states)):
            states[node] = drawn[np.uint32(clusters[node])]
        for edge in range(len(first)):
            joined = clusters[np.uint32(first[edge])] == clusters[np.uint32(second[edge])]
            tally[edge] += max(np.float32(joined), apart)


@kernel
def _bond(
    model: Potts, states: np.ndarray, share: float, rng: np.random.Generator, clusters: np.ndarray
) -> int:
    """Number the clusters that `share` of each coupling bonds, and return their count."""
    first, second, couplings, _ = model
    reset(clusters)
    found = np.empty(_BATCH + 1, np.uint32)
    # Sifting edges without branching is quicker than branches that cannot be predicted.
    for start in range(0, len(first) if share else 0, _BATCH):
        useful = bonded = 0
        for edge in range(start, min(start + _BATCH, len(first))):
            at = np.uint32(edge)
            a, b, found[np.uint32(useful)] = np.uint32(first[at]), np.uint32(second[at]), at
            useful += (states[a] == states[b]) & (clusters[a] != clusters[b]) & (couplings[at] > 0)
        for slot in range(useful):
            at = found[np.uint32(bonded)] = found[slot]
            bonded += rng.standard_exponential() < share * couplings[at]
        for slot in range(bonded):
            unite(clusters, first[found[slot]], second[found[slot]])
    return number_sets(clusters)


@kernel
def signed_sweeps(
    model: Potts,
    replicas: np.ndarray,
    betas: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
    tally: np.ndarray,
) -> None:
    """Parallel tempering: move each replica at its inverse temperature, then swap neighbours.

    Replica 0 is the one tallied. Bonds use all of each coupling, none of it, or a random part,
    in turn: whole clusters alone could never give up an attracting edge to escape a repelling one.
    """
    ends = np.concatenate((model.first, model.second))
    starts, order = group_positions(replicas.shape[1], ends)
    neighbours = np.concatenate((model.second, model.first))[order]
    incident = starts, order % np.uint32(len(tally)), neighbours
    clusters, energies = np.empty(replicas.shape[1], np.int32), np.empty(len(replicas))
    depth = math.log(max(4.0, 2 * model.couplings.max()))
    for sweep in range(sweeps):
        share = (1.0, 0.0, math.exp(-depth * rng.random()))[sweep % 3]
        for rung in range(len(replicas)):
            states, beta = replicas[rung], betas[rung]
            count = _bond(model, states, share * beta, rng, clusters)
            counted = tally[: 0 if rung else len(tally)]
            _redraw(model, incident, states, clusters, count, share, beta, rng, counted)
            energies[rung] = _cut(model, states) if len(replicas) > 1 else 0.0
        for rung in range(sweep % 2, len(replicas) - 1, 2):
            cost = (betas[rung] - betas[rung + 1]) * (energies[rung + 1] - energies[rung])
            if rng.standard_exponential() > cost:
                colder, hotter = replicas[rung], replicas[rung + 1]
                for node in range(len(colder)):
                    colder[node], hotter[node] = hotter[node], colder[node]


@kernel
def _redraw(
    model: Potts,
    incident: tuple[np.ndarray, np.ndarray, np.ndarray],
    states: np.ndarray,
    clusters: np.ndarray,
    count: int,
    share: float,
    beta: float,
    rng: np.random.Generator,
    tally: np.ndarray,
) -> None:
    """A Gibbs sweep over the clusters' states. Each end adds half of an edge's tally."""
    starts, edges, neighbours = incident
    bounds, grouped = group_positions(count, clusters)
    odds = np.empty(model.q)
    for cluster in range(count):
        members = range(bounds[cluster], bounds[cluster + 1])
        for state in range(model.q):
            odds[state] = 0
        for member in members:
            for slot in range(starts[grouped[member]], starts[grouped[member] + 1]):
                other, coupling = np.uint32(neighbours[slot]), model.couplings[edges[slot]]
                unused = min(coupling, (1 - share) * coupling) * (clusters[other] != cluster)
                odds[np.uint32(states[other])] += beta * unused
        chosen = _choose(odds, rng.random())
        for member in members:
            node = grouped[member]
            states[node] = chosen
            for slot in range(starts[node], starts[node + 1] if len(tally) else starts[node]):
                other = np.uint32(neighbours[slot])
                agree = max(odds[np.uint32(states[other])], np.float64(clusters[other] == cluster))
                tally[edges[slot]] += agree / 2


@helper
def _choose(odds: np.ndarray, uniform: float) -> int:
    """Turn log-odds into probabilities, in place, and draw from them."""
    largest, total, chosen = -np.inf, 0.0, 0
    for state in range(len(odds)):
        largest = max(largest, odds[state])
    untouched = math.exp(-max(largest, 0.0))
    for state in range(len(odds)):
        odds[state] = math.exp(odds[state] - largest) if odds[state] else untouched
        total += odds[state]
    for state in range(len(odds)):
        odds[state] /= total
        uniform -= odds[state]
        chosen += uniform >= 0
    return min(chosen, len(odds) - 1)


@helper
def _cut(model: Potts, states: np.ndarray) -> float:
    first, second, couplings, _ = model
    total = 0.0
    for edge in range(len(first)):
        differ = states[np.uint32(first[edge])] != states[np.uint32(second[edge])]
        total += couplings[edge] * differ
    return total
