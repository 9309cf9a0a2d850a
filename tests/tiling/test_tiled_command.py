"""Every result of the command for an image in tiles, against the same image in memory."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import typicalcut as tc
from typicalcut.cli import tiled
from typicalcut.cli.main import main

zarr = pytest.importorskip("zarr", reason="needs the large extra")
pytest.importorskip("distributed", reason="needs the large extra")

from typicalcut.tiling import stitching, tiles  # noqa: E402

pytestmark = pytest.mark.usefixtures("in_empty_folder")

_ROWS, _COLUMNS = np.indices((150, 130)) // 20
PATCHES = np.stack([_ROWS**2 * 3 + _COLUMNS * (_COLUMNS + 1) // 2] * 3, axis=-1).astype(np.uint8)
MASK = np.hypot(*np.indices((150, 130)) - 50) < 70


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setitem(tiles.SIDES, 2, 96)


def run(line):
    return main(["segment", *line.split(), "--model", "graphic"])


def pixels(path):
    return tc.open_image(path, tiled=False).pixels


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def save_pyramid(path, image):
    Path(path).parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(image, tile=(64, 64), compression="zlib", subifds=1)
        tiff.write(image[::2, ::2], tile=(64, 64), subfiletype=1)


def test_a_pyramidal_tiff_gives_what_it_does_in_memory():
    save_pyramid("in/a.tif", PATCHES)
    tc.write_labels("mask.png", MASK)
    options = "--mask mask.png --level 0.7 --boundaries --csv --geojson"
    assert run(f"in -o tiles --tiled {options}") == run(f"in -o whole {options}") == 0
    assert_array_equal(pixels("tiles/a.labels.ome.zarr"), pixels("whole/a.labels.png"))
    assert_array_equal(pixels("tiles/a.boundaries.ome.zarr"), pixels("whole/a.boundaries.png"))
    assert Path("tiles/a.geojson").read_text() == Path("whole/a.geojson").read_text()
    for name in ("a.segments.csv", "objects.csv", "summary.csv"):
        found, expected = rows(f"tiles/{name}"), rows(f"whole/{name}")
        assert list(found[0]) == list(expected[0])
        for column in found[0].keys() - {"file", "result", "error", "model"}:
            values = ([float(row[column]) for row in table] for table in (found, expected))
            assert_allclose(*values, atol=1e-4, err_msg=column)
    assert "data:image/jpeg" in Path("tiles/report.html").read_text()


def test_the_other_commands_take_a_zarr_and_its_labels(capsys):
    zarr.save("a.zarr", PATCHES)
    assert run("a.zarr -o out --csv") == 0
    stored = "out/a.labels.ome.zarr"
    assert main(["measure", "a.zarr", stored, "-o", "again.csv"]) == 0
    areas = [[row["area"] for row in rows(name)] for name in ("again.csv", "out/objects.csv")]
    assert areas[0] == areas[1]
    tc.write_labels("copy.png", tc.read_labels(stored))
    assert main(["evaluate", stored, "copy.png"]) == main(["evaluate", "copy.png", stored]) == 0
    assert main(["measure", "a.zarr", "out"]) == 1
    assert "name its labels" in capsys.readouterr().err


def test_the_rims_of_objects_are_boundaries_in_tiles_too():
    zarr.save("a.zarr", tc.read_image(Path(tc.__file__).parent / "data/nuclei.png")[:150, :130])
    result = tc.segment("a.zarr")
    inside, boundaries = result.labels.compute() > 0, result.boundaries.compute()
    assert inside.any() and (boundaries[:-1][inside[:-1] != inside[1:]] == 1).all()


def test_more_results_need_no_more_segmenting(monkeypatch, capsys):
    zarr.save("in/a.zarr", PATCHES)
    assert run("in -o in --geojson") == 0
    monkeypatch.setattr(stitching, "_part", None)
    for options, is_skipped in [("--csv --boundaries", False), ("--csv --boundaries", True)]:
        capsys.readouterr()
        assert run(f"in -o in {options}") == 0
        assert ("skipped 1 " in capsys.readouterr().out) == is_skipped
        assert len(rows("in/objects.csv")) == 40 and Path("in/a.geojson").exists()
    assert run("in -o in --level 0.7 --csv") == 0
    assert len(rows("in/objects.csv")) == pixels("in/a.labels.ome.zarr").max() == 21
    assert not Path("in/a.geojson").exists() and Path("in/a.boundaries.ome.zarr").exists()


def test_outdated_results_go_and_edited_ones_stay():
    zarr.save("a.zarr", PATCHES)
    assert run("a.zarr -o out --boundaries --geojson") == 0
    shutil.copytree("out", "edited")
    zarr.open_array("edited/a.boundaries.ome.zarr/0", mode="r+")[0, 0] = 7
    Path("edited/a.geojson").write_text("mine")
    for folder in ("out", "edited"):
        assert run(f"a.zarr -o {folder} --min-size 500") == 0
    assert [path.name for path in Path("out").glob("a.*")] == ["a.labels.ome.zarr"]
    assert pixels("edited/a.boundaries.ome.zarr")[0, 0] == 7
    assert Path("edited/a.geojson").read_text() == "mine"


def test_the_table_follows_labels_that_were_painted_on():
    zarr.save("a.zarr", PATCHES)
    assert run("a.zarr -o out --csv") == 0
    zarr.open_array("out/a.labels.ome.zarr/0", mode="r+")[90:100, :3] = 99
    assert run("a.zarr -o out --csv") == 0
    last = rows("out/objects.csv")[-1]
    assert (last["label"], last["area"], last["confidence"]) == ("99", "30", "")


def test_the_table_follows_channels_that_were_not_segmented():
    for value in (5, 9):
        shutil.rmtree("a.zarr", ignore_errors=True)
        zarr.save("a.zarr", np.dstack([PATCHES[..., :2], np.full(MASK.shape, value, np.uint8)]))
        assert run("a.zarr -o out --channels 0 --csv") == 0
        assert float(rows("out/a.segments.csv")[0]["mean_2"]) == value


@pytest.mark.parametrize("name", ["mask.zarr", "bits.tif", "colour.tif"])
def test_a_large_mask_stays_on_disk_and_serves_every_frame(name, monkeypatch):
    monkeypatch.setattr(tiled, "_LARGE_MASK", 100)
    monkeypatch.setattr("typicalcut.cli.segmenter.open_labellings", None)
    zarr.save("mask.zarr", MASK)
    tifffile.imwrite("bits.tif", MASK, tile=(64, 64))
    save_pyramid("colour.tif", MASK[..., None] * np.array([0, 9, 0], np.uint8))
    zarr.save("a.zarr", np.stack([PATCHES] * 2))
    assert run(f"a.zarr -o out --axes TYXC --mask {name} --csv") == 0
    assert_array_equal(pixels("out/a.labels.ome.zarr") > 0, [MASK] * 2)
    assert {row["frame"] for row in rows("out/a.segments.csv")} == {"0", "1"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--level 0.1", "level must be from 0.2"),
        ("--rois", "--rois cannot be used"),
        ("--mask small.zarr", "mask has shape"),
    ],
)
def test_refusals_come_before_the_work(options, cause, capsys):
    zarr.save("a.zarr", PATCHES)
    zarr.save("small.zarr", MASK[:50])
    assert run(f"a.zarr -o out {options}") != 0
    assert cause in capsys.readouterr().err and not list(Path().glob("out/a.*"))
