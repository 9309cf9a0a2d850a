import numpy as np
import pytest

from training.scenes import KINDS, draw_scene


def test_the_seed_decides_the_scene():
    first, again, other = draw_scene(1), draw_scene(1), draw_scene(2)
    assert np.array_equal(first[0], again[0])
    assert np.array_equal(first[1], again[1])
    assert not np.array_equal(first[0], other[0])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_valid_labels(kind):
    for seed in range(3):
        pixels, labels = draw_scene(seed, kind=kind)
        assert (pixels.shape, pixels.dtype) == ((256, 256, 3), np.float32)
        assert (labels.shape, labels.dtype) == ((256, 256), np.int32)
        assert np.isfinite(pixels).all()
        assert labels.min() >= -1
        assert np.array_equal(np.unique(labels[labels > 0]), np.arange(1, labels.max() + 1))
        assert (labels.max() == 0) == (kind == "empty")


@pytest.mark.parametrize("kind", ["tiling", "neuropil", "metal", "farmland"])
def test_scenes_that_fill_the_picture_have_no_background(kind):
    for seed in range(3):
        assert draw_scene(seed, kind=kind)[1].all()
