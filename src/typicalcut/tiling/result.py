"""The result for an image in tiles, whose every array of pixels is lazy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from typicalcut._numba.threads import resolve_workers
from typicalcut.core.checks import real_number, whole_number
from typicalcut.core.image import Image, to_caller
from typicalcut.core.lazy import LazyArray
from typicalcut.core.result import Segmentation
from typicalcut.io.outlines.geojson import write_geojson
from typicalcut.tiling.hierarchy import StoredHierarchy
from typicalcut.tiling.outlining import features
from typicalcut.tiling.regions import LOWEST_LEVEL


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TiledSegmentation(Segmentation):
    """Its `labels` and `boundaries` are Dask arrays. It has no `correlations`."""

    image: Image
    _hierarchy: StoredHierarchy
    _segments: Sequence[np.ndarray]  # for each frame, the segment of each leaf
    _origin: str = ""  # the digest of all that decides the hierarchy, if that is in an output
    _is_earlier: bool = False  # the output was up to date

    @cached_property
    def n_segments(self) -> int:
        return sum(int(table.max()) for table in self._segments)

    @cached_property
    def confidence(self) -> np.ndarray | None:
        return self._hierarchy.confidence(self._segments)

    @cached_property
    def boundaries(self) -> Any:
        return as_dask(self.image, self._hierarchy.boundaries())

    def cut(
        self,
        *,
        level: float | None = None,
        n_segments: int | None = None,
        seeds: ArrayLike | None = None,
    ) -> Segmentation:
        if seeds is not None:
            raise ValueError("seeds cannot be used on an image in tiles")
        if (level is None) == (n_segments is None):
            raise TypeError("give either level or n_segments")
        if level is not None:
            check_level(level)
        else:
            n_segments = whole_number("n_segments", n_segments, minimum=1)
        segments = self._hierarchy.segments(n_segments, level or 0)
        labels = as_dask(self.image, self._hierarchy.labels(segments))
        return replace(self, labels=labels, _segments=segments)

    def _write_geojson(self, path: Path, image: Image | None, workers: int | None = None) -> None:
        image = image or self.image
        write_geojson(path, features(self.labels, image, resolve_workers(workers)), image)

    def _repr_png_(self) -> None:
        return None


def check_level(level: float) -> None:
    if not LOWEST_LEVEL <= real_number("level", level) <= 1:
        raise ValueError(f"in tiles, level must be from {LOWEST_LEVEL} to 1, not {level}")


def as_dask(image: Image, frames: Sequence[LazyArray]) -> Any:
    """One array, with the caller's axes."""
    planes = [
        da.from_array(one, one.chunks, name=False, fancy=False, meta=np.empty(0, one.dtype))
        for one in frames
    ]
    return to_caller(image, da.stack(planes) if "T" in image.axes else planes[0])
