"""The level-by-level model: learned contours, then typical cuts on a shrinking graph of regions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from typicalcut.agglomeration import classifier
from typicalcut.agglomeration.edge_features import cue_count
from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.agglomeration.merging import Merges, merge_all
from typicalcut.agglomeration.region_graph import MAP_SUMS, SIZE, Regions
from typicalcut.agglomeration.superpixels import Surveyor
from typicalcut.core.capacity import require_memory
from typicalcut.core.checks import IN_TILES, relative_spacing
from typicalcut.core.hierarchy import Hierarchy, spanning_hierarchy
from typicalcut.core.image import Image, spatial_image
from typicalcut.core.result import Segmentation
from typicalcut.models.encoder_fields import encoder_fields, read_encoder
from typicalcut.models.fields import Fields, field, number_field, whole_field
from typicalcut.models.layer_fields import layer_fields, read_layers
from typicalcut.models.model import (
    Functions,
    Model,
    Options,
    describe_layout,
    require_layout,
)
from typicalcut.nn.features import FeatureMap
from typicalcut.nn.pretrained.encoder import Encoder
from typicalcut.nn.tensor import Layer
from typicalcut.nn.unet import HINT_SHAPE, OBJECT, layer_shapes
from typicalcut.nn.whitening import Whitening
from typicalcut.preprocessing.normalization import (
    as_three_channels,
    filled,
    normalised,
    well_exposed,
)
from typicalcut.preprocessing.pyramid import enlarged, pyramid, redrawn, with_enough_leaves

METHOD = "gbp, level by level"
PHOTO_AREA = 481 * 321
KNOTS = np.linspace(0, 1, 21)
MAX_CHANNELS = 256
_SPECK = 24  # pixels, at the size that the model works at
_BYTES_PER_PIXEL = 50
_MOST_STRETCH = 1.5


class Merged(NamedTuple):
    hierarchy: Hierarchy
    objects: np.ndarray | None  # as `RegionEvidence` takes them
    rounds: int


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StagedModel(Model):
    """A contour network, and a judge of which touching regions belong together."""

    _kind = "level-by-level"

    surveyor: Surveyor
    judge: list[Layer]
    calibration: np.ndarray  # the level that each of KNOTS becomes; rising
    photos: bool
    encoder: Encoder | None = None

    def _segment(
        self, picture: Image, options: Options, features: FeatureMap | None = None
    ) -> Segmentation:
        """Learning has the picture's `features` at hand, and passes them to save time."""
        self.check(options)
        if not self.photos:
            require_memory(_BYTES_PER_PIXEL * math.prod(picture.shape), "this image", IN_TILES)
        shown = well_exposed(picture) if self.photos else normalised(picture)
        adapted = self.adapted(shown, options)
        copies = pyramid(adapted, PHOTO_AREA, picture.spacing) if self.photos else [adapted.pixels]
        min_size = self.min_size(picture.shape, copies[-1].shape[:-1], options)
        if len(copies) == 1:
            hierarchy, objects, rounds = self.merged(adapted, min_size, options.workers, features)
        else:
            small = self.merged(spatial_image(copies[-1], None), 0, options.workers, features)
            labels = enlarged(small.hierarchy.leaves, copies, options.workers)
            hierarchy = redrawn(small.hierarchy, labels, picture.mask, min_size)
            objects, rounds = None, small.rounds
        if options.n_segments and options.n_segments > hierarchy.n_leaves:
            hierarchy, objects = with_enough_leaves(hierarchy, options.n_segments), None
        return Segmentation(
            labels=hierarchy.labels(options.n_segments),
            method=METHOD,
            iterations=rounds,
            _evidence=RegionEvidence(hierarchy, objects, picture.mask),
            _image=shown.pixels,
        )

    def check(self, options: Options) -> None:
        if options.method not in (None, "gbp"):
            raise ValueError(f"a level-by-level model uses gbp, and cannot use {options.method}")
        if options.device != "cpu":
            raise ValueError(
                "a level-by-level model runs on the CPU; for a GPU use the model 'paper'"
            )
        if options.sweeps:
            raise ValueError("sweeps applies to models on pixels, not to a level-by-level model")

    def adapted(self, picture: Image, options: Options, sample: np.ndarray | None = None) -> Image:
        """A uint8 picture as the network takes it. One that does not suit it is refused."""
        spacing, channels = self.surveyor.spacing, self._channels()
        if self.photos and channels == 3 and len(picture.shape) == 2:
            picture = as_three_channels(picture, sample)
        require_layout(picture, len(spacing), channels)
        if picture.spacing and not self.photos:
            ratios = np.divide(picture.spacing, spacing)
            if ratios.max() > _MOST_STRETCH * ratios.min():
                raise ValueError(
                    f"the model is for spacing in the ratio {_ratio(spacing)}, but this image has "
                    f"{_ratio(picture.spacing)}; resample it, or learn with its spacing"
                )
        return filled(picture)

    def min_size(self, shape: tuple[int, ...], shrunk: tuple[int, ...], options: Options) -> int:
        if options.min_size is not None:
            return options.min_size
        speck = min(_SPECK, math.prod(shrunk) // 100)
        return self.surveyor.smallest_object or speck * math.prod(shape) // math.prod(shrunk)

    def merged(
        self, picture: Image, min_size: int, workers: int, features: FeatureMap | None = None
    ) -> Merged:
        """All levels of an adapted picture, at the size that it has."""
        if self.encoder is not None and features is None:
            features = self.encoder(picture.pixels, workers)
        leaves, regions = self.surveyor.survey(picture, workers, features)
        first, second, levels, rounds = self.merges(regions, workers)
        sums, has_background = regions.sums, self.surveyor.smallest_object is not None
        return Merged(
            spanning_hierarchy(leaves, sums[:, SIZE], first, second, levels, min_size),
            sums[:, MAP_SUMS + OBJECT].copy() if has_background else None,
            rounds,
        )

    def merges(self, regions: Regions, workers: int = 1) -> Merges:
        merges = merge_all(regions, partial(classifier.affinities, self.judge, workers=workers))
        return merges._replace(levels=np.interp(merges.levels, KNOTS, self.calibration))

    def _channels(self) -> int:
        return len(self.surveyor.whitening.centre)

    def _fields(self) -> Fields:
        whitening, contours, spacing, smallest_object, follows_steps = self.surveyor
        return {
            "dimensions": len(spacing),
            "channels": len(whitening.centre),
            "spacing": list(spacing),
            "photos": self.photos,
            "smallest_object": smallest_object or 0,
            "follows_steps": follows_steps,
            "held_out": self.held_out,
            "calibration": self.calibration.tolist(),
            "centre": whitening.centre.tolist(),
            "mixing": whitening.mixing.tolist(),
            "contours": [layer_fields(layer) for layer in contours],
            "judge": [layer_fields(layer) for layer in self.judge],
            **({"features": encoder_fields(self.encoder)} if self.encoder else {}),
        }

    @classmethod
    def _from_fields(cls, fields: Fields, functions: Functions) -> Self:
        ndim = whole_field(fields, "dimensions", 2, 3)
        channels = whole_field(fields, "channels", 1, MAX_CHANNELS)
        spacing = relative_spacing(number_field(fields, "spacing", (ndim,)).tolist(), ndim)
        calibration = number_field(fields, "calibration", KNOTS.shape)
        if (np.diff([0, *calibration, 1]) < 0).any():
            raise ValueError("it is damaged: 'calibration' must rise from 0 to 1")
        photos = field(fields, "photos", bool)
        if photos and ndim == 3:
            raise ValueError("it is damaged: 'photos' cannot be true in 3D")
        whitening = Whitening(
            number_field(fields, "centre", (channels,)).astype(np.float32),
            number_field(fields, "mixing", (channels, channels)).astype(np.float32),
        )
        shapes, encoder = layer_shapes(channels, spacing), None
        if "features" in fields:
            if not (photos and channels == 3 and spacing == (1, 1)):
                raise ValueError("it is damaged: 'features' are only for RGB photos")
            shapes, encoder = [HINT_SHAPE, *shapes], read_encoder(field(fields, "features", dict))
        contours = read_layers(fields, "contours", shapes)
        smallest_object = whole_field(fields, "smallest_object", 0) or None
        scores = field(fields, "held_out", dict)
        return cls(
            held_out={name: float(number_field(scores, name)) for name in scores},
            surveyor=Surveyor(
                whitening, contours, spacing, smallest_object, field(fields, "follows_steps", bool)
            ),
            judge=read_layers(fields, "judge", classifier.shapes(cue_count(encoder is not None))),
            calibration=calibration,
            photos=photos,
            encoder=encoder,
        )

    def __repr__(self) -> str:
        layout = describe_layout(len(self.surveyor.spacing), self._channels())
        scores = "".join(f", held-out {name} {score:.3f}" for name, score in self.held_out.items())
        source = f", with features from {self.encoder.source}" if self.encoder else ""
        return f"<Model: level by level, for {'photos' if self.photos else layout}{source}{scores}>"


def _ratio(spacing: tuple[float, ...]) -> str:
    return ":".join(f"{size:.3g}" for size in spacing)
