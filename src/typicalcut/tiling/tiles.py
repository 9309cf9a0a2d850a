"""Cutting an image into tiles. They never follow its chunks, so the result does not either."""

import itertools
from typing import NamedTuple

import numpy as np

Box = tuple[slice, ...]

# By number of axes. Multiples of 128 keep a U-Net's halvings where they are in the whole image.
SIDES = {2: 1536, 3: 128}


class Tile(NamedTuple):
    place: tuple[int, ...]  # in the grid of tiles
    core: Box  # the pixels that it answers for
    window: Box  # those that it sees
    image_shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return ".".join(map(str, self.place))

    @property
    def inner(self) -> Box:
        """The core within the window."""
        return within(self.core, self.window)

    @property
    def seams(self) -> list[int]:
        """The axes along which another tile follows."""
        return [axis for axis, part in enumerate(self.core) if part.stop < self.image_shape[axis]]

    def face(self, axis: int, beyond: bool = False) -> Box:
        """Within the window, the core's last slice along an axis, or the one after that."""
        inner = self.inner
        stop = inner[axis].stop + beyond
        return (*inner[:axis], slice(stop - 1, stop), *inner[axis + 1 :])

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the image's flat `positions` are in the core, and where in the flat window."""
        places = np.array(np.unravel_index(positions, self.image_shape)).T
        starts, stops = np.array([(part.start, part.stop) for part in self.core]).T
        mine = np.flatnonzero(((starts <= places) & (places < stops)).all(axis=1))
        local = places[mine] - [part.start for part in self.window]
        return mine, np.ravel_multi_index(tuple(local.T), shape_of(self.window))


def cut_tiles(shape: tuple[int, ...], margin: int = 0, side: int | None = None) -> list[Tile]:
    """In scan order."""
    side, tiles = side or SIDES[len(shape)], []
    for place in itertools.product(*(range(-(-length // side)) for length in shape)):
        box = tuple(slice(at * side, (at + 1) * side) for at in place)
        core = widened(box, 0, shape)
        tiles.append(Tile(place, core, widened(core, margin, shape), shape))
    return tiles


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(0, part.start - margin), min(length, part.stop + margin))
        for part, length in zip(box, shape, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    return tuple(
        slice(part.start - origin.start, part.stop - origin.start)
        for part, origin in zip(box, outer, strict=True)
    )


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)
