import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from references import in_scan_order

import typicalcut as tc

PHOTO = np.ascontiguousarray(tc.read_image(files("typicalcut") / "data" / "coffee.jpg")[::2, ::2])


def with_alpha(image, opaque):
    return np.dstack([image, np.full(image.shape[:2], opaque, image.dtype)])


FORMS = {
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "int64": lambda image: image.astype(np.int64),
    "float 0-1": lambda image: image / 255,
    "float32 0-1": lambda image: image.astype(np.float32) / 255,
    "float16 0-1": lambda image: (image / 255).astype(np.float16),
    "float 0-255": lambda image: image.astype(np.float32),
    "big-endian": lambda image: (image.astype(np.uint16) * 257).astype(">u2"),
    "big-endian float": lambda image: (image / 255).astype(">f4"),
    "Fortran": np.asfortranarray,
    "RGBA": lambda image: with_alpha(image, 255),
    "float RGBA": lambda image: with_alpha(image / 255, 1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("image", [PHOTO, PHOTO // 12], ids=["bright", "dark"])
def test_one_picture_gives_one_result_in_any_form(image, form):
    given = FORMS[form](image)
    before = given.copy()
    given.flags.writeable = False
    np.testing.assert_array_equal(tc.segment(given).labels, tc.segment(image).labels)
    np.testing.assert_array_equal(given, before)


def test_channels_may_come_first():
    result = tc.segment(np.moveaxis(PHOTO, -1, 0), channel_axis=0)
    np.testing.assert_array_equal(result.labels, tc.segment(PHOTO).labels)


def test_twelve_bit_data_matches_eight_bit():
    twelve = np.rint(PHOTO * (4095 / 255)).astype(np.uint16)
    np.testing.assert_array_equal(tc.segment(twelve).labels, tc.segment(PHOTO).labels)


def shapes_scene():
    rows, columns = np.mgrid[:120, :160]
    truth = np.ones((120, 160), int)
    truth[20:70, 20:60] = 2
    truth[(rows - 75) ** 2 + (columns - 110) ** 2 < 30**2] = 3
    return truth, np.array([0, 0.2, 0.55, 0.9])[truth]


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-6, 0), (300, 30_000), (2000, -1000)])
def test_shapes_are_found_at_any_exposure(noise, gain, offset):
    truth, image = shapes_scene()
    image = image + np.random.default_rng(0).normal(0, noise, image.shape)
    assert (tc.segment(image * gain + offset, model="photo").labels == truth).mean() > 0.99


def test_a_hot_pixel_does_not_hide_the_picture():
    truth, image = shapes_scene()
    image = (image * 100 + 100).astype(np.uint16)
    image[5, 5] = 65535
    assert (tc.segment(image, model="photo").labels == truth).mean() > 0.99


@pytest.mark.parametrize("count", [1, 2, 12, 300])
def test_n_segments_is_exact(count):
    labels = tc.segment(PHOTO, n_segments=count).labels
    assert labels.max() == count
    assert in_scan_order(labels)


def test_min_size_holds():
    assert np.bincount(tc.segment(PHOTO, min_size=900).labels.ravel())[1:].min() >= 900


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (40, 30), (1, 1, 3)])
@pytest.mark.parametrize("value", [0, 0.5, 1e30])
def test_a_constant_image_is_one_segment(shape, value):
    result = tc.segment(np.full(shape, value))
    assert result.converged
    np.testing.assert_array_equal(result.labels, np.ones(shape[:2]))


def test_a_single_row_splits_at_its_step():
    row = np.repeat([[10, 200]], 40, axis=1).astype(np.uint8)
    np.testing.assert_array_equal(tc.segment(row).labels, np.repeat([[1, 2]], 40, axis=1))


def test_islands_and_lone_pixels_get_their_own_labels():
    expected = np.zeros((30, 30), int)
    expected[2:10, 2:10], expected[15, 15], expected[16, 16], expected[20:, 20:] = 1, 2, 3, 4
    image = np.where(expected, 0.5, np.nan)
    np.testing.assert_array_equal(tc.segment(image, mask=expected, model="photo").labels, expected)
    np.testing.assert_array_equal(
        tc.segment(np.ma.masked_invalid(image), model="photo").labels, expected
    )


def test_what_lies_under_the_mask_does_not_matter():
    mask = np.ones(PHOTO.shape[:2], bool)
    mask[50:120, 80:200] = False
    damaged = np.where(mask[..., None], PHOTO / 255, np.nan)
    labels = tc.segment(damaged, mask=mask).labels
    np.testing.assert_array_equal(labels, tc.segment(PHOTO, mask=mask).labels)
    np.testing.assert_array_equal(labels > 0, mask)


def test_an_empty_mask_gives_no_segments():
    assert tc.segment(PHOTO, mask=np.zeros(PHOTO.shape[:2])).n_segments == 0


@pytest.mark.parametrize(
    ("image", "options", "error", "cause"),
    [
        (np.array([[0, np.nan]]), {}, ValueError, r"NaN .* first at \(0, 1\)"),
        (np.zeros(5), {}, ValueError, r"2 or 3 axes.*\(5,\)"),
        (np.zeros((0, 5)), {}, ValueError, "empty"),
        (np.zeros((4, 4), complex), {}, TypeError, "real numbers"),
        (None, {}, TypeError, "not NoneType"),
        (np.zeros((4, 4)), {"mask": np.ones((4, 5))}, ValueError, r"mask has shape \(4, 5\)"),
        (np.zeros((4, 4, 3)), {"channel_axis": 3}, ValueError, "channel_axis"),
        (np.zeros((4, 4)), {"n_segments": 0}, ValueError, "n_segments"),
        (np.broadcast_to(0, (10**5, 10**5)), {}, ValueError, "too large"),
    ],
)
def test_bad_input_names_the_cause(image, options, error, cause):
    with pytest.raises(error, match=cause):
        tc.segment(image, **options)


def segment_photo(workers):
    return tc.segment(PHOTO, workers=workers).labels


def test_threads_may_call_at_once_with_any_workers():
    with ThreadPoolExecutor(4) as pool:
        for labels in pool.map(segment_photo, [1, 2, 3, 8] * 2):
            np.testing.assert_array_equal(labels, segment_photo(1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_segment():
    expected = segment_photo(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(segment_photo, [2]).get(60), expected)


@pytest.mark.parametrize(("height", "bars"), [(4, 1500), (24, 400)])
def test_a_long_strip_keeps_its_parts(height, bars):
    rng = np.random.default_rng(0)
    greys = rng.integers(20, 100, bars) + np.arange(bars) % 2 * 130
    image = greys.repeat(80) + rng.integers(-2, 3, (height, 80 * bars))
    truth = np.broadcast_to(np.arange(bars).repeat(80), image.shape)
    result = tc.segment(image.astype(np.uint8), model="photo" if height >= 24 else None)
    assert tc.metrics.compare(result, truth).instance_f1 > 0.95


def test_a_large_volume_keeps_its_small_objects():
    volume = np.random.default_rng(0).integers(48, 53, (64, 64, 64), np.uint8)
    volume[10:19, 10:19, 10:19] += 150
    assert tc.segment(volume, model="paper").n_segments == 2
    assert tc.segment(volume).n_segments == 1


def test_a_tiny_volume_is_cut_as_a_large_one_is():
    halves = np.indices((8, 8, 8))[2] // 4
    result = tc.segment((halves * 100).astype(np.uint8))
    assert result.method == "regions" and np.array_equal(result.labels, halves + 1)
