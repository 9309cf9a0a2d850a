"""An image as a model sees it. In memory it is one block; in tiles, many.

A model measures the whole image, and then says what to do to each block. So its stages are written
once, and the tiled path knows nothing of them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.core.image import Image, spatial_image
from typicalcut.core.result import Segmentation
from typicalcut.preprocessing.pyramid import enlarged, redrawn, shrunk, with_enough_leaves
from typicalcut.preprocessing.sampling import Sample

Result = TypeVar("Result")
Shape = tuple[int, ...]


class Options(NamedTuple):
    """The checked options of `segment`."""

    method: str | None = None  # the inference; None leaves it to the model
    n_segments: int | None = None
    min_size: int | None = None
    workers: int = 1
    sweeps: int | None = None
    device: str = "cpu"
    diameter: float | None = None


Cut = Callable[[Image, Options], Segmentation]


class Blocks(ABC, Generic[Result]):
    """A block is a `spatial_image` on the 0-255 scale, whose least spacing is 1."""

    shape: Shape
    channels: int
    spacing: tuple[float, ...] | None
    area: int  # the pixels that are not masked

    @abstractmethod
    def sample(self) -> Sample:
        """Of the whole image."""

    @abstractmethod
    def middle(self) -> Image:
        """As large a block as is cheap to have, from the middle."""

    @abstractmethod
    def mapped(self, change: Callable[[Image], Image]) -> Self:
        """The image after `change`, which looks no more than a pixel or two around."""

    @abstractmethod
    def gather(
        self, measure: Callable[[Image, np.ndarray], np.ndarray], positions: np.ndarray
    ) -> np.ndarray:
        """`measure(block, positions within it)`, for flat `positions` in the whole image."""

    @abstractmethod
    def cut(self, cut: Cut, options: Options, margin: int) -> Result:
        """Segment each block, seeing `margin` pixels beyond it."""

    @abstractmethod
    def cut_shrunk(self, cut: Cut, options: Options, shapes: list[Shape]) -> Result:
        """Segment the last of a pyramid of these `shapes`, and redraw the result at full size."""


class InMemory(Blocks[Segmentation]):
    def __init__(self, picture: Image) -> None:
        self._picture, self.spacing = picture, picture.spacing
        self.shape, self.channels = picture.shape, picture.pixels.shape[-1]
        mask = picture.mask
        self.area = math.prod(self.shape) if mask is None else int(np.count_nonzero(mask))
        self._sample: Sample | None = None

    def sample(self) -> Sample:
        self._sample = self._sample or Sample.of(self._picture)
        return self._sample

    def middle(self) -> Image:
        return self._picture

    def mapped(self, change: Callable[[Image], Image]) -> Self:
        return type(self)(change(self._picture))

    def gather(
        self, measure: Callable[[Image, np.ndarray], np.ndarray], positions: np.ndarray
    ) -> np.ndarray:
        return measure(self._picture, positions)

    def cut(self, cut: Cut, options: Options, margin: int) -> Segmentation:
        return cut(self._picture, options)

    def cut_shrunk(self, cut: Cut, options: Options, shapes: list[Shape]) -> Segmentation:
        if len(shapes) == 1:
            return replace(cut(self._picture, options), _image=None)
        copies, mask = shrunk(self._picture.pixels, shapes[1:], options.workers), self._picture.mask
        small = cut(spatial_image(copies[-1]), options._replace(n_segments=None, min_size=0))
        coarse = small._evidence.hierarchy
        assert coarse is not None
        labels = enlarged(coarse.leaves, copies, options.workers)
        evidence = RegionEvidence(redrawn(coarse, labels, mask, options.min_size or 0), None, mask)
        return cut_hierarchy(evidence, options.n_segments, small.method, small.iterations)


def cut_hierarchy(
    evidence: RegionEvidence, n_segments: int | None, method: str, iterations: int = 0
) -> Segmentation:
    if n_segments and n_segments > evidence.hierarchy.n_leaves:
        evidence = RegionEvidence(
            with_enough_leaves(evidence.hierarchy, n_segments), None, evidence.mask
        )
    labels = evidence.hierarchy.labels(n_segments)
    return Segmentation(labels=labels, method=method, iterations=iterations, _evidence=evidence)
