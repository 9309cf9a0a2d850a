"""`measure`, against scikit-image and against shapes whose answers are known."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import typicalcut as tc
from typicalcut.measuring.columns import measure_window
from typicalcut.measuring.tables import encode_table


def blobs(shape, seed=0):
    """Objects that touch, have holes, come in pieces and reach the frame."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, shape, (14, len(shape)))
    offsets = np.moveaxis(np.indices(shape), 0, -1)[..., None, :] - centres
    cells = np.linalg.norm(offsets, axis=-1).argmin(axis=-1) + 1
    return cells * (ndimage.gaussian_filter(rng.normal(size=shape), 1.2) > -0.03)


def assert_same(table, expected):
    assert list(table) == list(expected)
    for name in table:
        assert_array_equal(table[name], expected[name], name)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spacing", [(0.3, 0.3), (0.5, 2), (2, 2, 2), (3, 0.5, 0.7)])
def test_values_agree_with_scikit_image(spacing, seed):
    regionprops_table = pytest.importorskip("skimage.measure").regionprops_table
    flat = len(spacing) == 2
    labels = blobs((50, 61) if flat else (14, 18, 21), seed)
    image = np.random.default_rng(seed).integers(0, 4000, (*labels.shape, 2), np.uint16)
    table = tc.measure(labels, image, spacing=spacing)

    lengths = {name: name for name in ("axis_major_length", "axis_minor_length")}
    lengths["equivalent_diameter"] = "equivalent_diameter_area"
    centroids = {f"centroid_{a}": f"centroid-{n}" for n, a in enumerate("zyx"[-len(spacing) :])}
    outline = {"perimeter": "perimeter"} if flat else {}
    on_grid = {"label": "label", "area": "area", "solidity": "solidity"}
    on_grid |= lengths | centroids | outline
    for name in ("mean", "min", "max", "std"):
        on_grid |= {f"{name}_{channel}": f"intensity_{name}-{channel}" for channel in (0, 1)}
    measured = lengths | centroids | (outline if spacing[0] == spacing[1] else {})
    physical = {f"{name}_um": theirs for name, theirs in measured.items()}
    physical |= {"area_um2": "area", "eccentricity": "eccentricity"} if flat else {}
    physical |= {} if flat else {"volume_um3": "area"}

    for names, sizes in ((on_grid, None), (physical, spacing)):
        properties = {name.partition("-")[0] for name in names.values()}
        expected = regionprops_table(labels, image, properties, spacing=sizes)
        for ours, theirs in names.items():
            assert_allclose(table[ours], expected[theirs], 1e-9, 1e-6, err_msg=ours)
    assert_allclose(table["sum_1"], table["mean_1"] * table["area"])


@pytest.mark.parametrize("shape", [(9, 11), (1, 12), (12, 1), (5, 6, 7)])
@pytest.mark.parametrize("density", [0.3, 0.9])
def test_scattered_pixels_agree_with_scikit_image(shape, density):
    regionprops_table = pytest.importorskip("skimage.measure").regionprops_table
    names = ["solidity", "perimeter"][: 4 - len(shape)]
    for seed in range(20):
        rng = np.random.default_rng(seed)
        labels = rng.integers(1, 3 - seed % 2, shape) * (rng.random(shape) < density)
        table, expected = tc.measure(labels), regionprops_table(labels, properties=names)
        for name in names:
            assert_allclose(table[name], expected[name], err_msg=name)


@pytest.mark.parametrize("shape", [(9, 11), (4, 5, 6)])
def test_any_label_values_and_the_first_columns(shape):
    rng = np.random.default_rng(0)
    labels, image = rng.choice([0, -3, 1, 2**40], shape), rng.random((*shape, 2))
    table = tc.measure(labels, image)
    assert table["label"].tolist() == [-3, 1, 2**40]
    for label, *row in zip(*table.values(), strict=True):
        where = np.argwhere(labels == label)
        means = image[labels == label].mean(axis=0)
        expected = [len(where), *where.mean(0), *where.min(0), *where.max(0), *means]
        assert_allclose(row[: len(expected)], expected)


@pytest.mark.parametrize("dtype", [bool, np.int8, ">u2", np.uint64, np.float16, np.float64])
def test_types_and_layouts_do_not_matter(dtype):
    labels = (blobs((20, 30)) > 0).astype(np.int32)
    other = np.asfortranarray(labels.astype(dtype))
    assert_same(tc.measure(other, other), tc.measure(labels, labels))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.5, 0.5)])
def test_the_surface_of_a_ball(spacing):
    z, y, x = np.meshgrid(*(np.arange(-14, 14, step) + 0.2 for step in spacing), indexing="ij")
    ball = z**2 + y**2 + x**2 < 12**2
    table = tc.measure(ball, spacing=spacing)
    assert table["surface_um2"] == pytest.approx(4 * np.pi * 12**2, rel=0.02)
    assert tc.measure(ball[:, ::-1], spacing=spacing)["surface"] == pytest.approx(table["surface"])


def test_flat_and_tiny_objects():
    labels = np.zeros((5, 6, 7), int)
    labels[2, 1:5, 1:4], labels[0, 0, 0], labels[1:4, 2, 5] = 1, 2, 3
    table = tc.measure(labels)
    assert table["solidity"].tolist() == [1, 1, 1]
    assert table["eccentricity"].tolist() == [1, 0, 1]
    assert table["touches_frame"].tolist() == [False, True, False]


