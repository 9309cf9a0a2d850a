"""Edge features from the centre vectors: two parts of one object point to one centre."""

from enum import auto
from typing import Any

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES
from typicalcut.agglomeration.columns import Border, Columns, Region, named
from typicalcut.nn.outputs import UNIT_RADIUS, radii_of


class Votes(Columns):
    """Sums over a region's pixels. Lengths are in units of the smallest spacing."""

    OFFSET_Z = auto()  # from the pixel to the centre that it predicts
    OFFSET_Y = auto()
    OFFSET_X = auto()
    LOG_RADIUS = auto()
    RADII_SQUARED = auto()  # the same way, in radii
    STEP_Z = auto()  # the spacing, which is 0 along z in a picture
    STEP_Y = auto()
    STEP_X = auto()


class Flow(Columns):
    """Sums along a border, of the vectors in radii."""

    DIVERGENCE = auto()
    JUMP = auto()
    RADII_SQUARED = auto()


class Centre(Columns):
    """Lengths are in predicted radii. A whole object has no drift, and a fullness of 1."""

    LOG_DISTANCE_IN_PLANE = auto()
    LOG_DISTANCE_Z = auto()
    LOG_RADIUS = auto()
    LOG_RADIUS_GAP = auto()
    LOG_FULLNESS_SMALLER = auto()
    LOG_FULLNESS_LARGER = auto()
    LOG_DRIFT_SMALLER = auto()
    LOG_DRIFT_LARGER = auto()
    LOG_DRIFT_MERGED = auto()
    RADII_SQUARED_SMALLER = auto()
    RADII_SQUARED_LARGER = auto()
    BORDER_DIVERGENCE = auto()
    BORDER_JUMP = auto()
    BORDER_RADII_SQUARED = auto()
    LOG_BORDER_LENGTH = auto()
    SLICE_THICKNESS = auto()


CENTRE_FEATURES = tuple(named("centre", Centre))


def vote_sums(
    centres: np.ndarray, spacing: tuple[float, ...], leaves: np.ndarray, sums: np.ndarray
) -> None:
    """Add each region's `Votes` to `sums`."""
    radii = radii_of(centres[3])
    steps = np.array((0, *spacing)[-3:], np.float32)
    _add_votes(centres.reshape(4, -1), radii.ravel(), steps, leaves.ravel(), sums)


@kernel
def _add_votes(
    centres: np.ndarray, radii: np.ndarray, steps: np.ndarray, leaves: np.ndarray, sums: np.ndarray
) -> None:
    for at in range(len(leaves)):
        leaf = np.uint32(leaves[at])
        if leaf == 0:
            continue
        for axis in range(3):
            sums[leaf, Votes.OFFSET_Z + axis] += centres[axis, at] * radii[at]
            sums[leaf, Votes.RADII_SQUARED] += centres[axis, at] * centres[axis, at]
            sums[leaf, Votes.STEP_Z + axis] += steps[axis]
        sums[leaf, Votes.LOG_RADIUS] += centres[3, at]


@helper
def add_flow(
    centres: np.ndarray, axis: int, here: int, there: int, sums: np.ndarray, border: int
) -> None:
    """Add to a border's `Flow` the pixel `here`, and the next one along `axis` of (z, y, x)."""
    start = sums.shape[1] - LANES
    jump = reach = np.float32(0)
    for along in range(3):
        jump += (centres[along, there] - centres[along, here]) ** 2
        reach += centres[along, there] ** 2 + centres[along, here] ** 2
    sums[border, start + Flow.DIVERGENCE] += centres[axis, there] - centres[axis, here]
    sums[border, start + Flow.JUMP] += np.sqrt(jump)
    sums[border, start + Flow.RADII_SQUARED] += reach / 2


def centre_features(
    sums: np.ndarray, first: np.ndarray, second: np.ndarray, borders: np.ndarray
) -> np.ndarray:
    """A row of `Centre` for each border. The `Votes` and the `Flow` end their rows."""
    out = np.empty((len(first), LANES), np.float32)
    _fill(sums, first, second, borders, out)
    return out


@helper
def log2(value: float) -> Any:
    """Piecewise linear, from a float's bits; the real one would take most of the time."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2**-23) - np.float32(127)


@kernel
def _fill(
    sums: np.ndarray, first: np.ndarray, second: np.ndarray, borders: np.ndarray, out: np.ndarray
) -> None:
    votes, flows = sums[:, -LANES:], borders[:, -LANES:]
    for border in range(len(first)):
        a, b, row = first[border], second[border], out[border]
        if sums[a, Region.SIZE] > sums[b, Region.SIZE]:
            a, b = b, a
        small, large = sums[a, Region.SIZE], sums[b, Region.SIZE]
        log_a, log_b = votes[a, Votes.LOG_RADIUS], votes[b, Votes.LOG_RADIUS]
        log_radius = min(max((log_a + log_b) / (small + large), -4), 6)
        radius = np.float32(UNIT_RADIUS) * np.exp2(np.float32(log_radius))
        in_plane = along_z = drift_a = drift_b = drift = 0.0
        for axis in range(3):
            step = votes[a, Votes.STEP_Z + axis] / small
            way_a, way_b = (votes[a, Votes.OFFSET_Z + axis], votes[b, Votes.OFFSET_Z + axis])
            place = Region.Z + axis
            gap = (sums[a, place] * step + way_a) / small - (sums[b, place] * step + way_b) / large
            in_plane, along_z = (in_plane + gap**2, along_z) if axis else (in_plane, gap**2)
            drift_a += (way_a / small) ** 2
            drift_b += (way_b / large) ** 2
            drift += ((way_a + way_b) / (small + large)) ** 2
        thickness, length = votes[a, Votes.STEP_Z] / small, borders[border, Border.LENGTH]
        # The size of a whole object in pixels is about three times this times its radius.
        section = radius * radius / thickness if thickness else radius
        row[Centre.LOG_DISTANCE_IN_PLANE] = log2(in_plane / radius**2 + 0.002)
        row[Centre.LOG_DISTANCE_Z] = log2(along_z / radius**2 + 0.002)
        row[Centre.LOG_RADIUS] = log_radius
        row[Centre.LOG_RADIUS_GAP] = log_b / large - log_a / small
        row[Centre.LOG_FULLNESS_SMALLER] = log2(small / (np.pi * section * radius))
        row[Centre.LOG_FULLNESS_LARGER] = log2(large / (np.pi * section * radius))
        row[Centre.LOG_DRIFT_SMALLER] = log2(drift_a / radius**2 + 0.002)
        row[Centre.LOG_DRIFT_LARGER] = log2(drift_b / radius**2 + 0.002)
        row[Centre.LOG_DRIFT_MERGED] = log2(drift / radius**2 + 0.002)
        row[Centre.RADII_SQUARED_SMALLER] = votes[a, Votes.RADII_SQUARED] / small
        row[Centre.RADII_SQUARED_LARGER] = votes[b, Votes.RADII_SQUARED] / large
        row[Centre.BORDER_DIVERGENCE] = flows[border, Flow.DIVERGENCE] / length
        row[Centre.BORDER_JUMP] = flows[border, Flow.JUMP] / length
        row[Centre.BORDER_RADII_SQUARED] = flows[border, Flow.RADII_SQUARED] / length
        row[Centre.LOG_BORDER_LENGTH] = log2(length / section)
        row[Centre.SLICE_THICKNESS] = log2(1 + thickness)
