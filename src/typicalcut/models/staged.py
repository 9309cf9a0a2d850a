"""The learned models: normalize, predict, oversegment, weigh edges, infer and merge."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.columns import Region
from typicalcut.agglomeration.confidence import ScoredEvidence, Scorer, Superpixels
from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.agglomeration.merging import Agglomeration
from typicalcut.agglomeration.region_graph import RegionGraph
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.core.capacity import require_memory
from typicalcut.core.checks import IN_TILES
from typicalcut.core.hierarchy import Hierarchy, spanning_hierarchy
from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.models.blocks import Blocks, Options, Result, cut_hierarchy
from typicalcut.models.files.fields import Fields
from typicalcut.models.files.stages import stage_fields
from typicalcut.models.model import Layout, Model
from typicalcut.nn.boundary_map import BoundaryMap
from typicalcut.nn.prediction import Prediction, SinglePass
from typicalcut.nn.pyramid import Pyramid
from typicalcut.preprocessing.normalization import Normalizer
from typicalcut.preprocessing.pyramid import pyramid_shapes

METHOD = "agglomeration"
_SPECK = 24  # pixels, at the size that the model works at
_BYTES_PER_PIXEL = 50


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StagedModel(Model):
    _kind = "staged"

    layout: Layout
    normalizer: Normalizer
    predictor: SinglePass | Pyramid | BoundaryMap
    oversegmentation: Oversegmentation
    classifier: EdgeClassifier
    agglomeration: Agglomeration
    scorer: Scorer | None = None  # without one, confidence only ranks the segments
    margin: int  # how far beyond a tile the stages must see

    def _check(self, image: Blocks, options: Options) -> None:
        if options.method not in (None, "gbp"):
            raise ValueError(f"a model that merges superpixels cannot use {options.method}")
        if options.device != "cpu":
            raise ValueError(
                "a model that merges superpixels runs on the CPU; for a GPU use the model 'paper'"
            )
        if options.sweeps:
            raise ValueError("sweeps does not apply to a model that merges superpixels")
        if not isinstance(self.predictor, Pyramid):
            super()._check(image, options)
        converts = self.normalizer.three_channels and len(image.shape) == self.layout.dimensions
        (self.layout._replace(channels=None) if converts else self.layout).require(image)

    def _run(self, image: Blocks[Result], options: Options) -> Result:
        shapes, area = [image.shape], self.normalizer.area
        if area:
            shapes = pyramid_shapes(image.shape, area, image.spacing)
        if options.min_size is None:
            options = options._replace(min_size=self.min_size(image.shape, shapes[-1]))
        normalized = image.mapped(self.normalizer.measure(image.sample()))
        cut = partial(self._cut, math.prod(shapes[-1]))
        if area:
            return normalized.cut_shrunk(cut, options, shapes)
        return normalized.cut(cut, options, self.margin)

    def min_size(self, shape: tuple[int, ...], shrunk: tuple[int, ...]) -> int:
        if foreground := self.oversegmentation.foreground:
            return foreground.min_size
        return min(_SPECK, math.prod(shrunk) // 100) * math.prod(shape) // math.prod(shrunk)

    def _cut(self, whole_size: int, block: Image, options: Options) -> Segmentation:
        size = math.prod(block.shape)
        require_memory(_BYTES_PER_PIXEL * size, "this image", IN_TILES)
        prediction = self.predictor(block, options.diameter, options.workers)
        return self.merged(prediction, block.mask, options, size / whole_size)

    def merged(
        self,
        prediction: Prediction,
        mask: np.ndarray | None,
        options: Options,
        share_of_image: float = 1.0,
    ) -> Segmentation:
        """The stages after the prediction, which they use up."""
        hierarchy, graph, rounds = self.agglomerated(prediction, mask, options, share_of_image)
        if self.scorer:
            superpixels = Superpixels.of(prediction, graph, hierarchy)
            evidence: RegionEvidence = ScoredEvidence(self.scorer, superpixels, hierarchy, mask)
        else:
            objects = graph.sums[:, Region.OBJECT].copy()
            evidence = RegionEvidence(
                hierarchy, objects if self.oversegmentation.foreground else None, mask
            )
        result = cut_hierarchy(evidence, options.n_segments, METHOD, rounds)
        return replace(result, _image=prediction.colors)

    def agglomerated(
        self,
        prediction: Prediction,
        mask: np.ndarray | None,
        options: Options,
        share_of_image: float = 1.0,
    ) -> tuple[Hierarchy, RegionGraph, int]:
        """The hierarchy, the graph of its superpixels, and the number of rounds of merging."""
        workers = options.workers
        leaves, graph = self.oversegmentation(prediction, mask, self.classifier.groups, workers)
        weigh = partial(self.classifier, workers=workers, share_of_image=share_of_image)
        first, second, levels, rounds = self.agglomeration(graph, weigh)
        sizes, min_size = graph.sums[:, Region.SIZE], options.min_size or 0
        return spanning_hierarchy(leaves, sizes, first, second, levels, min_size), graph, rounds

    def _channels(self) -> int | None:
        return None if self.normalizer.three_channels else self.layout.channels

    def _fields(self) -> Fields:
        return stage_fields(self)

    def __repr__(self) -> str:
        scores = "".join(f", held-out {name} {score:.3f}" for name, score in self.held_out.items())
        encoder = self.predictor.encoder
        source = f", with features from {encoder.source}" if encoder else ""
        return f"<Model: {self._name}, for {self.layout}{source}{scores}>"
