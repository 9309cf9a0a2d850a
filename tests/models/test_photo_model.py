import json
import pickle
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import flood_labels, in_scan_order, is_nested, p_of
from scipy import ndimage

import typicalcut as tc
from typicalcut.core.adjacency import distinct_pairs
from typicalcut.core.hierarchy import rising_order
from typicalcut.core.resampling import resize_cubic, resize_linear

DATA = files("typicalcut") / "data"
PHOTO = tc.read_image(DATA / "coffee.jpg")
SMALL = np.ascontiguousarray(PHOTO[::4, ::4])


def drawing(height, width):
    rows, columns = np.mgrid[:height, :width] / height
    truth = 1 + (columns > 0.9) + 2 * ((rows - 0.5) ** 2 + (columns - 0.45) ** 2 < 0.3**2)
    return truth, np.array([(0, 0, 0), (200, 30, 30), (20, 60, 220), (230, 230, 40)], np.uint8)[
        truth
    ]


def is_connected(labels):
    return all(ndimage.label(labels == label)[1] == 1 for label in range(1, labels.max() + 1))


@pytest.mark.parametrize("scale", [0.5, 1.7], ids=["as it is", "shrunk and redrawn"])
def test_one_run_gives_nested_connected_cuts(scale):
    result = tc.segment(resize_linear(PHOTO, [round(scale * side) for side in PHOTO.shape[:2]]))
    cuts = [result.cut(level=level).labels for level in (0.1, 0.3, 0.5, 0.8, 1)]
    np.testing.assert_array_equal(cuts[2], result.labels)
    assert all(map(is_nested, cuts, cuts[1:]))
    assert all(map(in_scan_order, cuts))
    assert all(map(is_connected, cuts[1:]))
    assert cuts[-1].max() == 1
    assert [result.cut(n_segments=n).n_segments for n in (1, 7, 500)] == [1, 7, 500]


def test_segments_are_the_components_of_the_correlations():
    result = tc.segment(SMALL)
    expected = flood_labels(result.correlations, p_of(result) >= 0.5)
    np.testing.assert_array_equal(result.labels, expected)


def test_boundaries_above_a_level_are_that_cuts_outlines():
    result = tc.segment(SMALL)
    labels = np.pad(result.cut(level=0.3).labels, (0, 1), mode="edge")
    outlines = (labels[:-1, :-1] != labels[1:, :-1]) | (labels[:-1, :-1] != labels[:-1, 1:])
    np.testing.assert_array_equal(result.boundaries > 0.3, outlines)


@pytest.mark.parametrize("shape", [(30, 40), (200, 300), (1500, 2000)])
def test_flat_graphics_come_out_to_the_pixel(shape):
    truth, image = drawing(*shape)
    result = tc.segment(image, model="photo")
    assert result.n_segments == 3
    assert tc.metrics.compare(result.labels, truth).covering > 0.9995


def test_a_large_photo_is_segmented_like_its_small_copy():
    large = resize_cubic(PHOTO, (1600, 2400))
    labels = tc.segment(large).labels[2::4, 2::4]
    assert tc.metrics.compare(labels, tc.segment(PHOTO).labels).covering > 0.8


def test_a_mask_holds_on_a_large_photo():
    large = resize_linear(PHOTO, (800, 1200))
    mask = np.ones((800, 1200), bool)
    mask[:, 600:603] = mask[99:102, 99:102] = False
    mask[100, 100] = True
    labels = tc.segment(large, mask=mask).labels
    np.testing.assert_array_equal(labels > 0, mask)
    assert is_connected(labels)


def test_noise_alone_is_one_segment():
    assert (
        tc.segment(
            np.random.default_rng(0).normal(0.5, 0.1, (300, 400, 3)), model="photo"
        ).n_segments
        == 1
    )


@pytest.mark.parametrize("channels", [2, 4, 9])
def test_a_shape_in_the_last_channel_alone_is_found(channels):
    truth = drawing(120, 160)[0] == 3
    image = np.random.default_rng(0).normal(100, 3, (120, 160, channels))
    image[..., -1] += 90 * truth
    assert (
        tc.metrics.compare(tc.segment(image, channel_axis=-1, model="photo").labels, truth).covering
        > 0.98
    )


