"""The model for flat graphics: each patch of one colour is a segment, exactly."""

from typing import NamedTuple

import numpy as np

from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.hierarchy import rising_order, spanning_hierarchy
from typicalcut.core.image import Image
from typicalcut.core.labels import label_sizes
from typicalcut.core.partition import components, crossing_edges
from typicalcut.core.result import Segmentation
from typicalcut.models.blocks import Blocks, Options, Result, cut_hierarchy
from typicalcut.models.model import Model

# Steps are in grey levels per channel.
_ALIKE = 2.0  # Colours further apart than this are different segments.
FAINT = 12.0  # A smaller step may be shading.
CLEAR = FAINT / (FAINT + _ALIKE)  # the level of such a step
_SPECK = 16
_FEW_CLASSES, _MOST_CLASSES = 8, 32


class GraphicModel(Model):
    _kind = "graphic"

    def _check(self, image: Blocks, options: Options) -> None:
        super()._check(image, options)
        if options.method or options.sweeps or options.device != "cpu":
            raise ValueError("the graphic model runs no inference, so takes no method or device")

    def _run(self, image: Blocks[Result], options: Options) -> Result:
        min_size = _SPECK if options.min_size is None else options.min_size
        return image.cut(_cut, options._replace(min_size=min_size), _SPECK)


class Patches(NamedTuple):
    """The connected patches of one colour, and each edge between two with its level."""

    leaves: np.ndarray
    sizes: np.ndarray
    solid: np.ndarray  # which are neither tiny nor thin
    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray
    are_labels: bool  # whether the values only number the patches

    @staticmethod
    def of(picture: Image) -> "Patches":
        near, epsilon = neighbourhood(picture.shape, 1, None), _ALIKE * picture.pixels.shape[-1]
        planes = ColorGraph(picture, near, epsilon).planes()
        graph, equal = GridGraph(planes, near.offsets, picture.mask), np.float32(1 / epsilon)
        leaves, count = components(graph, float(equal))
        sizes = label_sizes(leaves, count)
        rims = label_sizes(leaves[(np.minimum.reduce(planes) < equal).ravel()], count)
        solid = (sizes >= _SPECK) & (2 * rims < sizes)
        first, second, weights = crossing_edges(graph, leaves)
        levels = 1 - weights / equal
        are_labels = picture.pixels.shape[-1] == 1 and 2 * sizes[solid].sum() > sizes.sum()
        are_labels = are_labels and _hold_labels(picture, leaves, solid, first, second)
        if are_labels:  # A step of one is then as real as any.
            levels = np.maximum(levels, CLEAR)
        return Patches(leaves, sizes, solid, first, second, levels, bool(are_labels))


def _cut(picture: Image, options: Options) -> Segmentation:
    leaves, sizes, _, first, second, levels, _ = Patches.of(picture)
    order = rising_order(levels)
    merges = first[order], second[order], levels[order]
    hierarchy = spanning_hierarchy(
        leaves.reshape(picture.shape), sizes, *merges, options.min_size or 0
    )
    evidence = RegionEvidence(hierarchy, None, picture.mask)
    return cut_hierarchy(evidence, options.n_segments, "flat colours")


def _hold_labels(
    picture: Image, leaves: np.ndarray, solid: np.ndarray, first: np.ndarray, second: np.ndarray
) -> bool:
    if 3 * np.count_nonzero(solid[first] & solid[second]) <= 2 * len(first):
        return False
    values = np.zeros(len(solid))
    values[leaves] = picture.pixels.ravel()
    distinct = np.unique(values[1:])
    unit = np.diff(distinct).min()
    if distinct[0] < 0 or distinct[-1] / unit > 4 / 3 * len(distinct):
        return False
    if len(distinct) > _MOST_CLASSES and np.count_nonzero(solid) > 2 * len(distinct):
        return False  # So many numbers would name an object each.
    # The bands of a gradient count up too, but each touches only the next.
    by_one = np.count_nonzero(np.abs(values[first] - values[second]) < 1.5 * unit)
    return len(distinct) <= _FEW_CLASSES or bool(3 * by_one <= 2 * len(first))
