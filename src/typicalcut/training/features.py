"""Add pretrained features to a photo model's scenes."""

from collections.abc import Sequence

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.core.wording import Report, counted
from typicalcut.models.files.encoder import encoder_fields, read_encoder
from typicalcut.nn.augmentation import MOST_PEOPLE, Scene
from typicalcut.nn.outputs import NEAR
from typicalcut.nn.pretrained.encoder import (
    Encoder,
    Views,
    backbone_from,
    feature_map,
    fit_probe,
    take_views,
)
from typicalcut.nn.targets import boundary_targets


def with_features(
    scenes: Sequence[Scene], source: str, workers: int, report: Report
) -> tuple[Encoder, list[Scene]]:
    if (channels := scenes[0].pixels.shape[-1]) != 3:
        raise ValueError(
            f"features are for RGB photos, and these have {counted(channels, 'channel')}"
        )
    report(f"features: loading {source}")
    backbone = backbone_from(source)
    views: list[Views] = []
    for start in range(0, len(scenes), workers):
        report(f"features: picture {start + 1:,} of {len(scenes):,}")
        batch = scenes[start : start + workers]
        views += run_all(lambda scene: take_views(backbone, scene.pixels[0], 1), batch, workers)
    probe = fit_probe(views, [_boundary(scene) for scene in scenes])
    encoder = read_encoder(encoder_fields(Encoder(source, backbone.digest, probe)))

    def completed(at: int) -> Scene:
        shape = scenes[at].pixels.shape[1:3]
        return scenes[at]._replace(features=feature_map(views[at], encoder.probe, shape, 1))

    return encoder, run_all(completed, range(len(scenes)), workers)


def _boundary(scene: Scene) -> np.ndarray:
    return boundary_targets(scene.labels[:MOST_PEOPLE]).values[0, ..., NEAR]
