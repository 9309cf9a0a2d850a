"""Flat graphics, whose regions are known exactly. The photo model would lose the small ones."""

import numpy as np

from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.graph import GridGraph
from typicalcut.core.hierarchy import Hierarchy, rising_order, spanning_hierarchy
from typicalcut.core.image import Image
from typicalcut.core.labels import label_sizes
from typicalcut.core.partition import components, crossing_edges
from typicalcut.core.result import Segmentation
from typicalcut.models.model import Options
from typicalcut.models.paper import differences, noise_positions
from typicalcut.preprocessing.pyramid import with_enough_leaves

# Steps are in grey levels per channel.
_ALIKE = 2.0  # Colours further apart than this are different segments.
_FAINT = 12.0  # Where most steps are smaller, they are shading.
_SPECK = 16
_FEW_CLASSES, _MOST_CLASSES = 8, 32
_MANY_PATCHES = 256


def cut_graphic(picture: Image, options: Options) -> Segmentation | None:
    """A segment for each patch of one colour, or None if this 2D picture is not a flat graphic."""
    hierarchy = _patches(picture, options) if _may_be_flat(picture) else None
    if hierarchy is None:
        return None
    if options.n_segments and options.n_segments > hierarchy.n_leaves:
        hierarchy = with_enough_leaves(hierarchy, options.n_segments)
    return Segmentation(
        labels=hierarchy.labels(options.n_segments),
        method="flat colours",
        _evidence=RegionEvidence(hierarchy, None, picture.mask),
    )


def _may_be_flat(picture: Image) -> bool:
    """A quick look at a few pixels, which turns nearly every photo away."""
    steps = differences(picture, noise_positions(picture.shape)[:512])
    changes = steps[steps > 0] / picture.pixels.shape[-1]
    faint = int(np.count_nonzero(changes < _FAINT))
    may_be_labels = picture.pixels.shape[-1] == 1 and 4 * len(changes) <= len(steps)
    return may_be_labels or (2 * len(changes) <= len(steps) and 2 * faint <= len(changes) + 16)


def _patches(picture: Image, options: Options) -> Hierarchy | None:
    near, epsilon = neighbourhood(picture.shape, 1, None), _ALIKE * picture.pixels.shape[-1]
    planes = ColorGraph(picture, near, epsilon).planes()
    graph, equal = GridGraph(planes, near.offsets, picture.mask), np.float32(1 / epsilon)
    leaves, count = components(graph, float(equal))
    sizes = label_sizes(leaves, count)
    # Smoothed outlines, noise and texture all make many patches that are small or thin.
    rims = label_sizes(leaves[(np.minimum(*planes) < equal).ravel()], count)
    solid = (sizes >= _SPECK) & (2 * rims < sizes)
    mostly_solid = 3 * np.count_nonzero(solid[1:]) >= 2 * count
    may_be_labels = picture.pixels.shape[-1] == 1 and 2 * sizes[solid].sum() > sizes.sum()
    if not (mostly_solid or may_be_labels):
        return None
    first, second, weights = crossing_edges(graph, leaves)
    levels, clear = 1 - weights / equal, _FAINT / (_FAINT + _ALIKE)
    # A photo that was enlarged by repeating its pixels has very many patches, and often alike.
    most_faint = len(levels) / (2 if count < _MANY_PATCHES else 6)
    if may_be_labels and _holds_labels(picture, leaves, solid, first, second):
        levels = np.maximum(levels, clear)
    elif not mostly_solid or np.count_nonzero(levels < clear) > most_faint:
        return None
    order = rising_order(levels)
    min_size = _SPECK if options.min_size is None else options.min_size
    return spanning_hierarchy(
        leaves.reshape(picture.shape), sizes, first[order], second[order], levels[order], min_size
    )


def _holds_labels(
    picture: Image, leaves: np.ndarray, solid: np.ndarray, first: np.ndarray, second: np.ndarray
) -> bool:
    """Whether the values only number the patches, so that a step of one is as real as any."""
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
