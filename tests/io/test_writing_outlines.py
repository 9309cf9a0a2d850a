"""Outlines that we write, as other libraries read them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import roifile
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from rasterio.features import rasterize

import typicalcut as tc
from typicalcut.io.outlines import geojson

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SPECKLED = np.random.default_rng(0).choice([0, 1, 1, 1, 1, 2, 70_000], (24, 31))


def features(path="a.geojson"):
    return json.loads(Path(path).read_text())["features"]


def burned(found, shape, **options):
    shapes = [(feature["geometry"], feature["properties"]["label"]) for feature in found]
    return rasterize(shapes, shape, dtype="int32", **options) if shapes else np.zeros(shape)


@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-1, 2)))
def test_any_labels_give_valid_polygons_that_cover_their_pixels(labels):
    for plane in (labels, np.pad(labels, 1, constant_values=1), SPECKLED):
        with tempfile.TemporaryDirectory() as folder:
            tc.write_labels(f"{folder}/a.geojson", plane)
            found = features(f"{folder}/a.geojson")
        assert_array_equal(burned(found, plane.shape), plane)
        for feature in found:
            shape = shapely.geometry.shape(feature["geometry"])
            assert shape.is_valid and shape.area == (plane == feature["properties"]["label"]).sum()


def test_windows_give_the_features_of_the_whole():
    labels = np.zeros((2, 9, 9), np.int32)
    labels[1, 4:7, 5:8] = 3
    image = tc.Image(pixels=labels, axes="ZYX")
    tc.write_labels("a.geojson", labels)
    window = geojson.features(labels[1:, 3:, 4:], (1, 3, 4), image)
    geojson.write_geojson(Path("b.geojson"), window, image)
    assert features("b.geojson") == features()
    assert features()[0]["geometry"]["plane"] == {"c": -1, "z": 1, "t": 0}


def test_a_stream_that_fails_leaves_the_earlier_file():
    def failing():
        yield "{}"
        raise RuntimeError

    Path("a.geojson").write_text("earlier")
    with pytest.raises(RuntimeError):
        geojson.write_geojson(Path("a.geojson"), failing(), tc.Image(pixels=SPECKLED, axes="YX"))
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_rois_cover_their_pixels():
    labels = np.pad(SPECKLED, 2)
    labels[0, :3] = 9
    tc.write_labels("a.zip", labels)
    rois = roifile.roiread("a.zip")
    assert [roi.name for roi in rois] == ["1", "2", "9", "70000"]
    for roi in rois:
        rings = [shapely.Polygon(ring) for ring in roi.coordinates(multi=True)]
        covered = sum(rasterize([ring], labels.shape) for ring in rings)
        assert_array_equal(covered % 2, labels == int(roi.name))
