"""Outlines as labels: our own, and those of QuPath, QGIS, COCO and labelme."""

import base64
import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import roifile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from rasterio.transform import Affine

import typicalcut as tc
from typicalcut.io.outlines import reading

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SPECKLED = np.random.default_rng(0).choice([0, 1, 1, 1, 1, 2, 70_000], (24, 31))
BOTH = pytest.mark.parametrize("name", ["a.geojson", "a.zip"])


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(*rings, **properties):
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read(document, name="a.json", **options):
    Path(name).write_text(json.dumps(document))
    return tc.read_labels(name, **options)


def blank_image(name, shape):
    PIL.Image.fromarray(np.zeros(shape, np.uint8)).save(name)
    return tc.open_image(name)


def map_image(crs, transform):
    options = {"width": 31, "height": 24, "count": 1, "dtype": "uint8"}
    with rasterio.open("map.tif", "w", crs=crs, transform=transform, **options):
        pass
    return tc.open_image("map.tif")


@BOTH
@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=4), elements=st.integers(-1, 2)))
def test_any_labels_come_back(name, labels):
    labels = labels[..., 0] if labels.shape[2:] == (1,) else labels
    for each in (labels, SPECKLED * 2**20):
        with tempfile.TemporaryDirectory() as folder:
            tc.write_labels(f"{folder}/{name}", each)
            assert_array_equal(tc.read_labels(f"{folder}/{name}", shape=each.shape), each)


@BOTH
def test_time_and_very_wide_pictures_come_back(name):
    labels = np.zeros((2, 2, 70_000), np.int32)
    labels[1, :, 40_000:40_005], labels[0, 0, -3:] = 1, 2
    image = tc.Image(pixels=labels, axes="TYX")
    tc.write_labels(name, labels, image=image)
    assert_array_equal(tc.read_labels(name, image=image), labels)
    assert_array_equal(tc.read_labels(name, shape=labels.shape), labels)


@BOTH
def test_outlines_fit_a_rotated_photo_as_it_is_stored(name):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("L", (24, 31)).save("photo.jpg", exif=exif)
    image = tc.open_image("photo.jpg")
    tc.write_labels(name, SPECKLED, image=image)
    assert_array_equal(tc.read_labels(name, image=image), SPECKLED)
    assert_array_equal(tc.read_labels(name, shape=(31, 24)), np.rot90(SPECKLED))


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32633", Affine(0.3, 0, 500_000.1, 0, -0.3, 5_300_000.7)),
        ("EPSG:32633", Affine(2, 1, 500_000, 1, -2, 5_300_000)),
        ("EPSG:4326", Affine(1e-6, 0, 15, 0, -1e-6, 48)),
        ("+proj=laea +lat_0=50 +lon_0=11 +ellps=GRS80", Affine(5, 0, 1000, 0, -5, 2000)),
    ],
)
def test_geojson_lies_on_the_images_map(crs, transform):
    image = map_image(crs, transform)
    tc.write_labels("a.geojson", SPECKLED, image=image)
    assert_array_equal(tc.read_labels("a.geojson", image=image), SPECKLED)
    document = json.loads(Path("a.geojson").read_text())
    shapes = [(f["geometry"], f["properties"]["label"]) for f in document["features"]]
    burned = rasterio.features.rasterize(shapes, (24, 31), transform=transform, dtype="int32")
    assert_array_equal(burned, SPECKLED)

    # Taken to longitude and latitude, as most GeoJSON is, it still marks the same pixels.
    stated = document.pop("crs")["properties"]["name"]
    for each in document["features"]:
        each["geometry"] = rasterio.warp.transform_geom(stated, "OGC:CRS84", each["geometry"])
    assert_array_equal(read(document, image=image), SPECKLED)
    with pytest.raises(ValueError, match=r"on a map .* needs its GeoTIFF"):
        tc.read_labels("a.geojson", shape=(24, 31))


