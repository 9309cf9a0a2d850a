"""Affinity graphs, whose weights say how alike neighbouring pixels are.

References
----------
Shental, Zomet, Hertz and Weiss, "Learning and inferring image segmentations using the GBP typical
cut algorithm", ICCV 2003.
Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from typicalcut._numba.cache import kernel
from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import positive_number, relative_spacing
from typicalcut.core.edges import Offset, axis_offsets, edges_present, ends
from typicalcut.core.graph import Graph, GridGraph
from typicalcut.core.image import Image
from typicalcut.core.pixels import as_picture

MAX_EDGES = 2**31 - 1
_MAX_RADIUS = 64
_MILD_GAIN = 3  # Up to here, Shi and Malik's weights are left as they defined them.


def color_affinity(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    radius: float = 1.0,
    spacing: Sequence[float] | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Graph:
    """The paper's affinity: 1 / (epsilon + L1 difference) between neighbours, on the 0-255 scale.

    Parameters
    ----------
    image : array
        A picture or volume of any real type and bit depth.
    epsilon : float
        Equal neighbours get the weight 1 / epsilon.
    radius : float
        Pixels at most this far apart are joined, and their weight is divided by the distance.
        1 gives 4 neighbours in 2D, and 1.5 gives 8. Next neighbours are always joined.
    spacing : sequence of float, optional
        The size of a pixel along each axis. Distances are in units of the smallest.
    mask : array, optional
        Only pixels where it is true are segmented.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.

    Returns
    -------
    Graph
    """
    picture = as_picture(image, mask, channel_axis)
    near = neighbourhood(picture.shape, radius, spacing)
    return ColorGraph(picture, near, positive_number("epsilon", epsilon))


def shi_malik_affinity(
    image: ArrayLike,
    *,
    radius: float = 3.0,
    sigma_color: float = 70.0,
    sigma_distance: float = 4.0,
    spacing: Sequence[float] | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Graph:
    """Shi and Malik's affinity, similarity times nearness, between pixels within `radius`.

    The weight is exp(-(c / sigma_color)² - (d / sigma_distance)²), where c is the Euclidean
    difference on the 0-255 scale and d the distance. Where slices are so far apart that a cut
    between them would be over three times too cheap for its area, their edges make up for that.

    Parameters
    ----------
    image, spacing, mask, channel_axis
        As for `color_affinity`.
    radius : float
        Pixels at most this far apart are joined.
    sigma_color, sigma_distance : float
        The difference, and the distance, that each bring the weight down to 1/e.

    Returns
    -------
    Graph
    """
    sigma_color = positive_number("sigma_color", sigma_color)
    sigma_distance = positive_number("sigma_distance", sigma_distance)
    picture = as_picture(image, mask, channel_axis)
    offsets, distances = near = neighbourhood(picture.shape, radius, spacing)
    channels = np.moveaxis(picture.pixels, -1, 0).astype(np.float32, order="C")
    planes = np.zeros((len(offsets), *picture.shape), np.float32)
    for plane, offset, distance in zip(planes, offsets, distances, strict=True):
        here, there = ends(picture.shape, offset)
        unlike = sum(np.square((part[here] - part[there]) / sigma_color) for part in channels)
        # The floor keeps every edge, so that float32 cannot disconnect the picture.
        plane[here] = np.exp(-np.minimum(unlike + (distance / sigma_distance) ** 2, 80))
    if picture.mask is not None:
        planes *= edges_present(picture.shape, offsets, picture.mask)
    for plane, gain in zip(planes, _lone_step_gains(near, sigma_distance), strict=False):
        plane *= gain
    return GridGraph(planes, offsets, picture.mask, near.spacing)


def _lone_step_gains(near: Neighbourhood, sigma_distance: float) -> np.ndarray:
    """By axis, the factor on its next-neighbour edges that makes a cut cost the same per area.

    Where the radius reaches only one voxel of the next slice, a cut between slices would be
    nearly free. So that edge stands in for those that finer slices would have.
    """
    reaches, spacing = np.abs(near.offsets), np.array(near.spacing)
    nearness = np.exp(-np.minimum((np.array(near.distances) / sigma_distance) ** 2, 80))
    per_area = nearness @ reaches * spacing
    gains = per_area[spacing.argmin()] / per_area
    is_lone = (np.count_nonzero(reaches, axis=0) == 1) & (spacing > 1)
    return np.where(is_lone & (gains > _MILD_GAIN), gains, 1)


class Neighbourhood(NamedTuple):
    offsets: tuple[Offset, ...]  # one of each opposite pair, the next neighbours first
    distances: tuple[float, ...]

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.distances[: len(self.offsets[0])]


def neighbourhood(
    shape: tuple[int, ...], radius: float, spacing: Sequence[float] | None
) -> Neighbourhood:
    radius = positive_number("radius", radius)
    if radius > _MAX_RADIUS:
        raise ValueError(f"radius must be at most {_MAX_RADIUS}, not {radius:g}")
    sizes = relative_spacing(spacing, len(shape))
    if radius <= 1:  # the usual case, which a small picture should not wait for
        return Neighbourhood(axis_offsets(len(shape)), sizes)
    steps = np.array(sizes)
    reach = np.minimum((radius / steps + 1e-9).astype(int), np.array(shape) - 1)
    box = np.indices(2 * reach + 1).reshape(len(shape), -1).T - reach
    forward = box[len(box) // 2 + 1 :]
    within = np.linalg.norm(forward * steps, axis=1) <= radius + 1e-9
    further = forward[within & (np.abs(forward).sum(axis=1) > 1)]
    offsets = (*axis_offsets(len(shape)), *map(tuple, further.tolist()))
    if len(offsets) * math.prod(shape) > MAX_EDGES:
        raise ValueError(f"radius {radius:g} gives over {MAX_EDGES:,} edges; choose a smaller one")
    return Neighbourhood(offsets, tuple(np.linalg.norm(offsets * steps, axis=1).tolist()))


class ColorGraph(GridGraph):
    """The paper's affinity less `repulsion`. Pixels are smaller than weights, so it keeps those."""

    def __init__(
        self, picture: Image, near: Neighbourhood, epsilon: float, repulsion: float = 0.0
    ) -> None:
        self.pixels, self.mask = picture.pixels, picture.mask
        self.shape = picture.shape
        self.offsets, self.distances = near
        self.spacing = near.spacing
        self.epsilon = np.float32(min(max(epsilon, 1e-37), 1e37))
        self.repulsion = repulsion
        self._terms = [(np.float32(1) / d, np.float32(repulsion) / d) for d in self.distances]

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        rows = slice(start, stop + max(offset[0] for offset in self.offsets))
        pixels = self.pixels[rows]
        planes = np.empty((len(self.offsets), max(0, stop - start), *self.shape[1:]), np.float32)
        channels = np.ascontiguousarray(pixels.reshape(-1, pixels.shape[-1]).T)
        for plane, offset, step, terms in zip(
            planes, self.offsets, self.steps, self._terms, strict=True
        ):
            _fill_affinities(channels, step, self.epsilon, *terms, plane.ravel())
            plane[max(0, self.shape[0] - offset[0] - start) :] = 0
            for axis, reach in enumerate(offset[1:], 1):
                if reach:
                    plane.swapaxes(0, axis)[slice(-reach, None) if reach > 0 else slice(-reach)] = 0
        if self.mask is not None:
            present = edges_present(pixels.shape[:-1], self.offsets, self.mask[rows])
            np.copyto(planes, 0, where=~present[:, : planes.shape[1]])
        return planes


@kernel
def _fill_affinities(
    channels: np.ndarray,
    step: int,
    epsilon: float,
    nearness: float,
    repulsion: float,
    out: np.ndarray,
) -> None:
    """The affinity of each flat position with the one `step` further, where there is one."""
    size = min(len(out), channels.shape[1] - step)
    for start in range(0, size, 4096):
        stop = min(start + 4096, size)
        total = out[start:stop]
        for at in range(len(total)):
            total[at] = epsilon
        for channel in range(len(channels)):
            here, there = channels[channel, start:stop], channels[channel, start + step :]
            for at in range(len(total)):
                total[at] += abs(np.float32(here[at]) - np.float32(there[at]))
        for at in range(len(total)):
            total[at] = nearness / total[at] - repulsion