def test_the_perimeter_follows_oblong_pixels():
    table = tc.measure(np.ones((11, 41), int), spacing=(3, 0.5))
    assert table["perimeter"] == 100
    assert table["perimeter_um"] == pytest.approx(2 * (10 * 3 + 40 * 0.5))


def test_masked_and_nan_pixels_are_left_out():
    labels = np.array([[1, 1, 1, 2, 3, 4, 4, 0]])
    image = np.array([[np.nan, 2, 4, np.inf, np.nan, -9999, 5, np.nan]])
    table = tc.measure(labels, np.ma.masked_equal(image, -9999))
    assert_array_equal(table["mean"], [3, np.inf, np.nan, 5])
    assert_array_equal(table["min"], [2, np.inf, np.nan, 5])
    assert_array_equal(table["std"], [1, np.nan, np.nan, 0])
    assert table["area"].tolist() == [3, 1, 1, 2]


def test_a_large_offset_does_not_blur_the_deviation():
    assert tc.measure([[1, 1]], [[1e12, 1e12 + 2]])["std"] == 1


def test_axes_frames_and_threads():
    labels = np.stack([np.tile(blobs((30, 40), seed), (15, 12)) for seed in (0, 1)])
    image = np.random.default_rng(0).integers(0, 255, (3, *labels.shape), np.uint8)
    table = tc.measure(labels, image, axes="CTYX", workers=3)
    second = {name: column[table["frame"] == 1] for name, column in table.items()}
    del second["frame"]
    assert_same(second, tc.measure(labels[1], image[:, 1], workers=1))
    assert_same(second, tc.measure(labels[1].T, image[:, 1].T, axes="XYC"))


def test_no_objects_give_the_same_columns():
    empty, full = (tc.measure(np.full((4, 5), value), np.ones((4, 5))) for value in (0, 1))
    assert_same(empty, {name: column[:0] for name, column in full.items()})


def test_files_results_and_units(tmp_path):
    pixels = np.repeat([[40, 200]], 15, axis=1).repeat(20, axis=0).astype(np.uint8)
    tc.write_labels(tmp_path / "image.tif", pixels, spacing=(0.5, 0.25))
    result = tc.segment(tmp_path / "image.tif", model="paper")
    tc.write_labels(tmp_path / "labels.tif", result)
    table = tc.measure(result)
    assert table["area_um2"].tolist() == [37.5, 37.5] and table["mean"].tolist() == [40, 200]
    assert_same(tc.measure(tmp_path / "labels.tif", tmp_path / "image.tif"), table)
    assert_same(tc.measure(tc.open_image(tmp_path / "labels.tif"), result.image), table)
    assert tc.measure(tmp_path / "labels.tif")["centroid_x_um"].tolist() == [1.75, 5.5]
    moved = replace(result.image, origin=(10, 100))
    assert tc.measure(result, moved)["centroid_x_um"].tolist() == [101.75, 105.5]
    unknown = tc.measure(result, replace(result.image, unit=None))
    assert list(unknown) == [name for name in table if "_um" not in name]


def test_places_on_a_map():
    image = tc.Image(
        pixels=np.ones((2, 4)), axes="YX", spacing=(2, 2), unit="m", transform=(2, 0, 50, 0, -2, 90)
    )
    table = tc.measure(np.ones((2, 4)), image)
    assert [table[name][0] for name in ("area_m2", "centroid_x_map", "centroid_y_map")] == [
        32,
        54,
        88,
    ]


def test_channels_by_name_never_replace_other_columns():
    names = "DAPI", "x", "0", "twice", "twice", 'a,\n"b'
    image = tc.Image(pixels=np.arange(6).reshape(1, 1, 6), axes="YXC", channel_names=names)
    table = tc.measure([[1]], image)
    means = [name[5:] for name in table if name.startswith("mean_")]
    assert means == [*"012345", "DAPI", 'a, "b']
    assert [table[name][0] for name in ("mean_0", "max_x", 'max_a, "b')] == [0, 0, 5]
    assert next(csv.reader(io.StringIO(encode_table(table).decode()))) == list(table)


def test_a_window_gives_the_row_of_the_whole():
    labels = np.pad(blobs((20, 30)), ((7, 0), (9, 5)))
    pixels = np.random.default_rng(0).random(labels.shape)
    image = tc.Image(pixels=pixels, axes="YX", spacing=(1, 2), unit="um", origin=(5, 6))
    box = np.s_[7:, 9:39]
    window = replace(image, pixels=pixels[box])
    table = measure_window(labels[box], window, origin=(7, 9), shape=labels.shape)
    assert_same(table, tc.measure(labels, image))


@pytest.mark.parametrize(
    ("labels", "image", "message"),
    [
        (np.full((4, 5), 0.5), None, "whole numbers"),
        (np.ones((4, 5)), np.ones((5, 4)), r"labels has shape \(4, 5\)"),
        (np.ones(4), None, "2 or 3 axes"),
        (np.ones((0, 4)), None, "empty"),
        (np.ones((5, 5, 5, 5)), None, "TZYX"),
    ],
)
def test_bad_input(labels, image, message):
    with pytest.raises(ValueError, match=message):
        tc.measure(labels, image)


def test_csv_keeps_large_numbers_and_leaves_nan_empty():
    table = {
        "label": np.array([2**62 + 1, 2]),
        "sum": np.array([123456789012.0, 1]),
        "nan": np.array([5432109.875, np.nan]),
        "flag": np.array([True, False]),
    }
    assert encode_table(table).decode().splitlines() == [
        "label,sum,nan,flag",
        f"{2**62 + 1},123456789012,5432109.875,1",
        "2,1,,0",
    ]
