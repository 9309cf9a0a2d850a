import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from references import enumerated_correlations
from scenes import shadow_scene
from scipy import ndimage
from scipy.special import logsumexp

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.paper import basis, bfgs, likelihood, samples
from typicalcut.training.examples import as_examples

Q = likelihood.Q
learn = partial(tc.learn, basis="color")


def covering(model, image, truth, **options):
    return tc.metrics.compare(tc.segment(image, model=model, **options), truth).covering


def enumerated(graph, workers):
    return graph.with_weights(enumerated_correlations(graph, 1.0, Q)).planes()


@pytest.mark.parametrize(
    ("shape", "expectation"),
    [((2, 3), enumerated), ((2, 3), likelihood._inferred), ((1, 5), likelihood._unconnected)],
)
def test_the_gradient_is_that_of_the_exact_likelihood(shape, expectation):
    rng = np.random.default_rng(0)
    image, people = rng.random((*shape, 3)), list(rng.integers(3, size=(2, *shape)))
    functions = basis.named_basis(["channels"], [], 3)
    (sample,) = samples.make_samples(as_examples(image, people, None, "auto"), functions, (1, 1), 1)
    states = np.array(list(itertools.product(range(Q), repeat=people[0].size)))

    def log_likelihood(alpha):
        graph = sample.graph(alpha)
        first, second, _ = graph.edges()
        weights = alpha @ sample.basis[:, graph.present()].astype(float)
        cuts = [(labels.flat[first] != labels.flat[second]) @ weights for labels in people]
        return -np.mean(cuts) - logsumexp(-((states[:, first] != states[:, second]) @ weights))

    alpha = np.array([1.5, -3.0, 1.0, -2.0])
    steps = np.eye(4) * 1e-5
    slopes = [(log_likelihood(alpha + d) - log_likelihood(alpha - d)) / 2e-5 for d in steps]
    found = likelihood.likelihood_gradient([sample], alpha, expectation, 1)
    np.testing.assert_allclose(found, slopes, atol=1e-3)


def gibbs_labelling(down, right, rng, sweeps=150):
    labels = rng.integers(Q, size=(len(right), down.shape[1]))
    black = np.indices(labels.shape).sum(axis=0) % 2
    for half in range(2 * sweeps):
        states, field = np.eye(Q)[labels], rng.gumbel(size=(*labels.shape, Q))
        field[:-1] += down[..., None] * states[1:]
        field[1:] += down[..., None] * states[:-1]
        field[:, :-1] += right[..., None] * states[:, 1:]
        field[:, 1:] += right[..., None] * states[:, :-1]
        labels = np.where(black == half % 2, field.argmax(axis=-1), labels)
    return labels


def test_a_known_alpha_is_recovered_from_a_sampled_labelling():
    rng = np.random.default_rng(0)
    image, alpha = rng.random((160, 160, 2)), np.array([1.6, -2.5, 0.6])
    weights = [alpha[0] + np.abs(np.diff(image, axis=axis)) @ alpha[1:] for axis in (0, 1)]
    labels = gibbs_labelling(*weights, rng)
    partial = np.where(rng.random(labels.shape) < 0.2, -1, labels)
    for given_labels in (labels, partial):
        model = learn(image, given_labels, basis="channels", ignore=-1)
        assert model.converged
        np.testing.assert_allclose(list(model.alpha.values()), alpha, atol=0.15)


@given(st.integers(0, 1000))
def test_the_ascent_finds_the_top_whatever_its_first_guess_at_the_curvature(seed):
    rng = np.random.default_rng(seed)
    root, top = rng.normal(size=(8, 4)), rng.normal(size=4) * 10
    guess = np.diag(10 ** rng.uniform(-2, 2, 4))
    optimum = bfgs.maximize(lambda x: root.T @ root @ (top - x), np.zeros(4), guess, 1e-9, id)
    assert optimum.converged
    np.testing.assert_allclose(optimum.position, top, atol=1e-3)


def test_an_ascent_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(bfgs, "_MAX_STEPS", 1)
    model = learn(*shadow_scene(0)[:2], basis="channels")
    assert not model.converged
    assert "not converged" in repr(model)


@pytest.mark.parametrize("way", [1, 2], ids=["ignore", "follow"])
@pytest.mark.parametrize(("noise", "new_noise"), [(0, 8), (5, 5), (12, 12), (12, 2)])
def test_one_image_teaches_it_to_ignore_or_follow_shadows(way, noise, new_noise):
    scene = shadow_scene(noise, noise)
    model = learn(scene[0], scene[way])
    assert model.converged
    for seed in range(100, 104):
        new = shadow_scene(seed, new_noise, (72, 90))
        assert covering(model, new[0], new[way]) >= 0.95


@pytest.fixture(scope="module")
def model():
    return learn(*shadow_scene(0)[:2])


