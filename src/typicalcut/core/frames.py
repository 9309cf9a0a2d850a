"""One result from the results of an image's frames, in the caller's own order of axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.graph import Graph
from typicalcut.core.image import Image, per_frame, to_caller, to_image
from typicalcut.core.result import Segmentation
from typicalcut.core.seeds import checked_seeds


def assembled(image: Image, frames: Sequence[Segmentation]) -> Segmentation:
    """Each frame's labels go on from the last of the frame before, so none is in two frames."""
    first = frames[0]
    if "T" not in image.axes and image._layout is None:
        return replace(first, image=image)
    starts = np.cumsum([0, *(frame.n_segments for frame in frames[:-1])]).tolist()
    labels = [
        np.where(frame.labels > 0, frame.labels + start, 0)
        for frame, start in zip(frames, starts, strict=True)
    ]
    alone = len(frames) == 1
    return _Assembled(
        labels=_stacked(image, labels),
        image=image,
        method=first.method,
        model=first.model,
        converged=all(frame.converged for frame in frames),
        iterations=max(frame.iterations for frame in frames),
        temperature=first.temperature if alone else None,
        ncut=first.ncut if alone else None,
        eigenvalues=first.eigenvalues if alone else None,
        _frames=frames,
    )


def seeds_per_frame(image: Image, seeds: ArrayLike | None) -> list[np.ndarray | None]:
    """Checked seeds. Where some frames have strokes, the others get None."""
    if seeds is None:
        return per_frame(image, None)
    seeds = np.ma.filled(seeds, 0) if np.ma.isMaskedArray(seeds) else seeds
    strokes = checked_seeds(to_image(image, "seeds", seeds), image.shape)
    frames = per_frame(image, strokes)
    return [frame if frame.any() else None for frame in frames] if strokes.any() else frames


def _stacked(image: Image, frames: Sequence[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(to_caller(image, np.stack(frames).reshape(image.shape)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Assembled(Segmentation):
    image: Image
    _frames: Sequence[Segmentation]

    @property
    def correlations(self) -> Graph | None:
        return self._frames[0].correlations if len(self._frames) == 1 else None

    @property
    def eigenvectors(self) -> np.ndarray | None:
        vectors = self._frames[0].eigenvectors if len(self._frames) == 1 else None
        return None if vectors is None else np.stack([_stacked(self.image, [y]) for y in vectors])

    @cached_property
    def confidence(self) -> np.ndarray | None:
        known = [frame.confidence for frame in self._frames if frame.confidence is not None]
        return np.concatenate(known) if len(known) == len(self._frames) else None

    @cached_property
    def boundaries(self) -> np.ndarray:
        return _stacked(self.image, [frame.boundaries for frame in self._frames])

    def cut(
        self,
        *,
        level: float | None = None,
        n_segments: int | None = None,
        seeds: ArrayLike | None = None,
    ) -> Segmentation:
        shares_out = seeds is not None and level is None and n_segments is None
        cuts = []
        for frame, strokes in zip(self._frames, seeds_per_frame(self.image, seeds), strict=True):
            if seeds is not None and strokes is None:  # New seeds replace the earlier ones.
                frame = replace(frame, _seeded=None)
            if shares_out and strokes is None:
                cuts.append(frame)
            else:
                cuts.append(frame.cut(level=level, n_segments=n_segments, seeds=strokes))
        return assembled(self.image, cuts)

    def _repr_png_(self) -> bytes | None:
        return self._frames[0]._repr_png_()
