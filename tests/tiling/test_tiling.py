"""Images in tiles, against the same images whole."""

import json
import os
import signal

import numpy as np
import pytest
import tifffile
from scenes import shadow_scene

import typicalcut as tc
from typicalcut.cli.main import main

da = pytest.importorskip("dask.array", reason="needs the large extra")
zarr = pytest.importorskip("zarr", reason="needs the large extra")

from typicalcut.tiling import stitching, tiles  # noqa: E402

SCENE = shadow_scene(0, shape=(150, 210))[0]
EXACT = {"sweeps": 10, "min_size": 0}
PHOTO = ["--model", "photo"]  # which gives the same labels in tiles as in memory


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setitem(tiles.SIDES, 2, 96)
    monkeypatch.setitem(tiles.SIDES, 3, 32)


def tiled(image, **options):
    return tc.segment(da.from_array(image, chunks=70), **options)


@pytest.mark.parametrize(
    "image",
    [SCENE, SCENE[..., 0].astype(np.uint16) * 9, SCENE / 255, (SCENE // 4).astype(np.float32)],
)
def test_fixed_sweeps_are_exact(image):
    result, whole = tiled(image, **EXACT), tc.segment(image, **EXACT)
    assert isinstance(result.labels, da.Array) and result.temperature == whole.temperature
    assert (
        np.array_equal(result.labels.compute(), whole.labels)
        and result.n_segments == whole.n_segments
    )


def test_photos_match(monkeypatch):
    monkeypatch.setitem(tiles.SIDES, 2, 208)
    image = shadow_scene(1, shape=(901, 1203))[0]
    whole = tc.segment(image, model="photo").labels
    assert tc.metrics.compare(tiled(image, model="photo").labels.compute(), whole).vi < 0.01


def test_objects_across_seams_stay_whole():
    y, x = np.indices((200, 260))
    truth = (np.hypot(y % 29 - 14, x % 29 - 14) < 9) * (1 + y // 29 * 10 + x // 29)
    image = (np.random.default_rng(0).normal(40, 5, truth.shape) + 120 * (truth > 0)).astype("u1")
    model = tc.learn([image], [truth], background=0, steps=60)
    result, whole = tiled(image, model=model), tc.segment(image, model=model)
    assert whole.n_segments > 40 and np.array_equal(result.labels.compute(), whole.labels)


@pytest.mark.parametrize("model", ["paper", "photo", "graphic"])
def test_masked_pixels_get_label_0(model):
    mask = np.hypot(*np.indices(SCENE.shape[:2]) - 40) < 70  # It leaves some tiles empty.
    image = np.where(mask[..., None], SCENE // 64 * 64, np.nan)
    labels = tiled(image, mask=mask, model=model).labels.compute()
    assert np.array_equal(labels > 0, mask)
    assert tc.metrics.compare(labels, tc.segment(image, mask=mask, model=model).labels).vi < 0.3


@pytest.mark.parametrize("model", ["paper", "photo", "graphic"])
def test_a_number_of_segments(model):
    result = tiled(SCENE // 64 * 64, model=model, n_segments=3)
    assert (result.n_segments, result.labels.compute().max(), result.model) == (3, 3, model)


def test_a_flat_graphic_is_cut_exactly_by_default():
    image = (np.indices((200, 150)) // 10).sum(axis=0) % 2 * 255
    result = tiled(image)
    assert result.model == "graphic" and result.n_segments == 300
    assert np.array_equal(result.labels.compute(), tc.segment(image).labels)


def test_single_level_models_match():
    image, truth, _ = shadow_scene(2)
    model = tc.learn([image], [truth], basis="color")
    whole = tc.segment(SCENE, model=model).labels
    assert tc.metrics.compare(tiled(SCENE, model=model).labels.compute(), whole).vi < 0.3


def test_volumes():
    truth = 1 + (np.indices((40, 50, 45)).sum(axis=0) > 70)
    assert np.array_equal(tiled((100 * truth).astype(np.uint8)).labels.compute(), truth)


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    part, seen, output = stitching._part, [], tmp_path / "labels.zarr"

    def failing_once(*arguments):
        seen.append(arguments[-2].name)
        if len(seen) == 4:
            raise OSError("interrupted")
        return part(*arguments)

    monkeypatch.setattr(stitching, "_part", failing_once)
    with pytest.raises(OSError, match="interrupted"):
        tiled(SCENE, output=output, workers=1, **EXACT)
    assert not output.exists()
    result = tiled(SCENE, output=output, workers=1, **EXACT)
    assert len(seen) == 6 + 1 and list(tmp_path.iterdir()) == [output]
    assert np.array_equal(result.labels.compute(), tc.segment(SCENE, **EXACT).labels)
    flipped = tiled(SCENE[::-1], output=output, **EXACT)
    assert np.array_equal(flipped.labels.compute(), tc.segment(SCENE[::-1], **EXACT).labels)


def test_cluster_survives_a_killed_worker(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    flag, parent = tmp_path / "killed", os.getpid()

    def fatal_once(*arguments):
        assert os.getpid() != parent
        if arguments[-2].place == (1, 1) and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return stitching._part(*arguments)  # A worker's copy of the module is not patched.

    monkeypatch.setattr(stitching, "_part", fatal_once)
    image = da.from_array(SCENE, chunks=70)
    zarr.save_array(tmp_path / "scene.zarr", SCENE)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster:
        with Client(cluster):
            result = tc.segment(image, output=tmp_path / "out.zarr", **EXACT)
        command = ["segment", str(tmp_path / "scene.zarr"), "-o", str(tmp_path)]
        command += ["--csv", "--geojson", "--boundaries"]
        assert main([*command, "--scheduler", cluster.scheduler_address]) == 0
    features = json.loads((tmp_path / "scene.geojson").read_bytes())["features"]
    rows = (tmp_path / "objects.csv").read_text().splitlines()
    assert len(features) == len(rows) - 1 == tc.segment(SCENE).n_segments
    assert flag.exists() and np.array_equal(
        result.labels.compute(), tc.segment(SCENE, **EXACT).labels
    )


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr"])
def test_command(tmp_path, name):
    if name == "a.tif":
        tifffile.imwrite(tmp_path / name, SCENE, tile=(64, 64), compression="zlib")
    else:
        group = zarr.open_group(tmp_path / name, mode="w")
        group.create_array("0", data=np.moveaxis(SCENE, -1, 0)[None, :, None].copy())
        axes = [{"name": axis} for axis in "tczyx"]
        group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": [{"path": "0"}]}]}
    assert main(["segment", str(tmp_path / name), "-o", str(tmp_path), "--tiled", *PHOTO]) == 0
    stored = zarr.open_group(tmp_path / "a.labels.ome.zarr", mode="r")
    assert np.array_equal(stored["0"][:], tc.segment(SCENE, model="photo").labels)


def test_the_command_goes_on_after_bad_inputs(tmp_path, capsys):
    for name in ("torn.zarr", "good.zarr"):
        zarr.save(tmp_path / name, SCENE)
    zarr.save(tmp_path / "complex.zarr", np.ones((9, 9), complex))
    (tmp_path / "torn.zarr/c/0/0/0").write_bytes(b"torn")
    (tmp_path / "folder").mkdir()
    names = ["folder", "missing.tif", "complex.zarr", "torn.zarr", "good.zarr"]
    paths = [str(tmp_path / name) for name in names]
    assert main(["segment", *paths, "-o", str(tmp_path / "out"), *PHOTO]) == 1
    errors = [line for line in capsys.readouterr().err.splitlines() if "error:" in line]
    assert all(path in line for path, line in zip(paths[:-1], errors, strict=True))
    stored = zarr.open_group(tmp_path / "out/good.labels.ome.zarr", mode="r")
    assert np.array_equal(stored["0"][:], tc.segment(SCENE, model="photo").labels)


@pytest.mark.parametrize("single_level", [False, True])
def test_the_wrong_model_is_refused_and_earlier_labels_stay(tmp_path, single_level):
    model = tc.learn(*shadow_scene(2)[:2], basis="color") if single_level else "photo"
    volume, output = np.zeros((9, 9, 9), np.uint8), tmp_path / "labels.zarr"
    tiled(volume, output=output)
    with pytest.raises(ValueError, match="the model is for 2D with 3 channels"):
        tiled(volume, model=model, output=output)
    assert (zarr.open_group(output, mode="r")["0"][:] == 1).all()


def test_a_folder_is_searched_for_stores_as_for_pictures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    zarr.save("in/deep/a.zarr", SCENE)
    zarr.save("day2/deep/a.zarr", SCENE[::-1])
    np.save("in/b.npy", SCENE)
    for _ in range(2):
        assert main(["segment", "in", "-o", "in", *PHOTO]) == 0
    assert "skipped 2 already up to date" in capsys.readouterr().out
    assert main(["segment", "day2", "-o", "in"]) == 1
    stored = zarr.open_group("in/deep/a.labels.ome.zarr", mode="r")
    assert np.array_equal(stored["0"][:], tc.read_labels("in/b.labels.png"))


def test_labels_outlive_a_failed_run_a_second_run_and_are_kept_once_edited(tmp_path, monkeypatch):
    output, image = tmp_path / "labels.zarr", SCENE[:50, :50]
    before = tiled(image, output=output, **EXACT).labels.compute()
    with monkeypatch.context() as patch:
        patch.setattr(stitching, "_part", lambda *_: tiled(image, output=output, **EXACT))
        with pytest.raises(FileExistsError, match="another run is writing"):
            tiled(image[::-1], output=output, **EXACT)
    stored = zarr.open_group(output, mode="r+")["0"]
    assert np.array_equal(stored[:], before)
    stored[0, 0] = 999
    with pytest.raises(FileExistsError, match="edited"):
        tiled(image[::-1], output=output, **EXACT)
    assert tiled(image, output=output, **EXACT).labels[0, 0].compute() == 999


@pytest.mark.parametrize("shape", [(10**7, 10**7), (10**15, 10**15), (2000, 2000, 10**7)])
def test_an_enormous_header_is_refused(shape):
    image = zarr.zeros(shape, chunks=(9,) * len(shape), dtype="u1")
    with pytest.raises(ValueError, match="too large even for tiles"):
        tc.segment(image, channel_axis=-1 if len(shape) == 3 else None)


def test_refusals(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "huge.tif", shape=(20_000, 20_000), dtype=np.uint8)
    assert main(["segment", str(tmp_path / "huge.tif"), "-o", str(tmp_path)]) == 1
    assert "--tiled" in capsys.readouterr().err
    with pytest.raises(TypeError, match="loaded whole"):
        tc.color_affinity(da.zeros((9, 9)))
    with pytest.raises(ValueError, match="loaded whole"):
        tc.segment(da.zeros((10**5, 10**5), chunks=-1))
    with pytest.raises(FileExistsError, match="in the way"):
        tiled(SCENE, output=tmp_path)


def test_a_constant_channel_that_a_model_learned_from_is_kept():
    truth = np.indices((24, 32))[1] // 16
    image = np.stack([40 + 150 * truth] * 2, axis=-1).astype(np.uint8)
    model = tc.learn(image, truth, basis="color")
    image[..., 1] = 255
    assert np.array_equal(tiled(image, model=model).labels.compute(), truth + 1)
