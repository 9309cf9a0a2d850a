from pathlib import Path

import numpy as np
import pytest
from scenes import field, shadow_scene
from scipy import ndimage

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.nn.perceptron import fit_perceptron, log_odds
from typicalcut.training.background import separated, with_single_objects, zero_surrounds_objects
from typicalcut.training.examples import as_examples


def zero_surrounds(image, labels):
    examples = as_examples(image, labels, None, "auto")
    return zero_surrounds_objects(examples, separated(examples))


def fields(count, **options):
    return [list(part) for part in zip(*(field(n, **options) for n in range(count)), strict=True)]


def f1(result, truth):
    return tc.metrics.compare(result.labels, truth, background=0).instance_f1


@pytest.fixture(scope="module")
def model():
    return tc.learn(*fields(4), background=0, steps=40)


def test_touching_objects_are_told_apart(model):
    images, truths = fields(12)
    pairs = list(zip(images, truths, strict=True))[4:]
    assert np.mean([f1(tc.segment(image, model=model), truth) for image, truth in pairs]) > 0.95
    assert model.held_out["instance_f1"] > 0.8


@pytest.mark.parametrize(
    "expose", [lambda x: x // 5, lambda x: x.astype(np.uint16) * 13 + 900, lambda x: x / 1e5]
)
def test_exposure_and_depth_do_not_matter(model, expose):
    image, truth = field(20)
    assert f1(tc.segment(expose(image), model=model), truth) == 1


@pytest.mark.parametrize(
    "empty",
    [
        lambda rng: rng.normal(20, 5, (200, 200)).clip(0).astype(np.uint8),
        lambda rng: rng.poisson(2, (200, 200)).astype(np.uint8),
        lambda rng: rng.normal(900, 40, (200, 200)).astype(np.uint16),
        lambda rng: rng.random((200, 200)),
        lambda rng: ndimage.gaussian_filter(rng.normal(900, 40, (200, 200)), 3),
        lambda rng: np.full((200, 200), 200, np.uint8),
    ],
)
def test_an_empty_field_has_no_objects(model, empty):
    result = tc.segment(empty(np.random.default_rng(0)), model=model)
    assert (result.n_segments, len(result.confidence), result.boundaries.max()) == (0, 0, 0)


def test_a_glow_and_a_few_very_bright_objects_do_no_harm(model):
    image, truth = field(20, shape=(160, 160), count=24)
    glow = 170 * np.exp(-((np.hypot(*np.indices(image.shape) - 50) / 60) ** 2))
    for spoiled in (image + glow, image * np.where(np.isin(truth, [1, 2]), 20, 1)):
        assert f1(tc.segment(spoiled, model=model), truth) > 0.95


@pytest.mark.parametrize("zoom", [(0.5, 0.5), (4, 4), (0.5, 1)])
def test_another_magnification_or_spacing(model, zoom):
    image, truth = (
        ndimage.zoom(x, zoom, order=1 - k, grid_mode=True, mode="nearest")
        for k, x in enumerate(field(20))
    )
    assert f1(tc.segment(image, model=model, spacing=np.divide(1, zoom)), truth) > 0.9


def test_empty_images_do_not_spoil_the_estimate():
    images, truths = fields(4)
    for at in (1, 3):
        images[at], truths[at] = field(at, count=1)[0].clip(max=20), 0 * truths[at]
    assert tc.learn(images, truths, background=0, steps=4).held_out["instance_f1"] > 0.8


def two_kinds(seed):
    """Bright balls and dark ones, of which only the bright are wanted."""
    image, truth = field(seed, shape=(160, 160), count=26)
    dark = truth % 2 == 1
    return np.where(dark, 140 - 0.7 * image, 110 + 0.7 * image), truth * ~dark, truth * dark


def test_strokes_in_one_colour_teach_what_to_leave_out():
    image, wanted, unwanted = two_kinds(0)
    cores = ndimage.minimum_filter(wanted + unwanted, 9) == ndimage.maximum_filter(
        wanted + unwanted, 9
    )
    model = tc.learn(
        image,
        cores * (2 * (wanted > 0) + (unwanted > 0)),
        labelled="strokes",
        background=1,
        steps=200,
    )
    image, wanted, _ = two_kinds(1)
    assert (
        f1(tc.segment(image, model=model), wanted)
        > 0.9
        > f1(tc.segment(image, model="objects"), wanted)
    )


def test_a_few_outlines_are_not_taken_for_all_of_them():
    image, truth = field(0, shape=(160, 160), count=26)
    some = truth * (truth <= 4)
    with pytest.raises(ValueError, match=r'incomplete.*labelled="some"'):
        tc.learn(image, some, background=0)
    assert tc.learn(image, some, background=0, labelled="all", steps=1).held_out
    model = tc.learn(image, some, labelled="some", background=0, steps=20)
    assert f1(tc.segment(field(1)[0], model=model), field(1)[1]) > 0.9


def test_many_channels():
    def with_noise(image):
        return np.dstack([*np.random.default_rng(0).normal(9, 3, (6, *image.shape)), image])

    images, truths = fields(3)
    model = tc.learn(list(map(with_noise, images[1:])), truths[1:], background=0, steps=20)
    assert f1(tc.segment(with_noise(images[0]), model=model), truths[0]) > 0.9


def test_ctrl_c_keeps_what_was_learned(tmp_path, monkeypatch):
    def learn(*data, real=tc.learn, **options):
        def progress(line):
            if "step 2 " in line:
                raise KeyboardInterrupt

        return real(*data, **options | {"progress": progress})

    monkeypatch.setattr(tc, "learn", learn)
    monkeypatch.chdir(tmp_path)
    for name, array in zip("ab", field(0), strict=True):
        np.save(name, array)
    for _ in range(2):
        assert main(["learn", "a.npy", "b.npy", "-o", "m.json", "--background", "0"]) == 130
    assert f1(tc.segment("a.npy", model="m.unfinished.json"), field(0)[1]) > 0.9


def test_a_lone_object_in_a_large_field_is_found(model):
    image, truth = field(3, shape=(700, 700), count=1)
    assert f1(tc.segment(image, model=model), truth) == 1


def test_a_wrong_merge_has_low_confidence(model):
    result = tc.segment(field(21, count=14)[0], model=model)
    merged = result.cut(level=1)
    sizes = [
        len(np.unique(result.labels[merged.labels == k + 1])) for k in range(merged.n_segments)
    ]
    several = np.array(sizes) > 1
    # The larger of two merged objects may still be matched, so not every merge is unsure.
    assert merged.confidence[several].mean() < merged.confidence[~several].min()


def test_a_saved_model_gives_the_same_result(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, image = tc.load_model(tmp_path / "model.json"), field(22)[0]
    ours, theirs = (tc.segment(image, model=which) for which in (model, loaded))
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_array_equal(ours.confidence, theirs.confidence)
    assert loaded.held_out == model.held_out


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((40, 40, 3), {}, "2D with 1 channel, but this image is 2D with 3 channels"),
        ((9, 40, 40), {}, "but this image is 3D"),
    ],
)
def test_the_wrong_kind_of_image_is_refused(model, shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.segment(np.zeros(shape), model=model, **options)


def test_threads_do_not_change_what_is_learned():
    one, three = (tc.learn(*fields(2), background=0, steps=9, workers=n) for n in (1, 3))
    assert one._fields() == three._fields()


def test_partial_labels_another_background_and_dark_objects_in_one_of_two_channels():
    def two_channels(image):
        return np.dstack([np.random.default_rng(0).integers(9, size=image.shape), 255 - image])

    images, truths = fields(4)
    labels = [np.where(np.arange(96) < 60, truth + 1, 0) for truth in truths]
    model = tc.learn([two_channels(x) for x in images], labels, background=1, ignore=0, steps=30)
    image, truth = field(20)
    assert f1(tc.segment(two_channels(image), model=model), truth) > 0.85


def walled_cells(seed):
    rng = np.random.default_rng(seed)
    grid = np.moveaxis(np.indices((10, 64, 64)), 0, -1) * (0.5, 1, 1)
    truth = np.linalg.norm(grid[..., None, :] - rng.uniform(0, (5, 64, 64), (10, 3)), axis=-1)
    truth = truth.argmin(axis=-1) + 1
    walls = ndimage.morphological_gradient(truth, (1, 3, 3)) > 0
    blurred = ndimage.gaussian_filter(walls * 1.0, (0, 1, 1))
    return blurred + rng.normal(0, 0.03, truth.shape), truth, walls


@pytest.mark.parametrize("sign", [1, -1], ids=["boundaries", "insides"])
def test_cells_in_thick_slices_from_a_map_need_no_network(sign, tmp_path):
    image, truth, walls = walled_cells(0)
    labels = np.where(walls, 0, truth)
    tc.learn(sign * image, labels, ignore=0, spacing=(3, 1, 1), steps=2).save(tmp_path / "m.json")
    model, (image, truth, _) = tc.load_model(tmp_path / "m.json"), walled_cells(1)
    assert model._fields()["predict"]["method"] == "boundary map"
    assert set(model.held_out) == {"covering", "vi", "instance_f1"}
    assert tc.metrics.compare(tc.segment(sign * image, model=model), truth).covering > 0.9
    thinned = tc.segment(sign * image[::2], model=model, spacing=(6, 1, 1))
    assert tc.metrics.compare(thinned, truth[::2]).covering > 0.85


def test_a_correction_is_added_to_the_perceptron_that_it_starts_from():
    rows = np.random.default_rng(0).normal(size=(4000, 3)).astype(np.float32)
    start = fit_perceptron(rows, 1 / (1 + np.exp(-rows[:, 0])), (16, 16), 200)
    wanted = rows[:, 0] + rows[:, 1]
    summed = fit_perceptron(rows, 1 / (1 + np.exp(-wanted)), (32, 16), 200, start)
    assert np.abs(log_odds(summed, rows) - wanted).mean() < 0.1
    np.testing.assert_array_equal(summed[0].weights[..., :16], start[0].weights)


def test_a_label_0_around_the_objects_is_the_background():
    with pytest.warns(UserWarning, match="learned as the background"):
        guessed = tc.learn(*fields(1), steps=2)
    assert guessed._fields() == tc.learn(*fields(1), background=0, steps=2)._fields()
    assert tc.segment(
        field(5)[0], model=tc.learn(*fields(1), background=None, steps=2)
    ).labels.all()


@pytest.mark.parametrize("seed", range(20))
def test_a_label_0_among_others_is_no_background(seed):
    image, cells, _ = shadow_scene(seed)
    assert not zero_surrounds(image, cells - 1)


def test_black_objects_on_white_are_no_background():
    rows, columns = np.indices((60, 60)) % 12
    mask = (rows < 8) & (columns < 8)
    mask[3, [3, 15, 27]] = False  # holes, which 0 does surround once the mask is inverted
    assert zero_surrounds(mask, mask)
    assert not zero_surrounds(mask, ~mask)


def test_a_wide_background_does_not_hide_merged_objects(monkeypatch):
    monkeypatch.setattr("typicalcut.training.learn.OBJECT_STEPS", {2: 2})
    truth = np.pad(field(0, shape=(64, 64), count=8)[1], 100)
    with pytest.warns(UserWarning, match="learned as the background"):
        assert "instance_f1" in tc.learn((truth > 0) * 200, truth).held_out


def test_a_black_and_white_mask_teaches_what_numbered_objects_do():
    image, truth = field(0)
    apart = ndimage.label(truth)[0]
    models = [tc.learn(image, x, background=0, steps=2) for x in (apart, (apart > 0) * 255)]
    assert apart.max() > 3 and models[0]._fields() == models[1]._fields()


def test_an_object_in_two_parts_stays_one():
    image, truth = field(0)
    truth[:, 48] = 0
    examples = as_examples(image, truth, None, "auto")
    assert with_single_objects(examples, separated(examples)) is examples


def test_a_model_for_photos_takes_any_size_and_grey():
    images, truths = fields(2)
    model = tc.learn([np.dstack([x] * 3) for x in images], truths, photos=True, steps=60)
    image, truth = field(20)
    result = tc.segment(np.kron(image, np.ones((7, 7), np.uint8)), model=model)
    assert result.labels.shape == (672, 672)
    assert tc.metrics.compare(tc.segment(image, model=model).labels, truth).covering > 0.7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"background": 0, "ignore": 0}, "both the background and ignored"),
        ({"background": 0, "basis": "color"}, "single-level"),
        ({"background": 0, "photos": True}, "no background"),
        ({"background": 0, "steps": 0}, "steps"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.learn(*fields(1), **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no two labels touch"),
        ({"photos": True, "steps": 1}, "no two labels touch"),
        ({"background": 7}, "no objects"),
        ({"ignore": 7}, "every pixel is ignored"),
        ({"ignore": 7, "photos": True, "steps": 1}, "every pixel is ignored"),
    ],
)
def test_labels_with_no_boundary_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.learn(np.zeros((40, 40)), np.full((40, 40), 7), **options)


