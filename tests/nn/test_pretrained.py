"""Pretrained features. Most tests use a tiny random network; `photo-deep` needs the model hub."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import shadow_scene

import typicalcut as tc
from typicalcut.agglomeration.embedding_features import (
    EMBEDDING_COLUMNS,
    add_embeddings,
    embedding_features,
)
from typicalcut.cli.main import main
from typicalcut.nn.augmentation import Scene, Variation, random_patch
from typicalcut.nn.features import EMBEDDING_WIDTH, EMBEDDINGS, FeatureMap
from typicalcut.nn.pretrained import encoder
from typicalcut.nn.pretrained.embeddings import principal, with_squares

DATA = Path(tc.__file__).parent / "data"
IMAGES, LABELS, _ = zip(*(shadow_scene(seed) for seed in range(3)), strict=True)


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch", reason="needs the torch extra").manual_seed(0)
    return pytest.importorskip("transformers", reason="needs the torch extra")


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def model(tiny):
    return tc.learn(list(IMAGES), list(LABELS), photos=True, features=tiny, steps=10, workers=2)


@pytest.mark.parametrize("seed", range(6))
def test_features_move_with_their_patch(seed):
    def ramps(step):
        return (np.dstack(np.indices((140 // step, 210 // step))) + 0.5).astype("f4") * step

    features = FeatureMap.over((140, 210), ramps(7), [])
    scene = Scene(np.pad(ramps(1), [(0, 0), (0, 0), (0, 1)])[None], np.ones((1, 1, 140, 210), "i4"))
    vary = Variation(turns=True, zoom=1.7, gain=1, tint=1, gamma=1, noise=0, grey=0)
    rng = np.random.default_rng(seed)
    patch = random_patch(scene._replace(features=features), (1, 64, 64), vary, rng)
    places = patch.pixels[0, ..., :2].reshape(16, 4, 16, 4, 2).mean(axis=(1, 3))
    errors = np.abs(patch.features.sampled(features.hints, (64, 64)) - places)
    assert np.median(errors) < 0.2 and errors.max() < 4  # The largest are where it reflects.


def test_edge_features_follow_their_definitions():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(EMBEDDINGS, 2, 6, EMBEDDING_WIDTH - 1)).astype(np.float32)
    features = FeatureMap.over((8, 24), vectors[0], [with_squares(x) for x in vectors])
    blocks = np.array([[1, 2, 2, 3, 3, 3]] * 2, np.int32)
    leaves = blocks.repeat(4, axis=0).repeat(4, axis=1)
    sizes = np.bincount(leaves.ravel()).astype(np.float32)
    first, second = np.array([[1, 3], [2, 2]], np.int32)
    sums = np.zeros((4, EMBEDDING_COLUMNS), np.float32)
    add_embeddings(features, leaves, sums, 0)
    found = np.exp(embedding_features(sums, sizes, first, second)) - 0.002
    for k, embedding in enumerate(vectors):
        a, b, c = (embedding[blocks == label] for label in (1, 2, 3))
        left, right = (np.square(x.mean(0) - b.mean(0)).sum() for x in (a, c))
        cosine = b.mean(0) @ c.mean(0) / np.linalg.norm(b.mean(0)) / np.linalg.norm(c.mean(0))
        rival = (right + 0.01) / (min(left, right) + 0.01)
        expected = [right, 1.02 - cosine, b.var(0).sum(), c.var(0).sum(), rival, 1]
        np.testing.assert_allclose(found[1, 6 * k : 6 * k + 6], expected, rtol=1e-4)


def test_principal_axes_keep_distances():
    tokens = np.random.default_rng(0).normal(size=(3, 4, 50))
    (reduced,) = principal([tokens])
    gaps = [np.linalg.norm(x - x[0, 0], axis=-1) for x in (tokens, reduced)]
    np.testing.assert_allclose(*gaps)


def test_the_two_views_line_up():
    class Brightness:
        patch = 14

        def tokens(self, pixels, depths):
            means = pixels.reshape(-1, 14, pixels.shape[1] // 14, 14, 3).mean(axis=(1, 3))
            return np.repeat(means[:, :, None], depths, axis=2) / 255

    image = np.zeros((70, 98, 3), np.uint8)
    image[14:28, 28:42] = 255
    views = encoder.take_views(Brightness(), image, 1)
    probe = encoder.fit_probe([views], [image[..., 0].astype(np.float32)])
    found = encoder.feature_map(views, probe, (70, 98), 1).hints[..., -1]
    np.testing.assert_allclose(found[1:5, 3:7], found[4:0:-1, 6:2:-1], rtol=1e-3)
    assert found[2, 4] == pytest.approx(found.max(), rel=1e-3) and found[2, 4] > found[1, 3]


def test_a_model_survives_saving_pickling_and_moving(model, tiny, tmp_path):
    model.save(tmp_path / "m.json")
    moved = tc.load_model(tmp_path / "m.json", features=shutil.copytree(tiny, tmp_path / "copy"))
    assert "copy" in repr(moved)
    expected = tc.segment(IMAGES[0], model=model, workers=2).boundaries
    assert expected.any()
    for other in (tmp_path / "m.json", moved, pickle.loads(pickle.dumps(model))):
        assert np.array_equal(tc.segment(IMAGES[0], model=other, workers=1).boundaries, expected)


def test_the_command_learns_the_same_on_one_thread(model, tiny, tmp_path):
    from PIL import Image

    images, labels, out = (tmp_path / name for name in ("images", "labels", "m.json"))
    images.mkdir(), labels.mkdir()
    for at, (image, truth) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Image.fromarray(image).save(images / f"{at}.png")
        tc.write_labels(labels / f"{at}.png", truth)
    options = ["--photos", "--features", tiny, "--steps", 10, "--workers", 1, "-o", out]
    assert main(list(map(str, ["learn", images, labels, *options]))) == 0
    assert tc.load_model(out)._fields() == model._fields()


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 200, 3), (33, 47), (30, 30, 4), (700, 600, 3)])
def test_any_picture_will_do(model, shape):
    for image in (np.zeros(shape), np.random.default_rng(0).random(shape)):
        result = tc.segment(image, model=model)
        assert result.labels.shape == shape[:2] and np.isfinite(result.boundaries).all()


def test_the_users_thread_count_is_kept(model):
    import torch

    before = torch.get_num_threads()
    tc.segment(IMAGES[0], model=model, workers=2)
    assert torch.get_num_threads() == before


def test_other_weights_are_refused(tiny):
    with pytest.raises(ValueError, match="not those that the model learned with"):
        tc.segment(IMAGES[0], model=tc.load_model("photo-deep", features=tiny))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "resnet"}, "not a DINOv2 network"),
        ({"num_hidden_layers": 5}, "weights lack"),
        ({"hidden_size": "wide"}, "cannot take features"),
    ],
)
def test_unusable_networks_are_refused(tiny, tmp_path, change, message):
    settings = shutil.copytree(tiny, tmp_path / "copy") / "config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        tc.learn(IMAGES[0], LABELS[0], photos=True, features=settings.parent)


def test_a_folder_runs_no_code(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "copy")
    (folder / "own.py").write_text("raise SystemExit")
    settings = json.loads((folder / "config.json").read_text())
    settings["auto_map"] = {"AutoModel": "own.Model", "AutoConfig": "own.Config"}
    (folder / "config.json").write_text(json.dumps(settings))
    assert encoder.backbone_from(str(folder)).width == 16

    pickled = shutil.copytree(tiny, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(FileNotFoundError, match=r"no model\.safetensors"):
        encoder.backbone_from(str(pickled))
    with pytest.raises(FileNotFoundError, match="no such folder"):
        encoder.backbone_from(str(tmp_path / "absent"))


def test_the_revision_is_pinned_and_a_dropped_download_is_explained(transformers, monkeypatch):
    from typicalcut.nn.pretrained import backbone

    def download(source, name, *, revision):
        raise RuntimeError(f"peer closed connection at {revision}")

    monkeypatch.setattr(backbone, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(backbone, "hf_hub_download", download)
    with pytest.raises(FileNotFoundError, match=r"broke off \(peer .* [0-9a-f]{40}\).*try again"):
        backbone.Backbone("facebook/dinov2-small")


def test_bad_arguments():
    with pytest.raises(ValueError, match="are for photos"):
        tc.learn(IMAGES[0], LABELS[0], features="any")
    with pytest.raises(ValueError, match="RGB"):
        tc.learn(IMAGES[0][..., 0], LABELS[0], photos=True, features="any")
    with pytest.raises(TypeError, match="features must be"):
        tc.learn(IMAGES[0], LABELS[0], photos=True, features=True)
    with pytest.raises(ValueError, match="uses no pretrained features"):
        tc.load_model("photo", features="any")


@pytest.mark.parametrize("change", [{"width": 3}, {"source": 1}, {"bias": [0]}, {"weights": None}])
def test_damaged_features_are_refused(tmp_path, change):
    fields = json.loads((DATA / "photo-deep.json").read_text())
    fields["predict"]["pretrained"] |= change
    (tmp_path / "m.json").write_text(json.dumps(fields))
    with pytest.raises(ValueError, match="damaged"):
        tc.load_model(tmp_path / "m.json")


def test_the_core_runs_without_torch_and_says_how_to_get_it():
    script = """if True:
        import sys; sys.modules["torch"] = None
        import numpy as np, pytest, typicalcut as tc
        image = np.zeros((32, 32, 3))
        tc.segment(image), tc.learn
        for call in (
            lambda: tc.segment(image, model="photo-deep"),
            lambda: tc.segment(image, device="cuda"),
            lambda: __import__("typicalcut.torch"),
        ):
            with pytest.raises(ModuleNotFoundError, match=r"install .*torch>=.*transformers>="):
                call()
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_photo_deep_beats_photo(transformers, shared_data):
    assert (DATA / "photo-deep.json").stat().st_size < 500_000
    paths = sorted((shared_data / "bsds500/images/val").glob("*.jpg"))[:4]
    truths = [tc.read_labellings(p.parents[2] / f"groundTruth/val/{p.stem}.mat") for p in paths]
    plain, deep = (
        tc.metrics.evaluate([tc.segment(tc.read_image(p), model=name) for p in paths], truths)
        for name in ("photo", "photo-deep")
    )
    assert deep.best_common.vi < plain.best_common.vi


def test_photo_deep_does_not_depend_on_threads(transformers):
    image = tc.read_image(DATA / "coffee.jpg")[::2, ::2]
    one, two = (tc.segment(image, model="photo-deep", workers=n) for n in (1, 2))
    assert np.array_equal(one.boundaries, two.boundaries) and 2 < one.n_segments < 40
