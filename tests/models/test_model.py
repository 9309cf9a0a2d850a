import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import shadow_scene

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.models.files.fields import MAX_FILE_BYTES
from typicalcut.models.loading import as_model

IMAGE, TRUTH, _ = shadow_scene(0, shape=(32, 40))


@pytest.fixture(scope="module")
def model():
    return tc.learn(IMAGE, TRUTH, basis="color")


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"
    model.save(path)
    return path


def test_a_saved_or_pickled_model_is_the_same_model(model, saved):
    assert isinstance(model, tc.Model)
    assert tc.load_model(saved) == model == pickle.loads(pickle.dumps(model))
    assert saved.stat().st_size < 2000
    assert json.loads(saved.read_text())["alpha"] == model.alpha
    expected = tc.segment(IMAGE, model=model)
    for spelling in (saved, str(saved)):
        assert np.array_equal(tc.segment(IMAGE, model=spelling).boundaries, expected.boundaries)
    assert np.array_equal(pickle.loads(pickle.dumps(expected)).labels, expected.labels)


def test_the_paper_model_has_a_name_and_a_file(tmp_path):
    as_model("paper").save(tmp_path / "paper.json")
    by_name, by_file = (tc.segment(IMAGE, model=m) for m in ("paper", tmp_path / "paper.json"))
    assert np.array_equal(by_name.labels, by_file.labels)


def test_a_users_function_is_saved_by_name(tmp_path):
    def redness(image):
        return image[..., 0] / image.sum(axis=-1)

    basis = ["shading", redness, lambda image: image[..., 1], lambda image: image[..., 2]]
    model, path = tc.learn(IMAGE, TRUTH, basis=basis), tmp_path / "own.json"
    assert list(model.alpha)[-3:] == ["redness", "<lambda>", "<lambda> (2)"]
    model.save(path)
    assert tc.load_model(path, basis=basis) == model
    with pytest.raises(ValueError, match=r"needs your basis function redness.*load_model"):
        tc.load_model(path)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE[..., :2], {}, "for 2D with 3 channels, but this image is 2D with 2 channels"),
        (np.stack([IMAGE] * 5), {}, "this image is 3D with 3 channels"),
        (IMAGE, {"method": "normalized"}, "applies to typical cuts"),
    ],
)
def test_a_model_refuses_what_it_is_not_for(model, image, options, message):
    with pytest.raises(ValueError, match=message):
        tc.segment(image, model=model, **options)


def test_what_is_not_a_model(tmp_path, capsys):
    with pytest.raises(TypeError, match="a Model, a name or a path"):
        tc.segment(IMAGE, model=3)
    with pytest.raises(FileNotFoundError, match=r"no such built-in model .*paper"):
        tc.segment(IMAGE, model="papr")
    np.save(tmp_path / "a.npy", IMAGE)
    picture = str(tmp_path / "a.npy")
    assert main(["segment", picture, "-o", str(tmp_path / "out"), "--model", picture]) == 1
    assert "a.npy as a model" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not JSON"),
        (pickle.dumps({"alpha": 1}), "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not a typicalcut model"),
        (b'{"format": "other"}', "not a typicalcut model"),
        (b'{"format": "typicalcut model", "vers', "damaged"),
        (b" " * (MAX_FILE_BYTES + 1), "MiB"),
    ],
    ids=range(7),
)
def test_foreign_files(tmp_path, data, message):
    (tmp_path / "m.json").write_bytes(data)
    with pytest.raises(ValueError, match=f"m.json as a model: .*{message}"):
        tc.load_model(tmp_path / "m.json")


def edited(saved, **changes):
    path = saved.with_name("edited.json")
    path.write_text(json.dumps(json.loads(saved.read_text()) | changes))
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "version 99.*upgrade"),
        ({"version": "1"}, "'version' must be"),
        ({"kind": "future"}, "'future' is unknown"),
        ({"temperature": float("nan")}, "NaN"),
        ({"temperature": 0}, "'temperature' cannot"),
        ({"alpha": {"constant": 1}}, "one entry per basis function"),
        ({"channels": 10**9}, "'channels' cannot"),
        ({"basis": ["os.system"]}, "no basis"),
    ],
)
def test_damaged_and_newer_files(saved, changes, message):
    with pytest.raises(ValueError, match=message):
        tc.load_model(edited(saved, **changes))


JUNK = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@given(data=st.data(), junk=JUNK)
def test_any_edit_gives_a_clear_error_or_a_working_model(saved, data, junk):
    name = data.draw(st.sampled_from(sorted(json.loads(saved.read_text()))))
    try:
        labels = tc.segment(IMAGE, model=edited(saved, **{name: junk})).labels
    except ValueError as error:
        assert "model" in str(error)
    else:
        assert labels.min() == 1