def test_a_background_that_no_pixel_has_is_refused():
    with pytest.raises(ValueError, match="no pixel has the label given as background"):
        tc.learn(*fields(1), background=255, steps=1)


def test_photos_are_learned_with_square_pixels():
    image, truth = field(0)
    wide = [array.repeat(2, axis=1) for array in (image, truth)]
    model = tc.learn(*wide, photos=True, spacing=(2, 1), steps=2)
    assert model._fields() == tc.learn(image, truth, photos=True, steps=2)._fields()


def test_a_count_of_segments_in_an_empty_field_names_the_cause(model):
    with pytest.raises(ValueError, match="every pixel is masked or background"):
        tc.segment(np.zeros((40, 40)), model=model, n_segments=3)


def test_a_mask_is_split_as_it_is_for_scoring_even_if_one_object_outweighs_the_rest():
    mask = np.zeros((40, 40), np.uint8)
    mask[2:30, 2:30] = mask[33:37, 3:7] = mask[33:37, 13:17] = 255
    examples = as_examples(mask, mask, None, "auto")
    (example,) = with_single_objects(examples, separated(examples))
    assert example.labellings[0].max() == 3
    assert tc.metrics.compare(example.labellings[0], mask, background=0).vi == 0


def test_most_of_the_objects_that_were_dabbed_are_found():
    data = Path(tc.__file__).parent / "data"
    image, strokes = tc.read_image(data / "tissue.jpg"), tc.read_labels(data / "tissue-strokes.png")
    model = tc.learn(image, strokes, labelled="strokes", background=1, steps=200)
    found = tc.segment(image, model=model).labels > 0
    assert found[strokes == 2].mean() > 0.65 and found[strokes == 1].mean() < 0.03