def test_a_volume_has_a_default():
    truth = np.ones((24, 30, 30), int)
    truth[6:18, 8:22, 8:22] = 2
    image = 80 * truth + np.random.default_rng(0).normal(0, 4, truth.shape)
    assert tc.metrics.compare(tc.segment(image), truth - 1, background=0).instance_f1 == 1
    assert tc.metrics.compare(tc.segment(image, model="paper"), truth).covering > 0.99


def test_more_segments_than_the_picture_has_regions():
    assert tc.segment(np.zeros((40, 40)), n_segments=900).n_segments == 900


def test_a_result_can_cross_processes():
    result = tc.segment(SMALL)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).confidence, result.confidence)


def test_the_model_survives_saving(tmp_path):
    tc.load_model("photo").save(tmp_path / "copy.json")
    copy = tc.segment(SMALL, model=tmp_path / "copy.json")
    np.testing.assert_array_equal(copy.boundaries, tc.segment(SMALL).boundaries)


@pytest.mark.parametrize(
    "damage",
    [
        lambda fields: fields["predict"]["layers"].pop(),
        lambda fields: fields["weigh_edges"]["features"].pop(),
        lambda fields: fields["predict"]["layers"][3]["scales"].__setitem__(0, 1e20),
        lambda fields: fields["merge"]["calibration"].reverse(),
        lambda fields: fields["input"].update(channels=2),
        lambda fields: fields["predict"]["layers"][0].update(weights="no base64"),
        lambda fields: fields["predict"].update(encoder=[[33], [32]]),
        lambda fields: fields["predict"]["outputs"].pop(0),
        lambda fields: fields["weigh_edges"]["features"].__setitem__(0, "centre.log_radius"),
        lambda fields: fields["oversegment"].update(foreground={"min_size": 10**30, "sureness": 1}),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    fields = json.loads((DATA / "photo.json").read_text())
    damage(fields)
    (tmp_path / "model.json").write_text(json.dumps(fields))
    with pytest.raises(ValueError, match="damaged"):
        tc.load_model(tmp_path / "model.json")


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=30))
def test_distinct_pairs(pairs):
    low, high, numbers = distinct_pairs(7, *np.array(pairs, np.int32).T.copy())
    assert len(low) == len({frozenset(pair) for pair in pairs if pair[0] != pair[1]})
    for (a, b), number in zip(pairs, numbers, strict=True):
        assert (low[number], high[number]) == (min(a, b), max(a, b)) if a != b else number == -1


@given(st.lists(st.floats(0, 1, width=32).map(abs)))
def test_rising_order(values):
    keys = np.array(values, np.float32)
    np.testing.assert_array_equal(rising_order(keys), np.argsort(keys, kind="stable"))


def test_scores_on_the_validation_split(shared_data):
    paths = sorted((shared_data / "bsds500/images/val").glob("*.jpg"))
    truths = [
        tc.read_labellings(shared_data / f"bsds500/groundTruth/val/{p.stem}.mat") for p in paths
    ]
    results = [tc.segment(path, model="photo") for path in paths]
    scores = tc.metrics.evaluate(results, truths, levels=[0.3, 0.4, 0.5, 0.6], boundaries=True)
    best = scores.best_common
    assert (best.covering >= 0.64, best.pri >= 0.825, best.vi <= 1.42) == (True, True, True)
    assert best.boundary_f >= 0.72
    assert best.covering - scores.by_level[2].covering <= 0.01


@pytest.mark.parametrize("side", [8, 24, 30, 48])
@pytest.mark.parametrize("greys", [(0, 200), (255, 0), (90, 170)])
def test_a_small_picture_of_two_halves_is_two_segments(side, greys):
    truth = np.broadcast_to(np.arange(side + 10) > side // 2, (side, side + 10)).astype(int)
    np.testing.assert_array_equal(tc.segment(np.array(greys, np.uint8)[truth]).labels, truth + 1)


def test_a_textured_volume_is_not_one_segment(shared_data):
    image, truth = (
        tc.read_image(shared_data / f"neurons/gala/{x}.tif") for x in ("image", "labels")
    )
    labels = tc.segment(image[..., 100:]).labels
    assert tc.metrics.compare(labels, truth[..., 100:], ignore=0).covering > 0.4
