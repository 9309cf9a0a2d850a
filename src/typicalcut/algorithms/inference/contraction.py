"""Kernels that merge nodes into regions for as long as that lowers the cut."""

import math
from typing import NamedTuple

import numpy as np

from typicalcut.foundations.compiling import kernel
from typicalcut.foundations.labels import relabel
from typicalcut.foundations.union_find import number_sets, pool_sizes, reset, unite

SUM, COUNT, TOUCHING = range(3)
_NEARLY = 0.9  # of the strongest pull on a region
_GOLDEN = 0x9E3779B1
_DOUBT = 2.0  # edges of weight 0 added to each mean, so that a few lucky edges count for less


class Contacts(NamedTuple):
    """For pairs of regions, rows of: the sum of W / T, the number of edges, and of short edges."""

    first: np.ndarray
    second: np.ndarray
    totals: np.ndarray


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
        found.first[to], found.second[to], found.totals[to, SUM] = a, b, couplings[edge]
        found.totals[to, COUNT], found.totals[to, TOUCHING] = 1, short
        count += (a != b) & (couplings[edge] != 0) & wanted[np.uint32(a)] & wanted[np.uint32(b)]
    return len(
        pooled(Contacts(found.first[:count], found.second[:count], found.totals[:count])).first
    )


@kernel
def pooled(contacts: Contacts) -> Contacts:
    """Add up, in place, the rows of the same pair, and drop those of a region with itself."""
    first, second, totals = contacts
    bits, count = 1, 0
    while 1 << bits < 1.5 * len(first):
        bits += 1
    rows, last = np.full(1 << bits, -1, np.int32), (1 << bits) - 1
    for row in range(len(first)):
        a, b = min(first[row], second[row]), max(first[row], second[row])
        if a == b:
            continue
        slot = (a * _GOLDEN + b) * 0x2545F4914F6CDD1D >> (64 - bits) & last
        to = rows[slot]
        while to >= 0 and (first[to] != a) | (second[to] != b):
            slot = (slot + 1) & last
            to = rows[slot]
        if to < 0:
            rows[slot], first[count], second[count] = count, a, b
            for column in range(3):
                totals[count, column] = totals[row, column]
            count += 1
        else:
            for column in range(3):
                totals[to, column] += totals[row, column]
    return Contacts(first[:count], second[:count], totals[:count])


@kernel
def typical_attraction(contacts: Contacts) -> float:
    """The mean W / T across the contacts that attract."""
    attraction, edges = 0.0, 0.0
    for row in range(len(contacts.first)):
        attracts = contacts.totals[row, SUM] > 0
        attraction += contacts.totals[row, SUM] * attracts
        edges += contacts.totals[row, COUNT] * attracts
    return attraction / max(edges, 1)


@kernel
def contract(sizes: np.ndarray, contacts: Contacts, hurdles: np.ndarray, rounds: int) -> np.ndarray:
    """Each region's number after up to `rounds` rounds of merging. The arguments are used up.

    In a round, a region joins the larger neighbour that attracts it most, unless a smaller one
    attracts it more. As none joins two, a small doubtful region cannot bridge two large ones.
    The sum of W / T must clear a hurdle that grows with the smaller region. Each row of `hurdles`
    gives its rate and its ceiling, and the next row takes over when merging stalls.
    """
    table, count, stage = np.arange(len(sizes), dtype=np.int32), len(sizes), 0
    while rounds and stage < len(hurdles):
        renamed = _choose_partners(sizes[:count], contacts, hurdles[stage])
        count, rounds = number_sets(renamed), rounds - 1
        if count == len(renamed):
            stage += 1
            continue
        pool_sizes(sizes, renamed)
        for numbers in (table, contacts.first, contacts.second):
            relabel(numbers, renamed, numbers)
        contacts = pooled(contacts)
    return table


@kernel
def _choose_partners(sizes: np.ndarray, contacts: Contacts, hurdle: np.ndarray) -> np.ndarray:
    first, second, totals = contacts
    best, offers = np.zeros(len(sizes), np.float32), np.zeros(len(sizes), np.int64)
    ranks, hurdles = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.float32)
    for region in range(len(sizes)):
        # Scrambling the order of equals keeps chains of joins short.
        ranks[region] = np.int64(sizes[region]) << 32 | region * _GOLDEN & 0xFFFFFFFF
        hurdles[region] = min(hurdle[0] * (math.sqrt(math.sqrt(sizes[region])) - 1), hurdle[1])
    for row in range(len(first)):
        a, b = np.uint32(first[row]), np.uint32(second[row])
        lesser, greater = (a, b) if ranks[a] < ranks[b] else (b, a)
        mean = (totals[row, SUM] - hurdles[lesser]) / (totals[row, COUNT] + np.float32(_DOUBT))
        pull = np.float32(max(mean, np.float32(0)) * np.float32(totals[row, TOUCHING] > 0))
        best[greater] = max(best[greater], pull)
        # A positive float's bits order as it does.
        offers[lesser] = max(offers[lesser], np.int64(pull.view(np.int32)) << 32 | greater)
    parent = np.empty(len(sizes), np.int32)
    reset(parent)
    for region in range(len(sizes)):
        if np.int32(offers[region] >> 32).view(np.float32) > _NEARLY * best[region]:
            unite(parent, region, offers[region] & 0xFFFFFFFF)
    return parent