def test_on_a_map_qupaths_pixels_are_pixels_and_other_places_are_named():
    image = map_image("EPSG:32633", Affine(1, 0, 500_000, 0, -1, 5_300_000))
    tc.write_labels("a.geojson", SPECKLED)
    assert_array_equal(tc.read_labels("a.geojson", image=image), SPECKLED)
    with pytest.raises(ValueError, match=r"none of its outlines covers a pixel .* on the map"):
        read(feature(box(10, 40, 11, 41)), image=image)
    with pytest.raises(ValueError, match="neither an EPSG code nor WKT"):
        read({**feature(box(1, 1, 2, 2)), "crs": {"properties": {"name": "a.prj"}}}, image=image)


def test_any_polygon_is_filled_as_gdal_fills_it():
    for ring in np.random.default_rng(1).uniform(-5, 35, (20, 7, 2)).tolist():
        polygon = feature([*ring, ring[0]])
        expected = rasterio.features.rasterize([polygon["geometry"]], (24, 31))
        assert_array_equal(read(polygon, shape=(24, 31)), expected)


def test_qupaths_region_is_no_object_but_a_correction_is(caplog):
    found = [
        feature(box(0, 0, 9, 1), objectType="annotation"),
        feature(box(0, 0, 2, 1), objectType="detection", name="7"),
        feature(box(3, 0, 5, 1), objectType="cell"),
        feature(box(4, 0, 7, 1), objectType="annotation"),
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [8, 0]}},
        {"type": "Feature", "geometry": None},
    ]
    assert read(found, shape=(1, 9)).tolist() == [[7, 7, 0, 8, 8, 9, 9, 0, 0]]
    assert "no object from 1 of 5 shapes" in caplog.text


def test_features_of_one_class_stay_separate_objects():
    found = [feature(box(x, 0, x + 1, 1), label=1) for x in range(3)]
    assert read({"type": "FeatureCollection", "features": found}, shape=(1, 3)).tolist() == [
        [1, 2, 3]
    ]


def coco(pictures):
    return {
        "images": [
            {"id": at, "file_name": name, "height": 24, "width": 31}
            for at, name in enumerate(pictures)
        ],
        "annotations": [
            {"image_id": at, "segmentation": segmentation}
            for at, segmentations in enumerate(pictures.values())
            for segmentation in segmentations
        ],
    }


def test_cocos_run_lengths_are_what_its_own_tools_encode():
    tools = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(2)
    for mask in [SPECKLED == 2, SPECKLED >= 0, *(rng.random((8, 31, 1)) < 0.5).repeat(24, 2).mT]:
        encoded = tools.encode(np.asfortranarray(mask, np.uint8))
        encoded["counts"] = encoded["counts"].decode()
        assert_array_equal(read(coco({"a.png": [encoded]})), mask)


