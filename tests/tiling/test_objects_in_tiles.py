"""Tables and outlines of lazy labels, against the same labels in memory."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import typicalcut as tc
from typicalcut.io.outlines import geojson

da = pytest.importorskip("dask.array", reason="needs the large extra")
zarr = pytest.importorskip("zarr", reason="needs the large extra")

from typicalcut.tiling import outlining, tiles  # noqa: E402


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setitem(tiles.SIDES, 2, 32)
    monkeypatch.setitem(tiles.SIDES, 3, 16)


def scene(axes):
    """Small blobs, and two labels that lie everywhere with holes and diagonal contacts."""
    rng = np.random.default_rng(0)
    shape = tuple({"T": 2, "Z": 21, "Y": 70, "X": 45}[axis] for axis in axes)
    shape = (21, 30, 20) if "Z" in axes else shape
    blobs, count = ndimage.label(ndimage.gaussian_filter(rng.normal(size=shape), 1.2) > 0.12)
    labels = np.append(0, 3 + rng.permutation(count))[blobs]
    labels = np.where(labels, labels, rng.choice([0, 1, 2], shape, p=[0.1, 0.6, 0.3]))
    pixels = rng.normal(1e4, 9, (*shape, 2))
    pixels[..., :33, :33, 1] = np.nan
    place = {"spacing": (2.0, 0.5, 0.7)[-len(axes.strip("T")) :], "unit": "um"}
    mask = rng.random(shape) < 0.9
    return labels.astype(np.int32), tc.Image(pixels=pixels, axes=f"{axes}C", mask=mask, **place)


def assert_same_table(found, expected):
    assert list(found) == list(expected)
    for name, column in expected.items():
        assert found[name].dtype == column.dtype, name
        assert_allclose(found[name], column, rtol=1e-10, err_msg=name)


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX"])
def test_the_table_is_that_in_memory(axes):
    labels, image = scene(axes)
    lazy = replace(image, pixels=da.from_array(image.pixels, chunks=25))
    found = tc.measure(da.from_array(labels, chunks=19), lazy, workers=2)
    assert len(found["label"]) > 15
    assert_same_table(found, tc.measure(labels, image))


@pytest.mark.parametrize("kept", ["small", "large", "none"])
def test_stored_labels_without_an_image(tmp_path, kept):
    labels = scene("YX")[0].astype(np.uint16)
    labels *= {"small": labels > 2, "large": labels <= 2, "none": False}[kept]
    zarr.save(tmp_path / "a.zarr", labels)
    assert_same_table(tc.measure(tmp_path / "a.zarr"), tc.measure(labels))


def test_bare_arrays_have_their_channels_anywhere():
    labels, image = scene("YX")
    planes = np.moveaxis(image.pixels, -1, 0)
    for given in (planes, da.from_array(planes)):
        assert_same_table(tc.measure(da.from_array(labels), given), tc.measure(labels, planes))


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX"])
def test_the_outlines_are_those_in_memory(axes):
    labels, image = scene(axes)
    if axes == "YX":
        image = replace(image, transform=(10, 0, 7, 0, -10, 9))
    found = list(outlining.features(da.from_array(labels, chunks=19), image, 2))
    expected = list(geojson.features(labels, [0] * labels.ndim, image))
    if axes == "ZYX":
        expected.sort(key=lambda text: json.loads(text)["properties"]["label"])
    assert found == expected


def test_an_endless_outline_is_refused_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(outlining, "_MOST_RUNS", 100)
    result = tc.segment(da.zeros((70, 70)), model="graphic")
    with pytest.raises(ValueError, match="outline of label 1 is too long"):
        tc.write_labels(tmp_path / "a.geojson", result)
    assert not list(tmp_path.iterdir())


def test_labels_that_were_painted_on_are_measured_as_they_are(tmp_path):
    image = da.from_array(np.indices((40, 40))[1] // 20 * 200)
    result = tc.segment(image, model="graphic", output=tmp_path / "a.zarr")
    zarr.open_array(tmp_path / "a.zarr/0", mode="r+")[30:34, :3] = 99
    table = tc.measure(result)
    assert_array_equal([table["label"], table["area"]], [[1, 2, 99], [788, 800, 12]])
    assert np.isnan(table["confidence"]).tolist() == [False, False, True]
