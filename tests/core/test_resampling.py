import numpy as np
import pytest
from scipy.ndimage import map_coordinates, zoom

from typicalcut.core.resampling import (
    footprint,
    resize_area,
    resize_cubic,
    resize_linear,
    resize_nearest,
    shrink_window,
)
from typicalcut.nn.features import STRIDE, FeatureMap


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("channels", [1, 3, 20])
@pytest.mark.parametrize("shape", [(5, 7), (6, 5), (1, 10), (24, 13)])
def test_area_averaging_is_the_mean_over_a_common_finer_grid(shape, channels):
    pixels, (height, width) = noise(12, 10, channels), shape
    finer = pixels.repeat(height, 0).repeat(width, 1).reshape(height, 12, width, 10, channels)
    expected = finer.mean(axis=(1, 3))
    np.testing.assert_allclose(resize_area(pixels, shape), expected, atol=0.501)
    np.testing.assert_allclose(resize_area(pixels / 1, shape), expected, atol=0.001)


def test_halving_rounds_ties_up():
    assert resize_area(np.uint8([[[0], [1]], [[1], [0]]]), (1, 1)).item() == 1


@pytest.mark.parametrize("coarse", [(50, 75), (47, 81)], ids=["by a whole factor", "by another"])
def test_a_window_shrinks_to_the_pixels_that_the_whole_does(coarse):
    box, fine, pixels = (slice(9, 30), slice(20, 75)), (100, 150), noise(100, 150, 3)
    window = shrink_window(pixels[footprint(box, coarse, fine)], box, coarse, fine)
    np.testing.assert_array_equal(window, resize_area(pixels, coarse)[box])


def test_threads_change_nothing_and_the_input_stays_writeable():
    pixels = noise(700, 500, 3)
    np.testing.assert_array_equal(*(resize_area(pixels, (333, 240), n) for n in (1, 3)))
    assert pixels.flags.writeable


def test_linear_and_nearest_agree_with_scipy():
    pixels = noise(7, 9, 2).astype(np.float32)
    linear, nearest = (zoom(pixels, (3, 3, 1), None, n, "nearest", grid_mode=True) for n in (1, 0))
    np.testing.assert_allclose(resize_linear(pixels, (21, 27)), linear, atol=0.001)
    np.testing.assert_array_equal(resize_nearest(pixels, (21, 27)), nearest)


def test_cubic_interpolates_and_clips_its_overshoot():
    step = np.uint8([0, 0, 0, 255, 255, 255]).reshape(1, 6, 1)
    exact, clipped = (resize_cubic(x, (1, 18)).ravel() for x in (step / 1, step))
    np.testing.assert_allclose(exact[1::3], step.ravel(), atol=0.001)
    assert exact.min() < -10
    np.testing.assert_array_equal(clipped, exact.clip(0, 255).round())


def test_features_are_sampled_bilinearly_and_mirrored_at_the_edge():
    values, turn = noise(6, 8, 1).astype(np.float32), np.array([[0.8, 0.6], [-0.6, 0.8]])
    features = FeatureMap.over((42, 56), values, []).moved(turn, np.array([-20, 5]))
    centres = np.indices((10, 15)).reshape(2, -1) * STRIDE + (STRIDE - 1) / 2
    places = (turn @ centres + [[-20], [5]] + 0.5) / 7 - 0.5
    places = np.floor(places * 32 + 0.5) / 32  # Places are rounded to a 32nd of a cell.
    expected = map_coordinates(values[..., 0], places, order=1, mode="reflect")
    np.testing.assert_allclose(features.sampled(values, (40, 60)).ravel(), expected, atol=0.001)
