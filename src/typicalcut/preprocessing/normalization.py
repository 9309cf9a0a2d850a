"""The first stage of a model: measure the whole image once, then normalize any block of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from typicalcut.core.image import Image
from typicalcut.preprocessing.channels import to_three_channels
from typicalcut.preprocessing.exposure import (
    measure_range,
    measure_soft_stretch,
    measure_stretch,
    measure_z_score,
)
from typicalcut.preprocessing.filters import filled
from typicalcut.preprocessing.outliers import NoData, without_outliers
from typicalcut.preprocessing.sampling import Sample

Exposure = Callable[[np.ndarray], np.ndarray]

# By the names that model files use.
EXPOSURES: dict[str, Callable[[Sample], Exposure]] = {
    "range": measure_range,
    "stretch": measure_stretch,
    "soft-stretch": measure_soft_stretch,
    "z-score": measure_z_score,
}


@dataclass(frozen=True)
class Normalization:
    exposure: Exposure
    no_data: NoData | None

    @staticmethod
    def measure(name: str, sample: Sample) -> "Normalization":
        measure, no_data = EXPOSURES[name], None
        # In 8 bits nothing lies far out, and a photo's black or white border is one more segment.
        if not (name == "stretch" and sample.pixels.dtype == np.uint8):
            sample, no_data = without_outliers(sample)
        return Normalization(measure(sample), no_data)

    def __call__(self, picture: Image) -> Image:
        mask = picture.mask
        if self.no_data is not None:
            found = self.no_data.mask(picture.pixels)
            mask = found if mask is None else found & mask
        return replace(picture, pixels=self.exposure(picture.pixels), mask=mask)


class Normalizer(NamedTuple):
    """What a staged model does to an image before its network sees it."""

    exposure: str
    three_channels: bool = False  # whether any channels are turned into three
    area: int | None = None  # of the copy that it works on; None for the image itself

    def measure(self, sample: Sample) -> Callable[[Image], Image]:
        normalization = Normalization.measure(self.exposure, sample)
        convert: Exposure = np.asarray
        if self.three_channels and sample.pixels.shape[1] != 3:
            convert = to_three_channels(normalization.exposure(sample.pixels))
        return partial(_prepared, normalization, convert)


def _prepared(normalization: Normalization, convert: Exposure, block: Image) -> Image:
    block = normalization(block)
    return filled(replace(block, pixels=convert(block.pixels)))


def normalized(picture: Image, name: str) -> Image:
    return Normalization.measure(name, Sample.of(picture))(picture)


def well_exposed(picture: Image) -> Image:
    """`picture` as uint8, with its contrast stretched if it uses under half of the range."""
    return normalized(picture, "stretch")
