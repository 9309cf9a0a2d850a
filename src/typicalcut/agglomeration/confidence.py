"""The probability that a segment is right, from how well it agrees with the network's maps."""

from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.agglomeration.columns import Border, Columns
from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.agglomeration.region_graph import RegionGraph
from typicalcut.core.hierarchy import Hierarchy, nearest_levels
from typicalcut.core.labels import label_table, relabel
from typicalcut.nn.outputs import NEAR, OBJECT, ON, radii_of
from typicalcut.nn.perceptron import log_odds
from typicalcut.nn.prediction import Prediction
from typicalcut.nn.tensor import Layer

SEGMENT_FEATURES = (
    *("log_size", "is_volume", "share_on_frame", "share_touching", "log_roughness"),
    *("log_background", "log_outside_object", "log_inner_boundary", "log_boundary_doubt"),
    *("log_outline_weakness", "log_weak_outline", "log_inner_level", "log_outer_doubt"),
    *("log_radius", "log_radius_spread", "log_fullness", "log_drift", "log_centre_spread"),
)
_SURE_OBJECT = 0.9


class _Sum(Columns):
    """Over a superpixel's pixels, and from RIM on over its edge with the background."""

    SIZE = auto()
    ON_FRAME = auto()
    OBJECT = auto()
    BOUNDARY = auto()
    BOUNDARY_DOUBT = auto()
    LOG_RADIUS = auto()
    LOG_RADIUS_SQUARED = auto()
    CENTRE_SQUARED = auto()
    CENTRE_Z = auto()
    CENTRE_Y = auto()
    CENTRE_X = auto()
    OFFSET_Z = auto()
    OFFSET_Y = auto()
    OFFSET_X = auto()
    RIM = auto()
    RIM_BOUNDARY = auto()
    RIM_WEAKNESS = auto()
    RIM_OBJECT = auto()


class Superpixels(NamedTuple):
    """All that the features of any union of superpixels are made from."""

    sums: np.ndarray
    first: np.ndarray
    second: np.ndarray
    borders: np.ndarray  # for each pair: length, boundary and weakness, as for a rim
    levels: np.ndarray
    spacing: tuple[float, ...]

    @staticmethod
    def of(prediction: Prediction, graph: RegionGraph, hierarchy: Hierarchy) -> "Superpixels":
        """The prediction's maps have become probabilities."""
        assert prediction.centres is not None
        sums, maps = np.zeros((hierarchy.n_leaves + 1, len(_Sum))), prediction.maps
        radii = radii_of(prediction.centres[3])
        steps = np.array((0, *prediction.spacing)[-3:], np.float32)
        _add(hierarchy.leaves.reshape(radii.shape), maps, prediction.centres, radii, steps, sums)
        length, on, near, squared = graph.borders[
            :, [Border.LENGTH, Border.BOUNDARY, Border.BOUNDARY_2, Border.BOUNDARY_2_SQUARED]
        ].T
        borders = np.stack([length, on, length - 2 * near + squared], axis=1)
        levels = hierarchy.joining_levels(graph.first, graph.second)
        return Superpixels(sums, graph.first, graph.second, borders, levels, prediction.spacing)

    def features(self, segments: np.ndarray) -> dict[str, np.ndarray]:
        """SEGMENT_FEATURES of segments 1..n, given the segment of each superpixel."""
        count, ndim = int(segments.max()) + 1, len(self.spacing)
        sums = np.array([np.bincount(segments, column, count) for column in self.sums.T])
        a, b = segments[self.first], segments[self.second]
        inner, outer = nearest_levels(segments, self.first, self.second, self.levels)
        contact = np.zeros((3, count))
        for side in (a[a != b], b[a != b]):
            contact += [np.bincount(side, column, count) for column in self.borders[a != b].T]
        sums, contact = sums[:, 1:], contact[:, 1:]
        size, means = sums[_Sum.SIZE], sums / np.maximum(sums[_Sum.SIZE], 1)
        outline, on, weakness = sums[_Sum.RIM : _Sum.RIM_OBJECT] + contact
        volume = size * np.prod(self.spacing)
        radius = radii_of(means[_Sum.LOG_RADIUS])
        centre, offset = means[_Sum.CENTRE_Z : _Sum.OFFSET_Z], means[_Sum.OFFSET_Z : _Sum.RIM]

        def log(value: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(value, 0) + 0.003)

        return {
            "log_size": log(volume ** (1 / ndim)),
            "is_volume": np.full(len(size), ndim - 2),
            "share_on_frame": sums[_Sum.ON_FRAME] / (sums[_Sum.ON_FRAME] + outline + 1),
            "share_touching": contact[0] / (outline + 1),
            "log_roughness": log((outline + sums[_Sum.ON_FRAME]) / size ** (1 - 1 / ndim)),
            "log_background": log(1 - means[_Sum.OBJECT]),
            "log_outside_object": log(sums[_Sum.RIM_OBJECT] / (sums[_Sum.RIM] + 1)),
            "log_inner_boundary": log(sums[_Sum.BOUNDARY] / (outline + 1)),
            "log_boundary_doubt": log(sums[_Sum.BOUNDARY_DOUBT] / (outline + 1)),
            "log_outline_weakness": log(1 - on / (outline + 1)),
            "log_weak_outline": log(weakness / (outline + 1)),
            "log_inner_level": log(inner[1:]),
            "log_outer_doubt": log(1 - outer[1:]),
            "log_radius": means[_Sum.LOG_RADIUS],
            "log_radius_spread": log(means[_Sum.LOG_RADIUS_SQUARED] - means[_Sum.LOG_RADIUS] ** 2),
            "log_fullness": log(volume / (np.pi * radius**ndim)),
            "log_drift": log((offset**2).sum(axis=0) / radius**2),
            "log_centre_spread": log(
                (means[_Sum.CENTRE_SQUARED] - (centre**2).sum(axis=0)) / radius**2
            ),
        }


