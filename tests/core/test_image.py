"""Named axes, time, channels and coordinates, through `segment` and `learn`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scenes import shadow_scene

import typicalcut as tc
from typicalcut.core.arrays import from_array
from typicalcut.core.lazy import LazyArray
from typicalcut.models.paper import PaperModel
from typicalcut.training import learn

SCENE, TRUTH, _ = shadow_scene(0)
FRAMES = np.stack([shadow_scene(seed)[0] for seed in range(3)])
BLOCKS = np.random.default_rng(0).integers(0, 256, (2, 3, 4), np.uint8)
VOLUME = BLOCKS.repeat(4, 0).repeat(4, 1).repeat(4, 2)


@pytest.mark.parametrize(
    ("shape", "spacing", "axes", "labels"),
    [
        ((30, 40, 1), None, "YX", (30, 40)),
        ((1, 30, 40), None, "YX", (1, 30, 40)),
        ((1, 30, 40), (9, 1, 1), "YX", (1, 30, 40)),
        ((1, 1, 30, 40), None, "YX", (1, 1, 30, 40)),
        ((30, 1, 40), None, "YX", (30, 1, 40)),
        ((1, 30, 40, 3), None, "YXC", (1, 30, 40)),
        ((1, 40, 3), None, "YXC", (1, 40)),
        ((30, 40, 7), None, "YXC", (30, 40)),
        ((30, 40, 7), (1, 1, 2), "ZYX", (30, 40, 7)),
        ((12, 14, 7), None, "ZYX", (12, 14, 7)),
        ((5, 30, 40), None, "ZYX", (5, 30, 40)),
        ((5, 30, 40, 1), None, "ZYX", (5, 30, 40)),
        ((3, 30, 40), (2, 1, 1), "ZYX", (3, 30, 40)),
        ((3, 30, 40), (1, 1), "YXC", (30, 40)),
        ((3, 9, 10, 6), None, "ZYXC", (3, 9, 10)),
    ],
)
def test_bare_arrays(shape, spacing, axes, labels):
    result = tc.segment(np.zeros(shape, np.uint8), spacing=spacing, model="paper")
    assert (result.image.axes, result.labels.shape, result.boundaries.shape) == (
        axes,
        labels,
        labels,
    )


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((2, 30, 40), {}, 'axes="CYX", axes="ZYX" or axes="TYX"'),
        ((1, 4, 30, 40), {}, 'axes="-CYX"'),
        ((6, 2, 30, 40), {}, 'axes="ZCYX"'),
        ((5, 30, 40), {"axes": "YX"}, "a letter for each axis"),
        ((5, 30, 40), {"axes": "YYX"}, "each once"),
        ((5, 30, 40), {"axes": "QYX"}, "each once"),
        ((5, 30, 40), {"axes": "CYX", "channel_axis": 0}, "either"),
        ((5, 30, 40), {"axes": "TYX", "spacing": (1, 1, 1)}, "2 numbers"),
        ((30, 40, 3), {"channels": [3]}, "no channel 3: the image has 3 channels"),
        ((30, 40, 3), {"channels": ["DAPI"]}, "without names"),
        ((30, 40, 3), {"channels": []}, "empty"),
        ((30, 40), {"min_size": 10**30}, "min_size is too large"),
    ],
)
def test_doubtful_or_wrong_axes_say_what_to_pass(shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.segment(np.zeros(shape), **options)


@pytest.mark.parametrize("model", ["photo", "paper"])
def test_the_largest_min_size_leaves_one_segment(model):
    assert tc.segment(SCENE, model=model, min_size=2**48).n_segments == 1


def test_any_order_of_axes_gives_labels_that_line_up():
    mask = np.indices(VOLUME.shape)[2] > 1
    usual = tc.segment(VOLUME, spacing=(3, 2, 1), mask=mask)
    turned = tc.segment(
        VOLUME.transpose(2, 0, 1), axes="XZY", spacing=(1, 3, 2), mask=mask.transpose(2, 0, 1)
    )
    assert usual.n_segments > 5 and turned.image.spacing == (3, 2, 1)
    assert_array_equal(turned.labels, usual.labels.transpose(2, 0, 1), strict=True)
    assert_array_equal(turned.boundaries, usual.boundaries.transpose(2, 0, 1))
    seeds = np.zeros(VOLUME.shape, int)
    seeds[0, 0, 3], seeds[7, 9, 15] = 1, 2
    assert_array_equal(
        turned.cut(seeds=seeds.transpose(2, 0, 1)).labels,
        usual.cut(seeds=seeds).labels.transpose(2, 0, 1),
    )


def test_frames_are_segmented_alone_and_share_no_label():
    result = tc.segment(np.moveaxis(FRAMES, -1, 1), axes="TCYX", model="photo")
    alone = [tc.segment(frame, model="photo") for frame in FRAMES]
    start = 0
    for labels, expected in zip(result.labels, alone, strict=True):
        assert_array_equal(labels, expected.labels + start, strict=True)
        start += expected.n_segments
    assert result.n_segments == start and result.correlations is None
    assert_array_equal(result.confidence, np.concatenate([one.confidence for one in alone]))
    assert_array_equal(result.boundaries, [one.boundaries for one in alone])
    assert [len(np.unique(labels)) for labels in result.cut(n_segments=3).labels] == [3, 3, 3]
    assert result._repr_png_().startswith(b"\x89PNG")


def test_one_mask_serves_every_frame():
    labels = tc.segment(FRAMES, axes="TYXC", mask=TRUTH > 1).labels
    assert_array_equal(labels > 0, [TRUTH > 1] * 3)


def test_strokes_change_only_their_frames():
    seeds = np.zeros(FRAMES.shape[:-1], int)
    seeds[1, 0, 0], seeds[1, -1, -1] = 1, 2
    plain = tc.segment(FRAMES, axes="TYXC")
    for result in (plain.cut(seeds=seeds), tc.segment(FRAMES, axes="TYXC", seeds=seeds)):
        assert_array_equal(result.labels[0], plain.labels[0])
        assert len(np.unique(result.labels[1])) == 2


def test_channels_are_chosen_and_the_result_keeps_them_all():
    result = tc.segment(SCENE, channels=[1])
    assert_array_equal(result.labels, tc.segment(SCENE[..., 1]).labels)
    assert_array_equal(result.image.pixels, SCENE)


def test_an_xarray_gives_axes_spacing_and_names():
    xarray = pytest.importorskip("xarray", reason="needs xarray")
    height, width, _ = SCENE.shape
    array = xarray.DataArray(
        SCENE.transpose(2, 1, 0)[None],
        dims=("scene", "channel", "x", "y"),
        coords={
            "channel": ["DAPI", "GFP", "RFP"],
            "y": ("y", 4 + np.arange(height), {"units": "µm"}),
            "x": ("x", 500 * np.arange(width), {"units": "nm"}),
        },
    )
    result = tc.segment(array, channels=["GFP"])
    image = result.image
    assert (image.axes, image.spacing, image.unit, image.origin) == ("YXC", (1, 0.5), "um", (4, 0))
    assert_array_equal(result.labels[0].T, tc.segment(SCENE[..., 1], spacing=(2, 1)).labels)
    assert tc.segment(xarray.DataArray(SCENE)).image.axes == "YXC"
    with pytest.raises(ValueError, match=r"dims .* unclear"):
        tc.segment(xarray.DataArray(SCENE, dims=("y", "x", "well")))


def test_an_image_is_renamed_only_in_its_own_order():
    image = from_array(VOLUME, spacing=(3, 2, 1))
    renamed = tc.segment(image, axes="TYX").image
    assert (renamed.axes, renamed.spacing) == ("TYX", (2, 1))
    with pytest.raises(ValueError, match="it is read as ZYX"):
        tc.segment(image, axes="YXC")
    with pytest.raises(ValueError, match="in that order, not CYX"):
        tc.segment(tc.Image(pixels=VOLUME, axes="CYX"))


def test_learning_takes_each_frame_and_files(monkeypatch, tmp_path):
    seen = []
    monkeypatch.setattr(learn, "learn_from", lambda *given: seen.append(given[0]) or PaperModel())
    np.save(tmp_path / "a.npy", FRAMES)
    tc.write_labels(tmp_path / "a.tif", np.stack([TRUTH, TRUTH.T, TRUTH]))
    tc.learn(tmp_path / "a.npy", tmp_path / "a.tif", axes="TYXC", channels=[2])
    assert_array_equal([example.picture.pixels for example in seen[0]], FRAMES[..., 2:])
    assert_array_equal(seen[0][1].labellings[0], seen[0][0].labellings[0].T)


def test_grey_images_join_colour_ones():
    grey = (TRUTH * 37 % 256).astype(np.uint8)
    as_colour = np.dstack([grey] * 3)
    model = tc.learn([grey, SCENE], [TRUTH[..., None], TRUTH], basis="color")
    assert model == tc.learn([as_colour, SCENE], [TRUTH, TRUTH], basis="color")
    assert_array_equal(
        tc.segment(grey, model=model).labels, tc.segment(as_colour, model=model).labels
    )


@pytest.mark.parametrize("gain", [1, 0.1, 11])
def test_naming_the_chosen_model_does_not_change_a_grey_result(gain):
    grey = (SCENE[..., 0] * float(gain)).astype(np.uint16)
    result = tc.segment(grey)
    assert_array_equal(tc.segment(grey, model=result.model).labels, result.labels)


@pytest.mark.parametrize("index", [np.s_[1], np.s_[..., -1], np.s_[7:1:-2, 3, ::5], np.s_[4:2], ()])
def test_a_lazy_array_is_sliced_as_numpy_is(index):
    lazy = LazyArray(VOLUME.__getitem__, VOLUME.shape, VOLUME.dtype, (1, 1, 1))
    assert_array_equal(lazy[index], VOLUME[index], strict=True)
