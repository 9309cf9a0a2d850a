"""Confidence, boundaries and other cuts of an image in tiles."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import shadow_scene

import typicalcut as tc

da = pytest.importorskip("dask.array", reason="needs the large extra")
zarr = pytest.importorskip("zarr", reason="needs the large extra")

from typicalcut.tiling import stitching, tiles  # noqa: E402

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CELLS = Path(__file__).parents[1] / "stored" / "v1" / "cells.json"
# Patches whose steps in brightness give levels from 1/3 to nearly 1.
_ROWS, _COLUMNS = np.indices((150, 130)) // 20
PATCHES = (_ROWS**2 * 3 + _COLUMNS * (_COLUMNS + 1) // 2).astype(np.uint8)
PATCHES = np.stack([PATCHES] * 3, axis=-1)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setitem(tiles.SIDES, 2, 96)
    monkeypatch.setitem(tiles.SIDES, 3, 32)


def tiled(image, chunks=70, **options):
    return tc.segment(da.from_array(image, chunks=chunks), **options)


def cells():
    y, x = np.indices((150, 210))
    inside = np.hypot(y % 29 - 14, x % 29 - 12) < 6 + (y // 29 + x // 29) % 5
    return (np.random.default_rng(0).normal(40, 5, y.shape) + 120 * inside).astype(np.uint8)


def assert_same(result, whole):
    assert isinstance(result.labels, da.Array) and result.n_segments == whole.n_segments
    assert_array_equal(result.labels.compute(), whole.labels, strict=True)
    # A tile rates a segment from what its window shows.
    assert_allclose(result.confidence, whole.confidence, atol=0.005)


@pytest.mark.parametrize("cut", [{"level": 0.2}, {"level": 0.5}, {"level": 0.7}, {"level": 1}])
def test_cuts_and_their_confidence_are_those_in_memory(cut):
    result, whole = tiled(PATCHES, model="graphic"), tc.segment(PATCHES, model="graphic")
    assert (whole.cut(**cut).n_segments == whole.n_segments) == (cut["level"] == 0.5)
    assert_same(result.cut(**cut), whole.cut(**cut))


def test_cuts_by_number_nest():
    result = tiled(PATCHES, model="graphic")
    fine, coarse = (result.cut(n_segments=count).labels.compute() for count in (30, 4))
    assert (fine.max(), coarse.max(), len(np.unique(fine * 5 + coarse))) == (30, 4, 30)


def test_boundaries_are_those_in_memory():
    result, whole = tiled(PATCHES, model="graphic"), tc.segment(PATCHES, model="graphic")
    assert isinstance(result.boundaries, da.Array) and result.boundaries.dtype == np.float32
    assert_allclose(result.boundaries.compute(), whole.boundaries, atol=1e-6)
    assert_allclose(result.boundaries[59:100, 79], whole.boundaries[59:100, 79], atol=1e-6)


def test_the_photo_model_has_its_confidence_and_a_model_on_pixels_none():
    image = shadow_scene(0, shape=(150, 210))[0]
    result, whole = tiled(image, model="photo"), tc.segment(image, model="photo")
    assert_same(result, whole)
    assert_same(result.cut(level=0.3), whole.cut(level=0.3))
    assert tiled(image, sweeps=2).confidence is None


@pytest.mark.parametrize(("chunks", "workers"), [(70, 1), (33, 2)])
def test_objects_across_seams_are_rated_measured_and_outlined_once(chunks, workers):
    result = tiled(cells(), chunks, model=CELLS, workers=workers)
    whole = tc.segment(cells(), model=CELLS)
    assert np.intersect1d(whole.labels[95], whole.labels[96]).size > 5
    assert_same(result, whole)
    found, expected = tc.measure(result), tc.measure(whole)
    assert_allclose(found["confidence"], result.confidence, atol=1e-4)
    np.testing.assert_equal(found | {"confidence": 0}, expected | {"confidence": 0})
    tc.write_labels("a.geojson", result)
    tc.write_labels("b.geojson", whole)
    assert Path("a.geojson").read_text() == Path("b.geojson").read_text()


def test_frames_and_the_callers_axes():
    image = np.stack([PATCHES, PATCHES[::-1]], axis=2)
    options = {"model": "graphic", "axes": "XYTC"}
    result, whole = tiled(image, output="a.zarr", **options), tc.segment(image, **options)
    assert_same(result, whole)
    assert_same(result.cut(level=0.7), whole.cut(level=0.7))
    assert result.cut(n_segments=3).n_segments == 6
    assert_allclose(result.boundaries, whole.boundaries, atol=1e-6)
    assert_array_equal(tc.measure(result)["area"], tc.measure(whole)["area"])


def test_an_output_that_is_up_to_date_gives_everything_without_the_model(monkeypatch):
    first = tiled(PATCHES, model="graphic", output="a.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(stitching, "_part", None)
        again = tiled(PATCHES, model="graphic", output="a.zarr")
    whole = tc.segment(PATCHES, model="graphic")
    assert_same(again.cut(level=0.7), whole.cut(level=0.7))
    assert_allclose(again.boundaries, whole.boundaries, atol=1e-6)

    shutil.rmtree(next(Path("a.zarr").glob("hierarchy*")))
    assert_same(tiled(PATCHES, model="graphic", output="a.zarr").cut(level=0.5), whole)
    tiled(PATCHES[::-1], model="graphic", output="a.zarr")
    with pytest.raises(OSError, match="moved or replaced"):
        first.boundaries.compute()


def test_lazy_arrays_outlive_their_result():
    labels = tiled(PATCHES, model="graphic").cut(n_segments=2).labels
    assert labels.max().compute() == 2


def test_what_cannot_be_cut():
    result = tiled(PATCHES[:30, :30], model="graphic")
    with pytest.raises(ValueError, match=r"level must be from 0\.2 to 1"):
        result.cut(level=0.1)
    with pytest.raises(ValueError, match="seeds cannot be used"):
        result.cut(seeds=np.ones((30, 30)))
    with pytest.raises(TypeError, match="either level or n_segments"):
        result.cut()


def test_a_volume_has_a_narrow_margin(monkeypatch):
    part, sides = stitching._part, []
    monkeypatch.setattr("typicalcut.models.graphic._SPECK", 128)  # which is its margin
    monkeypatch.setattr(
        stitching, "_part", lambda *given: sides.append(len(given[-1])) or part(*given)
    )
    assert tiled(np.zeros((200, 8, 8), np.uint8), model="graphic", axes="ZYX").n_segments == 1
    assert max(sides) == 32 + 2 * 32
