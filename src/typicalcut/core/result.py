"""The result of every cut."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import real_number, whole_number
from typicalcut.core.edges import axis_offsets, ends
from typicalcut.core.graph import Graph, GridGraph
from typicalcut.core.hierarchy import Hierarchy
from typicalcut.core.image import Image
from typicalcut.core.seeds import checked_seeds, seeded_hierarchy, shared_out, strokes_of
from typicalcut.core.wording import counted, size_of


class Evidence:
    """What a result knows beyond its labels, worked out on demand. This base knows nothing."""

    @property
    def correlations(self) -> Graph | None:
        return None

    @property
    def hierarchy(self) -> Hierarchy | None:
        return None

    @property
    def background(self) -> np.ndarray | None:
        """Where label 0 is a model's verdict, which a stroke may overrule, and not a mask."""
        return None

    @property
    def eigenvectors(self) -> np.ndarray | None:
        return None

    def confidence(self, labels: np.ndarray) -> np.ndarray | None:
        return None

    def ncut_of(self, labels: np.ndarray) -> float | None:
        return None


class EdgeEvidence(Evidence):
    """Correlations that are at hand, and a hierarchy that is built from them when first needed."""

    def __init__(self, correlations: Graph, build_hierarchy: Callable[[Graph], Hierarchy]) -> None:
        self._correlations, self._build_hierarchy = correlations, build_hierarchy

    @property
    def correlations(self) -> Graph:
        return self._correlations

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return self._build_hierarchy(self._correlations)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation:
    """Segments, and how sure their boundaries are. A notebook shows it as a picture.

    Get one from `segment` or a cut. The constructor is not public.

    Attributes
    ----------
    labels : ndarray of int32
        Segments numbered 1..n in scan order; 0 where masked, or a model's background.
        Along T, each frame's numbers follow those of the frame before.
        For an image in tiles, a Dask array.
    image : Image or None
        What `segment` was given, with every channel. None from a cut.
    method : str
        What computed the result, such as "gbp".
    model : str or None
        The name of the model that ran: a built-in one's, a file's, or "taught". None from a cut.
    converged : bool
        Whether that computation settled before its limit.
    iterations : int
        How many sweeps or steps it ran.
    temperature : float or None
        The temperature of a typical cut.
    ncut : float or None
        The value of a normalized cut: `graph.ncut_value(labels)`.
    eigenvalues : ndarray or None
        The smallest λ of (D - W) y = λ D y that a normalized cut used, rising from 0.
    """

    labels: np.ndarray
    image: Image | None = None
    method: str
    model: str | None = None
    converged: bool = True
    iterations: int = 0
    temperature: float | None = None
    ncut: float | None = None
    eigenvalues: np.ndarray | None = None
    _evidence: Evidence = field(default_factory=Evidence)
    _image: np.ndarray | None = None  # the pixels as they were segmented
    _seeded: Hierarchy | None = None  # the evidence's hierarchy, made to obey seeds

    @cached_property
    def n_segments(self) -> int:
        """The number of segments, which is the highest label."""
        return int(self.labels.max())

    @property
    def correlations(self) -> Graph | None:
        """A graph whose weights are p(i, j), or None without probabilities or with a T axis."""
        return self._evidence.correlations

    @property
    def eigenvectors(self) -> np.ndarray | None:
        """The float32 y of each of `eigenvalues`, in the shape of `labels`; or None."""
        return self._evidence.eigenvectors

    @cached_property
    def confidence(self) -> np.ndarray | None:
        """How sure each segment is, from 0 to 1, with label k at k - 1.

        None with seeds, and unless the result was made from superpixels or flat colours.
        """
        return self._evidence.confidence(self.labels) if self._seeded is None else None

    @cached_property
    def boundaries(self) -> np.ndarray:
        """At each node, the highest probability of a boundary between it and a next neighbour.

        It is float32, in the shape of `labels`. A method without probabilities gives 0 or 1.
        An object's edge with the background is there at every level, so it has 1.
        """
        strongest = np.zeros(self.labels.shape, np.float32)
        graph = self.correlations
        if graph is not None and not isinstance(graph, GridGraph):
            first, second, p = graph.edges()
            for nodes in (first, second):
                np.maximum.at(strongest.ravel(), nodes, 1 - p)
        elif graph is not None:
            reach = np.abs(graph.offsets).max(axis=1)
            for plane, present, length in zip(graph.planes(), graph.present(), reach, strict=True):
                if length == reach.min():  # Long edges would only blur the picture.
                    np.maximum(strongest, 1 - plane, out=strongest, where=present)
        elif self.labels.ndim > 1:
            for offset in axis_offsets(self.labels.ndim):
                here, there = ends(self.labels.shape, offset)
                a, b = self.labels[here], self.labels[there]
                strongest[here][(a != b) & (a > 0) & (b > 0)] = 1
        if self._evidence.background is not None and self._evidence.hierarchy is not None:
            inside = self._evidence.hierarchy.leaves > 0
            for offset in axis_offsets(inside.ndim):
                here, there = ends(inside.shape, offset)
                strongest[here][inside[here] != inside[there]] = 1
        return strongest

    def cut(
        self,
        *,
        level: float | None = None,
        n_segments: int | None = None,
        seeds: ArrayLike | None = None,
    ) -> Segmentation:
        """A coarser, finer or corrected segmentation from the same run.

        Parameters
        ----------
        level : float within [0, 1], optional
            Keep the boundaries whose probability is above this. The original result is 0.5.
        n_segments : int, optional
            The exact number of segments, in place of `level`. All such cuts nest.
            With a T axis, it and the seeds apply to each frame on its own.
        seeds : array of whole numbers, optional
            Strokes, in the shape of `labels`, with 0 for unmarked. Those with one number share
            a segment, and those with different numbers never do. Alone, they share out every
            pixel. With `level` or `n_segments` they correct that cut, and the rest stays.
            Later cuts of the result obey them too, until other seeds replace them.

        Returns
        -------
        Segmentation
            A new one. This one is not changed.
        """
        unsized = level is None and n_segments is None
        if (unsized and seeds is None) or (level is not None and n_segments is not None):
            raise TypeError("give either level or n_segments, or seeds with one of them or alone")
        if level is not None and not 0 <= real_number("level", level) <= 1:
            raise ValueError(f"level must be from 0 to 1, not {level}")
        if n_segments is not None:
            n_segments = whole_number("n_segments", n_segments, minimum=1)
        hierarchy, seeded = self._evidence.hierarchy, self._seeded
        if hierarchy is None:
            raise ValueError(f"the {self.method} method gives one segmentation, with no levels")
        if seeds is not None:
            if self.ncut is not None:
                raise ValueError(f"seeds apply to typical cuts, not to the {self.method} method")
            background = self._evidence.background
            seeds = checked_seeds(seeds, self.labels.shape)
            strokes = strokes_of(seeds, hierarchy.leaves, background)
            count = strokes.n_numbers
            if n_segments is not None and n_segments < count:
                raise ValueError(f"n_segments is {n_segments:,}, but seeds has {count:,} numbers")
            seeded = seeded_hierarchy(hierarchy, strokes, self._image) if count else None
            if unsized:
                if seeded is None:
                    raise ValueError("seeds has no strokes: it is 0 at every unmasked pixel")
                labels = shared_out(seeded, strokes, background, self._image)
                return replace(self, labels=labels, _seeded=seeded)
        labels = (seeded or hierarchy).labels(n_segments, level or 0)
        return replace(self, labels=labels, ncut=self._evidence.ncut_of(labels), _seeded=seeded)

    def __repr__(self) -> str:
        segments, shape = counted(self.n_segments, "segment"), size_of(self.labels.shape)
        status = "converged" if self.converged else "not converged"
        run = f", {status} after {counted(self.iterations, 'iteration')}" if self.iterations else ""
        return f"<Segmentation: {segments} of {shape} by {self.method}{run}>"

    def _repr_png_(self) -> bytes | None:
        from typicalcut.core.drawing import preview
        from typicalcut.io.writing import encode_png

        return encode_png(preview(self.labels, self._image)) if self.labels.ndim > 1 else None
