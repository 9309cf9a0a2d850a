"""Pictures of a segmentation."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from typicalcut.core.display import to_rgb
from typicalcut.core.drawing import label_colors, mean_colors, overlay, preview
from typicalcut.io.writing import encode_png

YELLOW = (255, 235, 0)


def halves(height=10, width=12):
    labels = np.ones((height, width), np.int32)
    labels[:, width // 2 :] = 2
    return labels


def test_overlay_marks_the_boundary_and_leaves_the_rest_and_the_input():
    image = np.full((10, 12, 3), (10, 100, 200), np.uint8)
    picture = overlay(image, halves())
    assert (picture[:, 5] == YELLOW).all()
    assert (np.delete(picture, [4, 5, 6], axis=1) == (10, 100, 200)).all()
    assert (image == (10, 100, 200)).all()


def test_outlines_widen_on_large_pictures():
    picture = overlay(np.zeros((2000, 2000), np.uint8), halves(2000, 2000))
    assert (picture[0] == YELLOW).all(axis=-1).sum() == 2


@pytest.mark.parametrize("draw", [overlay, mean_colors])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (6, 7), (3, 6, 7)])
@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,), (7,)])
def test_every_dtype_and_layout_draws_the_same(draw, shape, channels):
    rng = np.random.default_rng(0)
    image = rng.integers(128, 256, shape + channels, np.uint8)
    labels = rng.integers(1, 3, shape)
    expected = draw(image, labels)
    assert (expected.shape, expected.dtype) == ((*shape, 3), np.uint8)
    for variant in [image / 255, (image * np.uint16(257)).astype(">u2"), np.asfortranarray(image)]:
        assert_array_equal(draw(variant, np.asfortranarray(labels)), expected)


@pytest.mark.parametrize("hidden", [np.nan, np.inf, -9999])
def test_values_under_the_mask_do_not_affect_colours(hidden):
    image = np.array([[hidden, 0.2, 0.6, 1.0]])
    labels = np.array([[0, 1, 1, 2]])
    assert mean_colors(image, labels)[0].tolist() == [[value] * 3 for value in (0, 102, 102, 255)]
    assert overlay(image, labels * 0).shape == (1, 4, 3)


def test_signed_data_is_not_drawn_black():
    image = np.array([[-1000, -600, 0]], np.int16)
    assert mean_colors(image, np.array([[1, 2, 3]]))[0, :, 0].tolist() == [0, 102, 255]


def test_label_colours_are_distinct_stable_and_black_only_at_zero():
    colors = label_colors(np.arange(200)[None])[0]
    assert len(np.unique(colors, axis=0)) == 200
    assert not colors[0].any() and colors[1:].max(axis=1).min() > 100
    assert_array_equal(label_colors(np.array([[2**40, 7]]))[0, 1], colors[7])


@pytest.mark.parametrize(
    ("shape", "shown"), [((1200, 1800), (600, 900)), ((1, 5000), (1, 900)), ((4, 8), (128, 256))]
)
def test_preview_has_a_comfortable_size(shape, shown):
    assert preview(halves(*shape)).shape == (*shown, 3)
    picture = preview(halves(*shape), np.zeros(shape, np.uint8))
    assert picture.shape == (*shown, 3)
    assert (picture[:, shown[1] // 2 - 1] == YELLOW).all()


def test_preview_of_a_volume_is_its_middle_slice():
    labels = np.stack([halves() * 0, halves(), halves() * 0])
    assert_array_equal(preview(labels), preview(halves()))
    assert_array_equal(preview(labels, labels / 2), preview(halves(), halves() / 2))


def test_png_is_valid_and_keeps_the_channel_order():
    picture = label_colors(halves())
    Image.open(io.BytesIO(encode_png(picture))).verify()
    assert_array_equal(Image.open(io.BytesIO(encode_png(picture))), picture)


def test_a_background_brighter_than_its_objects_stays_bright():
    labels = np.zeros((20, 20), np.int32)
    labels[8:12, 8:12] = 1
    picture = overlay(np.where(labels, 1000, 4000).astype(np.uint16), labels)
    assert picture[0, 0, 0] > 240


def dim_field(signal=60, offset=400):
    """Nine squares in 16 bits, with the noise of a camera."""
    labels = np.zeros((200, 200), np.int32)
    for number in range(9):
        y, x = 20 + 60 * (number // 3), 130 + 22 * (number % 3)
        labels[y : y + 14, x : x + 14] = number + 1
    noise = np.random.default_rng(0).normal(0, 3, labels.shape)
    return (offset + signal * (labels > 0) + noise).astype(np.uint16), labels


def assert_readable(picture, labels):
    assert np.median(picture[labels > 0]) > 180 and np.median(picture[labels == 0]) < 70


@pytest.mark.parametrize("offset", [20, 400, 30_000])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
@pytest.mark.parametrize("fault", ["none", "hot pixels", "debris", "fill", "margin"])
def test_dim_images_are_readable(offset, dtype, fault):
    image, labels = dim_field(offset=offset)
    image = image.astype(dtype)
    if fault == "hot pixels":
        image[np.random.default_rng(1).random(image.shape) < 0.01] = 65535
    elif fault == "debris":
        image[:40, :40], labels[:40, :40] = 65535, 10
        image[:20, :40] -= 99
    elif fault == "fill":
        image[:, :120] = 0 if dtype == np.uint16 else -9999
    elif fault == "margin":
        image[:, :5] = max(offset - 200, 0)
    assert_readable(to_rgb(image, labels)[:, 120:], labels[:, 120:])


def test_each_channel_is_readable_and_an_empty_one_stays_dark():
    (dim, labels), (bright, _), (empty, _) = map(dim_field, (60, 40_000, 0))
    picture = to_rgb(np.stack([dim, bright, empty], axis=-1), labels)
    assert_readable(picture[..., 0], labels)
    assert_readable(picture[..., 1], labels)
    assert np.median(picture[..., 2]) < 70


def test_noise_below_one_count_stays_dark():
    image = (np.random.default_rng(0).random((50, 50)) < 0.2).astype(np.uint16) + 100
    assert to_rgb(image, np.ones(image.shape, int)).max() < 20


def test_a_dim_8_bit_picture_is_brightened_but_keeps_its_mean_colours():
    image, labels = dim_field(signal=40, offset=15)
    image = image.astype(np.uint8)
    assert_readable(overlay(image, labels)[..., 0], labels)
    assert np.median(mean_colors(image, labels)[labels > 0]) in (54, 55)