def test_exposure_depth_blur_and_masks_do_not_matter(model):
    image, truth, _ = shadow_scene(7)
    blurred = ndimage.gaussian_filter(image, (0.7, 0.7, 0))
    for version in (image / 255_000, image.astype(np.uint16) * 9, blurred):
        assert covering(model, version, truth) >= 0.95
    mask = np.indices(truth.shape)[1] < 40
    result = tc.segment(np.where(mask[..., None], image, np.nan), model=model, mask=mask)
    assert np.array_equal(result.labels > 0, mask)
    assert tc.metrics.compare(result, truth * mask, ignore=0).covering >= 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (30, 30)])
@pytest.mark.parametrize("value", [0, 200])
def test_a_flat_image_is_one_segment(model, shape, value):
    assert tc.segment(np.full((*shape, 3), value, np.uint8), model=model).n_segments == 1


def test_segment_options_apply_to_a_learned_model(model):
    image = shadow_scene(7)[0]
    for count in (1, 3, 12):
        assert tc.segment(image, model=model, n_segments=count).n_segments == count
    assert np.bincount(tc.segment(image, model=model, min_size=900).labels.ravel())[1:].min() >= 900
    assert not tc.segment(image, model=model, mask=np.zeros((64, 64))).labels.any()


def test_several_sizes_people_and_unlabelled_pixels():
    first, second = shadow_scene(1, shape=(50, 70)), shadow_scene(2)
    careless = np.roll(first[1], 1, axis=0)
    half = np.where(np.indices((64, 64))[0] < 32, second[1], 0)
    images, labels = [first[0], second[0], second[0]], [[first[1], careless], half, half * 0]
    copies = [image.copy() for image in images]
    models = [learn(images, labels, ignore=0, workers=workers) for workers in (1, 3)]
    assert models[0] == models[1]
    assert all(map(np.array_equal, images, copies))
    assert covering(models[0], *shadow_scene(3)[:2]) >= 0.95


def test_only_the_partition_matters_and_not_its_numbers(model):
    image, truth, _ = shadow_scene(0)
    assert learn(image, truth * -(2**40)) == model
    assert learn(np.moveaxis(image, -1, 0), [truth, truth * 1.0], channel_axis=0) == model


def test_separate_objects_may_share_a_label():
    truth = np.zeros((60, 60), bool)
    truth[5:20, 5:25] = truth[35:55, 30:50] = True
    image = 60 + 90 * truth + np.random.default_rng(0).normal(0, 6, truth.shape)
    model = learn(image, truth)
    assert model.training_covering > 0.99
    assert tc.segment(image.T, model=model).n_segments == 3


def test_a_large_set_is_learned_from_tiles(monkeypatch):
    monkeypatch.setitem(samples._MAX_PIXELS, 2, 5000)
    monkeypatch.setitem(samples._TILE_SIDE, 2, 32)
    image, truth, _ = shadow_scene(0, shape=(120, 130))
    examples = as_examples(image, truth, None, "auto")
    tiles = samples.make_samples(examples, basis.named_basis([], [], 3), (1, 1), 1)
    assert 4000 < sum(tile.labellings[0].size for tile in tiles) <= 5000
    assert covering(learn(image, truth), *shadow_scene(3)[:2]) >= 0.95


def test_volumes():
    def volume(seed):
        rng = np.random.default_rng(seed)
        voxels = np.moveaxis(np.indices((14, 18, 18)), 0, -1)
        cells = np.argmin([((voxels - at) ** 2).sum(-1) for at in rng.random((3, 3)) * 16], axis=0)
        return np.array([50, 120, 220])[cells] + rng.normal(0, 4, cells.shape), cells

    assert covering(learn(*volume(0), spacing=(2, 1, 1)), *volume(1)) >= 0.95


def hue(image):
    return image / image.sum(axis=-1, keepdims=True)


def hue_steps(image):
    return [np.abs(np.diff(hue(image), axis=axis)).sum(axis=-1) for axis in (0, 1)]


def test_a_function_may_describe_pixels_or_edges_in_any_unit():
    image, truth, _ = shadow_scene(0, noise=2)
    functions = (hue, hue_steps, lambda x: tc.Graph.from_grid(hue_steps(x)), lambda x: hue(x) * 1e4)
    models = [learn(image, truth, basis=[function]) for function in functions]
    assert list(models[0].alpha) == ["constant", "hue"]
    for model, unit in zip(models, (1, 1, 1, 1e4), strict=True):
        alpha = np.array(list(model.alpha.values())) * (1, unit)
        np.testing.assert_allclose(alpha, list(models[0].alpha.values()), rtol=0.02)
        assert covering(model, *shadow_scene(3, noise=2)[:2]) >= 0.95


def test_saturated_colours_do_not_change_with_the_light():
    image, truth, _ = shadow_scene(0, noise=1)
    model = learn(image, truth, basis="saturated")
    assert covering(model, *shadow_scene(3, noise=1)[:2]) >= 0.95


