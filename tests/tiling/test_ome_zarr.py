"""OME-Zarr in and out, time and channels in tiles, and what workers see."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scenes import shadow_scene

import typicalcut as tc
from typicalcut.cli.main import main

da = pytest.importorskip("dask.array", reason="needs the large extra")
zarr = pytest.importorskip("zarr", reason="needs the large extra")

from typicalcut.tiling.running import Source  # noqa: E402
from typicalcut.tiling.tiles import cut_tiles  # noqa: E402

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SCENE, TRUTH, _ = shadow_scene(0)
PLANES = np.moveaxis(SCENE, -1, 0).copy()
AXES = [
    {"name": "when", "type": "time"},
    {"name": "stain", "type": "channel"},
    {"name": "down", "type": "space", "unit": "decimeter"},
    {"name": "across", "type": "space", "unit": "foot"},
]


def plain(pixels, **options):
    """The labels of a bare array in tiles."""
    return tc.segment(da.from_array(pixels), **options).labels.compute()


def save(name, pixels, version=3):
    group = zarr.open_group(name, mode="w", zarr_format=version)
    group.create_array("s0", data=pixels)
    changes = [
        {"type": "scale", "scale": [1, 1, 3.048, 1]},
        {"type": "translation", "translation": [0, 0, 5, -2]},
    ]
    dataset = {"path": "s0", "coordinateTransformations": changes}
    stated = {
        "multiscales": [{"axes": AXES, "datasets": [dataset]}],
        "omero": {"channels": [{"label": name} for name in ("DAPI", "GFP", "RFP")]},
    }
    group.attrs.update({"ome": stated} if version == 3 else stated)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("path", ["a.zarr", "a.zarr/s0"])
def test_axes_are_found_by_type_and_labels_keep_their_place(version, path):
    save("a.zarr", PLANES[None], version)
    assert main(["segment", path, "-o", "out", "--channels", "GFP"]) == 0
    image, labels = tc.open_image(path), tc.open_image(next(Path("out").glob("*.zarr")))
    assert (image.axes, labels.axes) == ("YXC", "YX")
    for one in (image, labels):
        assert (one.spacing, one.unit, one.origin) == ((304_800,) * 2, "um", (500_000, -609_600))
    assert_array_equal(labels.pixels, plain(SCENE[..., 1]))
    assert_array_equal(tc.open_image(path, tiled=False).pixels, SCENE, strict=True)


def test_an_inner_array_has_the_axes_of_its_image():
    save("a.zarr", PLANES[None])
    labels = tc.segment(zarr.open_group("a.zarr")["s0"]).labels
    assert_array_equal(labels.compute(), plain(SCENE)[None])
    with pytest.raises(ValueError, match="could be channels, slices or time"):
        tc.segment(da.from_zarr("a.zarr/s0"))


@pytest.mark.parametrize("count", [1, 2])
def test_each_series_of_bioformats2raw_is_an_input(count):
    zarr.open_group("a.zarr", mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    for number in range(count):
        save(f"a.zarr/{number}", PLANES[None] >> number, 2)
    assert main(["segment", "a.zarr", "-o", "out"]) == 0
    for number, name in enumerate(["a"] if count == 1 else ["a-0", "a-1"]):
        labels = tc.open_image(f"out/{name}.labels.ome.zarr").pixels
        assert_array_equal(labels, plain(SCENE >> number))


@pytest.mark.parametrize("output", [None, "labels.zarr"])
def test_frames_in_tiles_are_segmented_alone(output):
    frames = np.stack([PLANES, PLANES[:, ::-1]])
    save("a.zarr", frames)
    result = tc.segment("a.zarr", output=output)
    first, second = (plain(frame, model=result.model) for frame in (SCENE, SCENE[::-1]))
    expected = np.stack([first, (second + first.max()) * (second > 0)])
    assert_array_equal(result.labels.compute(), expected, strict=True)
    assert (result.n_segments, result.model) == (expected.max(), tc.segment(SCENE).model)
    assert output is None or tc.open_image(output).axes == "TYX"


def test_a_colour_model_takes_grey_tiles():
    model = tc.learn(SCENE, TRUTH, basis="color")
    grey, colour = (da.from_array(x) for x in (SCENE[..., 0], SCENE[..., [0, 0, 0]]))
    assert_array_equal(tc.segment(grey, model=model).labels, tc.segment(colour, model=model).labels)


def test_redo_does_the_work_again(capsys):
    zarr.save("a.zarr", SCENE)
    for option, skipped in [("", False), ("", True), ("--redo", False), ("", True)]:
        assert main(f"segment a.zarr -o out {option}".split()) == 0
        assert ("skipped" in capsys.readouterr().out) == skipped


def test_a_map_keeps_its_transform():
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 7, 9, 0))]
    tifffile.imwrite("a.tif", SCENE, extratags=[*tags, (42113, "s", 0, "-1")])
    tc.segment("a.tif", output="labels.zarr")
    stated = json.loads(Path("labels.zarr/.zattrs").read_bytes())
    assert stated["spatial:transform"] == [10, 0, 7, 0, -10, 9]


def test_masked_pixels_reach_the_tasks_as_such():
    source = Source(da.from_array(SCENE), TRUTH.shape, 1, mask=TRUTH > 1)
    (window,) = source.map("", lambda _, pixels: pixels, cut_tiles(source.shape))
    assert_array_equal(window.mask[..., 0], TRUTH <= 1)
    assert_array_equal(window.data, SCENE * (TRUTH > 1)[..., None])


def test_workers_in_another_folder_read_the_input_or_fail(tmp_path):
    from distributed import Client, LocalCluster

    zarr.save("a.zarr", SCENE)
    Path("elsewhere").mkdir()
    expected = plain(SCENE)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        client.run(os.chdir, tmp_path / "elsewhere")
        tc.segment(zarr.open_array("a.zarr"), output="labels.zarr")
        with pytest.raises(OSError, match="does not see the same pixels"):
            tc.segment(da.from_array(zarr.open_array("a.zarr")), output="labels.zarr")
        for array in (da.from_zarr(tmp_path / "a.zarr"), da.from_array(SCENE).persist()):
            assert tc.segment(array, output="other.zarr").n_segments == expected.max()
    assert_array_equal(tc.open_image("labels.zarr").pixels, expected)
