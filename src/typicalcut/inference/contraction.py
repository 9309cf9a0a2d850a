"""Kernels that merge nodes into regions while that lowers the cut: greedy edge contraction."""

import math
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.labels import label_sizes, relabel
from typicalcut.core.union_find import number_sets, pool_sizes, reset, unite

ONE_EDGE, TOUCHING = 2, 1  # A tally is twice the edge count, plus 1 if the regions touch.
_NEARLY = 0.9  # of the strongest pull on a region
_SLOW_SHARE = 0.03  # of the most merges in one round under the same threshold
_GOLDEN = 0x9E3779B1
_PSEUDOCOUNT = 2.0  # edges of weight 0 added to each mean, so that a few lucky edges count for less


class Contacts(NamedTuple):
    """A row for each pair of regions."""

    first: np.ndarray
    second: np.ndarray
    sums: np.ndarray  # of W / T, in float32
    tallies: np.ndarray  # in uint32: ONE_EDGE for each edge, and TOUCHING if any is short


@kernel
def add_contacts(
    regions: np.ndarray,
    wanted: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    couplings: np.ndarray,
    short: bool,
    found: Contacts,
) -> int:
    """Sum the edges between each two `wanted` regions into `found`, and count the rows used."""
    count = 0
    for edge in range(len(first)):
        a, b = regions[np.uint32(first[edge])], regions[np.uint32(second[edge])]
        to = np.uint32(count)
        found.first[to], found.second[to], found.sums[to] = a, b, couplings[edge]
        found.tallies[to] = ONE_EDGE + TOUCHING * short
        count += (a != b) & (couplings[edge] != 0) & wanted[np.uint32(a)] & wanted[np.uint32(b)]
    return len(pooled(rows_of(found, 0, count), wanted).first)


@kernel
def rows_of(contacts: Contacts, start: int, stop: int) -> Contacts:
    first, second, sums, tallies = contacts
    return Contacts(first[start:stop], second[start:stop], sums[start:stop], tallies[start:stop])


@kernel
def pooled(contacts: Contacts, changed: np.ndarray) -> Contacts:
    """Add up, in place, the rows of the same pair, and drop those of a region with itself.

    Only rows with a `changed` region are looked up; the others are known to be single.
    """
    first, second, sums, tallies = contacts
    rows, count = np.full(len(first) * 3 // 2 + 1, -1, np.int32), 0
    for row in range(len(first)):
        a, b = min(first[row], second[row]), max(first[row], second[row])
        if a == b:
            continue
        to = -1
        if changed[a] | changed[b]:
            slot = ((a * _GOLDEN + b) * 0x2545F4914F6CDD1D >> 33 & 0x7FFFFFFF) * len(rows) >> 31
            to = rows[slot]
            while to >= 0 and (first[to] != a) | (second[to] != b):
                slot = slot + 1 if slot + 1 < len(rows) else 0
                to = rows[slot]
            rows[slot] = count if to < 0 else to
        if to < 0:
            first[count], second[count] = a, b
            sums[count], tallies[count] = sums[row], tallies[row]
            count += 1
        else:
            sums[to] += sums[row]
            tallies[to] = (tallies[to] | tallies[row] & TOUCHING) + (tallies[row] & ~TOUCHING)
    return rows_of(contacts, 0, count)


@kernel
def typical_attraction(contacts: Contacts) -> float:
    """The mean W / T across the contacts that attract."""
    attraction, edges = 0.0, 0.0
    for row in range(len(contacts.first)):
        attracts = contacts.sums[row] > 0
        attraction += contacts.sums[row] * attracts
        edges += contacts.tallies[row] // ONE_EDGE * attracts
    return attraction / max(edges, 1)


@kernel
def contract(
    sizes: np.ndarray, contacts: Contacts, thresholds: np.ndarray, rounds: int
) -> np.ndarray:
    """Each region's number after up to `rounds` rounds of merging. The arguments are used up.

    In a round, a region joins the larger neighbour that attracts it most, unless a smaller one
    attracts it more. As none joins two, a small doubtful region cannot bridge two large ones.
    The sum of W / T must clear a threshold that grows with the smaller region. Each row of
    `thresholds` gives its rate and its ceiling, and the next takes over when few merges are left.
    """
    table, count, stage = np.arange(len(sizes), dtype=np.int32), len(sizes), 0
    most = 0
    while rounds and stage < len(thresholds):
        renamed = _choose_partners(sizes[:count], contacts, thresholds[stage])
        count, rounds = number_sets(renamed), rounds - 1
        merged = len(renamed) - count
        most = max(most, merged)
        if merged <= (_SLOW_SHARE * most if stage + 1 < len(thresholds) else 0):
            stage, most = stage + 1, 0
        if not merged:
            continue
        pool_sizes(sizes, renamed)
        for numbers in (table, contacts.first, contacts.second):
            relabel(numbers, renamed, numbers)
        contacts = pooled(contacts, label_sizes(renamed, count) > 1)
    return table


@kernel
def _choose_partners(sizes: np.ndarray, contacts: Contacts, threshold: np.ndarray) -> np.ndarray:
    first, second, sums, tallies = contacts
    best, offers = np.zeros(len(sizes), np.float32), np.zeros(len(sizes), np.int64)
    ranks, thresholds = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.float32)
    for region in range(len(sizes)):
        # Breaking ties by a hash keeps chains of joins short.
        ranks[region] = np.int64(sizes[region]) << 32 | region * _GOLDEN & 0xFFFFFFFF
        thresholds[region] = min(
            threshold[0] * (math.sqrt(math.sqrt(sizes[region])) - 1), threshold[1]
        )
    for row in range(len(first)):
        a, b = np.uint32(first[row]), np.uint32(second[row])
        lesser, greater = (a, b) if ranks[a] < ranks[b] else (b, a)
        mean = (sums[row] - thresholds[lesser]) / np.float32(
            tallies[row] // ONE_EDGE + _PSEUDOCOUNT
        )
        pull = np.float32(max(mean, np.float32(0)) * np.float32(tallies[row] & TOUCHING))
        best[greater] = max(best[greater], pull)
        # Positive floats sort as their bits do, so one max finds the pull and its partner.
        offers[lesser] = max(offers[lesser], np.int64(pull.view(np.int32)) << 32 | greater)
    parent = np.empty(len(sizes), np.int32)
    reset(parent)
    for region in range(len(sizes)):
        if np.int32(offers[region] >> 32).view(np.float32) > _NEARLY * best[region]:
            unite(parent, region, offers[region] & 0xFFFFFFFF)
    return parent
