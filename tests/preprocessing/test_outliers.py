"""A few odd pixels, or a margin of any width, must not change what is found elsewhere."""

from pathlib import Path

import numpy as np
import pytest
from scenes import field
from scipy import ndimage

import typicalcut as tc
from typicalcut.core.image import spatial_image
from typicalcut.core.pixels import as_picture
from typicalcut.preprocessing.outliers import without_outliers
from typicalcut.preprocessing.sampling import Sample

STORED = Path(__file__).parents[1] / "stored/v1/cells.json"
IMAGE, TRUTH = field(0, shape=(160, 160), radius=8, count=30)
IMAGE = IMAGE.astype(np.uint16) * 4 + 800
Y, X = np.indices(IMAGE.shape)
SPECKS = ndimage.binary_erosion(TRUTH == 0, iterations=4) & (Y % 24 < 6) & (X % 24 < 6)
TURNED = (np.abs(Y - 80 + 0.2 * (X - 80)) > 68) | (np.abs(X - 80 - 0.2 * (Y - 80)) > 68)


def padded(widths, value, dtype=np.uint16):
    return np.pad(IMAGE.astype(dtype), widths, constant_values=value), np.pad(TRUTH, widths)


SPOILED = {
    "debris": (np.where(SPECKS, 65535, IMAGE), TRUTH),
    "hot pixels": (np.where(np.random.default_rng(0).random(Y.shape) < 0.02, 65535, IMAGE), TRUTH),
    "a thin margin": padded([(0, 3), (0, 0)], 0),
    "a wide margin": padded(200, 0),
    "a white margin": padded([(0, 0), (40, 0)], 65535),
    "a turned frame": (IMAGE * ~TURNED, TRUTH * ~TURNED),
    "-9999": padded([(0, 0), (3, 0)], -9999, np.float32),
    "the lowest float": padded([(30, 0), (0, 0)], np.finfo(np.float32).min, np.float32),
}


def f1(labels, truth):
    return tc.metrics.compare(labels, truth, background=0).instance_f1


@pytest.mark.parametrize("model", [STORED, "objects"], ids=["stored", "objects"])
@pytest.mark.parametrize("kind", SPOILED)
def test_objects_are_found_as_in_the_clean_image(model, kind):
    image, truth = SPOILED[kind]
    clean = f1(tc.segment(IMAGE, model=model), TRUTH)
    assert clean > 0.9 and f1(tc.segment(image, model=model), truth) >= clean - 0.03


@pytest.mark.parametrize("kind", ["debris", "a wide margin", "-9999"])
def test_tiles_find_the_same(monkeypatch, kind):
    da = pytest.importorskip("dask.array", reason="needs the large extra")
    from typicalcut.tiling.tiles import SIDES

    monkeypatch.setitem(SIDES, 2, 128)
    image = SPOILED[kind][0]
    tiled = tc.segment(da.from_array(image), model=STORED).labels.compute()
    assert f1(tiled, tc.segment(image, model=STORED).labels) == 1


def test_no_data_does_not_collapse_a_photo():
    photo = tc.read_image(Path(tc.__file__).parent / "data/coffee.jpg")[::3, ::3].astype(np.float32)
    spoiled, mask = photo.copy(), np.indices(photo.shape[:2])[1] >= 3
    spoiled[~mask] = -9999
    labels = tc.segment(spoiled, model="photo").labels
    assert np.array_equal(labels > 0, mask)
    assert (
        tc.metrics.compare(labels, tc.segment(photo, model="photo", mask=mask).labels).covering
        > 0.75
    )


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE * (TRUTH > 0),
        IMAGE * (np.hypot(Y - 80, X - 80) < 60),
        np.minimum(IMAGE, 1400),
        IMAGE - 1000.0,
        255 * (TRUTH > 0),
        np.where(TRUTH > 0, 1.0, -1.0),
    ],
    ids=["clean", "cut out", "one particle", "saturated objects", "signed", "a mask", "signs"],
)
def test_real_pixels_are_not_taken_for_outliers(image):
    sample = Sample.of(as_picture(image, None, None))
    kept, no_data = without_outliers(sample)
    assert kept is sample and no_data is None


def test_the_clipped_cells_of_a_volume_are_no_margin():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 80, 80)), 4)
    walls = (1 - np.abs(noise) / noise.std()).clip(0)
    assert without_outliers(Sample.of(spatial_image(walls[..., None])))[1] is None
