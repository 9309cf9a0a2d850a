from importlib.resources import files

import numpy as np
import pytest
from references import in_scan_order
from scipy.ndimage import uniform_filter

import typicalcut as tc
from typicalcut.core.resampling import resize_area


def checkers(side, square):
    rows, columns = np.indices((side, side)) // square
    return ((rows + columns) % 2 * 255).astype(np.uint8), rows * side + columns


def rings():
    truth = np.abs(np.indices((300, 300)) - 149.5).max(axis=0).astype(int) // 6
    return np.uint8([[200, 30, 30], [30, 30, 200]])[truth % 2], truth


def small_marks():
    truth = np.zeros((1500, 1500), np.uint8)
    truth[100:108, 200:208], truth[900:905, 1400:1420] = 1, 2
    return 1 - truth / 2, truth


@pytest.mark.parametrize("scene", [lambda: checkers(400, 10), rings, small_marks])
def test_every_patch_of_a_flat_graphic_is_a_segment(scene):
    image, truth = scene()
    result = tc.segment(image)
    assert tc.metrics.compare(result, truth).vi == 0 and in_scan_order(result.labels)
    assert result.confidence.min() > 0.9


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_a_mask_of_ones_is_a_graphic(dtype):
    image, truth = checkers(120, 20)
    ones = (image // 255).astype(dtype)
    assert tc.metrics.compare(tc.segment(ones), truth).vi == 0
    for model in ("photo", "paper"):
        assert np.array_equal(*(tc.segment(x, model=model).labels for x in (ones, image)))


def test_stray_pixels_do_not_spoil_a_label_image():
    truth = np.indices((90, 90))[1] // 30
    image = truth.copy()
    image[5::10, 10] = 2
    assert np.array_equal(tc.segment(image).labels, truth + 1)


@pytest.mark.parametrize("channels", [1, slice(None)])
def test_a_photo_with_repeated_pixels_is_no_graphic(channels):
    photo = tc.read_image(files("typicalcut") / "data/coffee.jpg")[..., channels]
    image = resize_area(np.atleast_3d(photo), (24, 36)).squeeze().repeat(8, 0).repeat(8, 1)
    assert np.array_equal(tc.segment(image).labels, tc.segment(image, model="photo").labels)


@pytest.mark.parametrize("numbering", ["in order", "shuffled", "classes"])
def test_a_label_image_comes_back_whole(numbering):
    rows, columns = np.indices((400, 400)) // 20
    truth = 20 * rows + columns
    image = {
        "in order": truth + 1,
        "shuffled": np.random.default_rng(0).permutation(400)[truth],
        "classes": (rows + columns) % 3,
    }[numbering]
    assert tc.metrics.compare(tc.segment(image), truth).vi == 0


def test_the_options_hold_on_a_flat_graphic():
    image, _ = checkers(60, 10)
    assert [tc.segment(image, n_segments=n).n_segments for n in (1, 5, 500)] == [1, 5, 500]
    assert np.bincount(tc.segment(image, min_size=150).labels.ravel())[1:].min() >= 150
    mask = np.indices(image.shape)[1] < 30
    labels = tc.segment(image, mask=mask).labels
    assert labels.max() == 18 and np.array_equal(labels > 0, mask)
    seeds = np.zeros(image.shape, int)
    seeds[0, 0], seeds[9, 9] = 1, 2
    labels = tc.segment(image, seeds=seeds).labels
    assert labels.max() == 2 and labels[0, 0] != labels[9, 9]


@pytest.mark.parametrize("kind", ["ramp", "blurred", "textured object"])
def test_what_only_looks_flat_goes_to_the_photo_model(kind):
    image = np.zeros((120, 200), np.uint8)
    if kind == "ramp":
        image[:] = np.arange(200) // 8
    elif kind == "blurred":
        image[30:90, 50:150] = 255
        image = uniform_filter(image / 1, 3, mode="mirror", axes=(0, 1)).round().astype(np.uint8)
    else:
        image[50:70, 90:110] = np.random.default_rng(0).integers(100, 256, (20, 20))
    assert tc.segment(image).method == tc.segment(image, model="photo").method
