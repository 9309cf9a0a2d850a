"""Graphs whose weights say how alike neighbouring pixels are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..foundations.checks import positive_number
from ..foundations.compiling import kernel
from ..foundations.graph import Graph, GridGraph, Offset, axis_offsets, edges_present
from ..foundations.pixels import ChannelAxis, Picture, as_picture


def color_affinity(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Graph:
    """The paper's affinity: 1 / (epsilon + L1 difference) between neighbours, on the 0-255 scale.

    Parameters
    ----------
    image : array
        (H, W) or (H, W, channels), of any real type and bit depth.
    epsilon : float
        Equal neighbours get the weight 1 / epsilon.
    mask : array, optional
        Only pixels where it is true are segmented.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.
    """
    picture = as_picture(image, mask, channel_axis)
    return ColorGraph(
        picture, axis_offsets(len(picture.shape)), positive_number("epsilon", epsilon)
    )


class ColorGraph(GridGraph):
    """The paper's affinity less `repulsion`. Pixels are smaller than weights, so it keeps those."""

    def __init__(
        self, picture: Picture, offsets: Sequence[Offset], epsilon: float, repulsion: float = 0.0
    ) -> None:
        self.pixels, self.mask = picture
        self.shape, self.offsets = picture.shape, tuple(offsets)
        self.epsilon = np.float32(np.clip(epsilon, 1e-37, 1e37))
        self.repulsion = repulsion

    def planes(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        # Edges reach into rows on either side.
        reach = [offset[0] for offset in self.offsets]
        rows = slice(max(0, start + min(0, *reach)), stop + max(0, *reach))
        pixels = self.pixels[rows]
        planes = np.empty((len(self.offsets), *pixels.shape[:-1]), np.float32)
        channels = np.ascontiguousarray(pixels.reshape(-1, pixels.shape[-1]).T)
        for plane, step in zip(planes, self.steps, strict=True):
            _fill_affinities(
                channels, step, self.epsilon, np.float32(self.repulsion), plane.ravel()
            )
        mask = None if self.mask is None else self.mask[rows]
        np.copyto(planes, 0, where=~edges_present(planes.shape[1:], self.offsets, mask))
        return planes[:, start - rows.start : stop - rows.start]


@kernel
def _fill_affinities(
    channels: np.ndarray, step: int, epsilon: float, repulsion: float, out: np.ndarray
) -> None:
    """The affinity of each flat position with the one `step` further, where there is one."""
    for start in range(max(0, -step), min(len(out), len(out) - step), 4096):
        stop = min(start + 4096, len(out), len(out) - step)
        total = out[start:stop]
        for at in range(len(total)):
            total[at] = epsilon
        for channel in range(len(channels)):
            here, there = channels[channel, start:stop], channels[channel, start + step :]
            for at in range(len(total)):
                total[at] += abs(np.float32(here[at]) - np.float32(there[at]))
        for at in range(len(total)):
            total[at] = np.float32(1) / total[at] - repulsion
