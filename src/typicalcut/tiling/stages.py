"""Running a model in tiles."""

import numpy as np

from typicalcut.core.image import spatial_image
from typicalcut.models.model import Model, Options, require_layout
from typicalcut.models.single_level import SingleLevelModel
from typicalcut.models.staged import StagedModel
from typicalcut.tiling.agglomeration import regions_in_tiles
from typicalcut.tiling.joining import Outcome
from typicalcut.tiling.normalization import Normalization
from typicalcut.tiling.photos import photo_in_tiles
from typicalcut.tiling.pixels import paper_in_tiles, single_level_in_tiles
from typicalcut.tiling.running import Source, TileStore


def check_tiled(model: Model, options: Options) -> None:
    if isinstance(model, StagedModel):
        model.check(options)
    elif options.n_segments:
        raise ValueError("in tiles, n_segments needs a level-by-level model")


def require_fit(
    model: Model, shape: tuple[int, ...], spacing: tuple[float, ...] | None, options: Options
) -> None:
    """Refuse the wrong model before any unfinished work is discarded."""
    pixel = spatial_image(np.zeros(shape, np.uint8), None, spacing)
    if isinstance(model, StagedModel):
        model.adapted(pixel, options)
    elif isinstance(model, SingleLevelModel):
        require_layout(pixel, len(model.spacing), model.channels)


def run_model(
    model: Model, source: Source, normalization: Normalization, store: TileStore, options: Options
) -> Outcome:
    if isinstance(model, StagedModel):
        in_tiles = photo_in_tiles if model.photos else regions_in_tiles
        return in_tiles(model, source, normalization, store, options)
    if isinstance(model, SingleLevelModel):
        return single_level_in_tiles(model, source, normalization, store, options)
    return paper_in_tiles(source, normalization, store, options)