def test_progress(capsys):
    lines = []
    learn(*shadow_scene(0)[:2], progress=lines.append)
    assert any("step" in line for line in lines)
    assert not capsys.readouterr().err
    learn(*shadow_scene(0)[:2], progress=True)
    assert lines[-1] in capsys.readouterr().err


IMAGE, TRUTH, _ = shadow_scene(0, shape=(20, 24))


@pytest.mark.parametrize(
    ("images", "labels", "options", "message"),
    [
        ([], [], {}, "empty"),
        ([IMAGE], TRUTH, {}, "must be a list"),
        ([IMAGE], [TRUTH, TRUTH], {}, "1 entries but labels has 2"),
        ([IMAGE, IMAGE], [TRUTH, TRUTH.T], {}, r"image 1: .*\(24, 20\)"),
        ([IMAGE, IMAGE[..., :2]], [TRUTH, TRUTH], {}, "image 1: it is 2D with 2 channels"),
        (IMAGE, [], {}, "empty"),
        (IMAGE, TRUTH / 7, {}, "whole numbers"),
        (IMAGE, TRUTH * 0, {}, "no boundary"),
        (IMAGE, TRUTH * 0, {"ignore": 0}, "every pixel is ignored"),
        (IMAGE, np.arange(480).reshape(20, 24), {}, "no two neighbours"),
        (IMAGE, TRUTH, {"ignore": "0"}, "must be a label"),
        (IMAGE, TRUTH, {"progress": "yes"}, "progress"),
        (IMAGE, TRUTH, {"basis": "colour"}, "choose from color"),
        (IMAGE, TRUTH, {"basis": [3]}, "basis must be"),
        (IMAGE[..., 0], TRUTH, {"basis": "chromaticity"}, "needs colour"),
        (IMAGE, TRUTH, {"basis": lambda x: x[1:]}, "<lambda> must be an array of shape"),
        (IMAGE, TRUTH, {"basis": lambda x: None}, "real numbers"),
        (IMAGE, TRUTH, {"basis": lambda x: x + np.inf}, "NaN, infinite"),
        (IMAGE, TRUTH, {"basis": lambda x: x * 1e25}, "huge"),
    ],
)
def test_bad_input_is_named(images, labels, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learn(images, labels, **options)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for seed, name in enumerate("ab"):
        image, truth, _ = shadow_scene(seed, shape=(40 + seed, 50))
        Image.fromarray(image).save(f"images/{name}.png")
        tc.write_labels(f"labels/{name}.png", truth)
    return tmp_path


def test_the_command_learns_a_model_that_segment_uses(folders, capsys):
    assert main(["learn", "images", "labels", "-o", "new/m.json", "--basis", "chromaticity"]) == 0
    assert "converged after" in capsys.readouterr().out
    assert "chromaticity 8%" in tc.load_model("new/m.json").alpha
    assert main(["segment", "images/a.png", "-o", "out", "--model", "new/m.json"]) == 0
    found, truth = tc.read_labels("out/a.labels.png"), tc.read_labels("labels/a.png")
    assert tc.metrics.compare(found, truth).covering >= 0.95


@pytest.mark.parametrize(
    ("output", "message"),
    [("labels/a.png", "one of the inputs"), ("labels", "is a folder"), ("m.png", "is JSON")],
)
def test_the_command_keeps_pictures_safe(folders, capsys, output, message):
    before = (folders / "labels/a.png").read_bytes()
    assert main(["learn", "images", "labels", "-o", output]) == 1
    assert message in capsys.readouterr().err
    assert (folders / "labels/a.png").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        (None, None, "b.png: no labels"),
        ("labels/b.png", (9, 9), "labels/b.png is 9×9"),
        ("labels/b.jpg", (41, 50), "b.jpg as labels or a mask: JPEG"),
    ],
)
def test_the_command_names_the_bad_file(folders, capsys, name, shape, message):
    (folders / "labels/b.png").unlink()
    if name:
        Image.fromarray(np.zeros(shape, np.uint8)).save(name)
    assert main(["learn", "images", "labels", "-o", "m.json"]) == 1
    assert message in capsys.readouterr().err
    assert not (folders / "m.json").exists()


@pytest.mark.parametrize("channels", [2, 4])
def test_a_constant_last_channel_is_no_alpha_where_it_is_learned_from(channels):
    truth = np.indices((24, 32))[1] // 16
    varied = np.stack([40 + 150 * truth] * channels, axis=-1).astype(np.uint8)
    constant = varied.copy()
    constant[..., -1] = 255
    for images in ([constant, varied], [varied, constant]):
        model = tc.learn(images, [truth, truth], basis="color")
        assert np.array_equal(tc.segment(constant, model=model).labels, truth + 1)
    opaque = tc.learn(constant, truth, basis="color")
    assert np.array_equal(tc.segment(constant[..., :-1], model=opaque).labels, truth + 1)