@kernel
def _add(
    leaves: np.ndarray,
    maps: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    steps: np.ndarray,
    sums: np.ndarray,
) -> None:
    depth, height, width = leaves.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                leaf = np.uint32(leaves[z, y, x])
                if leaf == 0:
                    continue
                boundary, log_radius = maps[ON, z, y, x], centres[3, z, y, x]
                sums[leaf, _Sum.SIZE] += 1
                sums[leaf, _Sum.OBJECT] += maps[OBJECT, z, y, x]
                sums[leaf, _Sum.BOUNDARY] += boundary
                sums[leaf, _Sum.BOUNDARY_DOUBT] += boundary * (1 - boundary)
                sums[leaf, _Sum.LOG_RADIUS] += log_radius
                sums[leaf, _Sum.LOG_RADIUS_SQUARED] += log_radius * log_radius
                for axis, place in enumerate((z, y, x)):
                    offset = centres[axis, z, y, x] * radii[z, y, x]
                    centre = place * np.float64(steps[axis]) + offset
                    sums[leaf, _Sum.OFFSET_Z + axis] += offset
                    sums[leaf, _Sum.CENTRE_Z + axis] += centre
                    sums[leaf, _Sum.CENTRE_SQUARED] += centre * centre
                for side in range(0 if depth > 1 else 2, 6):
                    step, axis = 2 * (side & 1) - 1, side >> 1
                    k, j, i = z + step * (axis == 0), y + step * (axis == 1), x + step * (axis == 2)
                    if not (0 <= k < depth and 0 <= j < height and 0 <= i < width):
                        sums[leaf, _Sum.ON_FRAME] += 1
                    elif leaves[k, j, i] == 0:
                        near = max(maps[NEAR, z, y, x], maps[NEAR, k, j, i])
                        sums[leaf, _Sum.RIM] += 1
                        sums[leaf, _Sum.RIM_BOUNDARY] += max(boundary, maps[ON, k, j, i])
                        sums[leaf, _Sum.RIM_WEAKNESS] += (1 - near) ** 2
                        sums[leaf, _Sum.RIM_OBJECT] += maps[OBJECT, k, j, i]


@dataclass(frozen=True, eq=False)
class Scorer:
    """A perceptron that gives the chance that a segment matches a true one at IoU ½."""

    features: tuple[str, ...]
    layers: list[Layer]
    least: float  # A segment with a lower chance, which may be no object at all, is background.

    def rows(self, superpixels: Superpixels, segments: np.ndarray) -> np.ndarray:
        found = superpixels.features(segments)
        return np.stack([found[name] for name in self.features], axis=1).astype(np.float32)

    def __call__(self, superpixels: Superpixels, segments: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * log_odds(self.layers, self.rows(superpixels, segments)))


class ScoredEvidence(RegionEvidence):
    def __init__(
        self,
        scorer: Scorer,
        superpixels: Superpixels,
        hierarchy: Hierarchy,
        mask: np.ndarray | None,
    ) -> None:
        self._scorer, self._superpixels = scorer, superpixels
        segments = hierarchy.segments()
        sizes, objects = (
            np.bincount(segments, superpixels.sums[:, k]) for k in (_Sum.SIZE, _Sum.OBJECT)
        )
        # A doubtful outline alone leaves no hole among cells that fill the picture.
        keep = (scorer(superpixels, segments) >= scorer.least) | (objects >= _SURE_OBJECT * sizes)[
            1:
        ]
        kept = np.append(False, keep)[segments]
        self._numbers = np.cumsum(kept, dtype=np.int32) * kept  # of the superpixels as leaves
        if not keep.all():
            hierarchy = self._without_dropped(hierarchy, kept)
        super().__init__(hierarchy, None, mask)

    def _without_dropped(self, hierarchy: Hierarchy, kept: np.ndarray) -> Hierarchy:
        sums, first, second = self._superpixels[:3]
        leaves, origins = np.empty_like(hierarchy.leaves), np.append(0, np.flatnonzero(kept))
        relabel(hierarchy.leaves.ravel(), self._numbers, leaves.ravel())
        both = kept[first] & kept[second]
        ends = self._numbers[first[both]], self._numbers[second[both]]
        return hierarchy.carried_to(
            leaves, sums[origins, _Sum.SIZE], origins.astype(np.int32), *ends, 0
        )

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        leaves, n_leaves = self.hierarchy[:2]
        segments = label_table(leaves.ravel(), labels.ravel(), n_leaves)
        segments[0] = 0
        return self._scorer(self._superpixels, segments[self._numbers])