def test_coco_gives_each_picture_its_own_objects():
    overlapping = [np.ravel(box(x, 0, x + 3, 2)).tolist() for x in (0, 2)]
    runs = {"size": [24, 31], "counts": [22, 4, 24 * 31 - 26]}
    document = coco({"one\\a.png": [overlapping], "two/a.png": [runs], "b.png": []})
    expected = np.zeros((3, 24, 31))
    expected[0, :2, :5] = expected[1, 22:, 0] = expected[1, :2, 1] = 1
    for name, labels in zip(["one/a.png", "two/a.labels.png", "B.tif"], expected, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        assert_array_equal(read(document, image=blank_image(name, (24, 31))), labels)
    for image, message in [
        (None, "labels of 3 pictures; say which"),
        (blank_image("a.png", (24, 31)), "lists 2 pictures named like a.png"),
        (blank_image("c.png", (24, 31)), "lists no pictures named like c.png"),
        (blank_image("b.png", (12, 15)), "for a picture of 24×31, not of 12×15"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(document, image=image)


def test_labelme_shapes_and_groups():
    png = io.BytesIO()
    PIL.Image.fromarray(np.eye(3, dtype=np.uint8)).save(png, "png")
    shapes = [
        {"points": [[4, 2], [0, 0]], "shape_type": "rectangle", "label": "a", "group_id": 1},
        {"points": box(6, 0, 8, 1)[:4], "shape_type": "polygon", "label": "a", "group_id": 1},
        {"points": [[15.2, 15.1], [15.2, 20.4]], "shape_type": "circle", "label": "a"},
        {"points": [[25, 1], [27, 3]], "shape_type": "mask", "label": "a"},
    ]
    shapes[3]["mask"] = base64.b64encode(png.getvalue()).decode()
    y, x = np.indices((24, 31)) + 0.5
    expected = 2 * (np.hypot(x - 15.2, y - 15.1) < 5.3)
    expected[:2, :4] = expected[0, 6:8] = 1
    expected[1:4, 25:28] = 3 * np.eye(3)
    assert_array_equal(read({"shapes": shapes, "imageHeight": 24, "imageWidth": 31}), expected)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"version": 2}, "not GeoJSON, COCO"),
        ([1, 2], "not GeoJSON, COCO"),
        ({"type": "Topology"}, "not a type of geometry"),
        ({"type": "Polygon"}, "lacks the field 'coordinates'"),
        ({"type": "Polygon", "coordinates": [[1, 2]]}, "not a list of points"),
        ({"type": "Point", "coordinates": [1, 2]}, "only points, lines"),
        (feature(box(0, 0, float("nan"), 2)), "not numbers"),
        (feature(box(40, 0, 50, 2)), "1 outline outside the image of 24×31"),
        (feature(box(0.1, 0.1, 0.2, 0.2)), "none of its outlines covers a pixel"),
        ([feature(box(0, 0, 2, 2), label=1, z=z) for z in (0, 4)], "reach slice 5"),
        (coco({"a.png": [None]}), "bounding boxes"),
        (coco({"a.png": [{"size": [24, 31], "counts": [1, 10**12]}]}), "do not add up"),
        (coco({"a.png": [{"size": [24, 31], "counts": "é"}]}), "are damaged"),
        ({**coco({"a.png": [[]]}), "images": []}, "name the image 0, which it lacks"),
        ({"shapes": [], "imageHeight": 10**6, "imageWidth": 10**6}, "too large"),
    ],
)
def test_bad_json_is_named(document, message):
    with pytest.raises(ValueError, match=f"cannot read a.json as labels: .*{message}"):
        read(document, shape=(24, 31))


@BOTH
def test_cut_off_files_and_missing_sizes_are_named(name):
    tc.write_labels(name, SPECKLED)
    with pytest.raises(ValueError, match="image= or shape="):
        tc.read_labels(name)
    with pytest.raises(ValueError, match=r"shape.* too large"):
        tc.read_labels(name, shape=(10**6, 10**6))
    Path(name).write_bytes(Path(name).read_bytes()[:-99])
    with pytest.raises(ValueError, match="truncated"):
        tc.read_labels(name, shape=(24, 31))


def test_rois_that_do_not_fit_a_stack_or_are_no_rois():
    roifile.ImagejRoi.frompoints(box(0, 0, 2, 2)).tofile("a.roi")
    assert tc.read_labels("a.roi", shape=(3, 3)).sum() == 4
    with pytest.raises(ValueError, match="which slice it is on"):
        tc.read_labels("a.roi", shape=(2, 3, 3))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", "")
    with pytest.raises(ValueError, match="a zip without ImageJ's"):
        tc.read_labels("a.zip", shape=(3, 3))


def test_oversized_files_are_refused_before_the_work(monkeypatch):
    everything = box(0, 0, 4000, 4000)
    with pytest.raises(ValueError, match="cover the image over 64 times"):
        read([feature(everything)] * 65, shape=(4000, 4000))
    with pytest.raises(ValueError, match="outlines are too long"):
        read(feature(everything * 20_000), shape=(4000, 4000))
    monkeypatch.setattr(reading, "MAX_BYTES", 2**16)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(2**20))
    for name, message in [("a.zip", "unpacks to more"), ("a.json", "over the limit")]:
        with pytest.raises(ValueError, match=message):
            tc.read_labels(name, shape=(3, 3))
