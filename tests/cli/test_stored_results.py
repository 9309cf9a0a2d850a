"""Results that release 0.1.0 wrote are still known as ours, and edits to them as the user's."""

import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import typicalcut as tc
from typicalcut.cli.main import main

STORED = Path(__file__).parents[1] / "stored" / "v1"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))


def run(line):
    return main(line.split())


def test_a_result_folder_is_replaced_and_then_resumed(capsys):
    before = tc.read_labels("results/b.labels.png")
    assert run("segment pictures -o results --model cells.json --min-size 400") == 0
    assert tc.read_labels("results/b.labels.png").max() < before.max()
    assert [path.name for path in Path("results").glob("*.csv")] == ["summary.csv"]
    for _ in range(2):
        assert run("segment pictures -o results --model cells.json") == 0
    assert "skipped 2" in capsys.readouterr().out
    assert_array_equal(tc.read_labels("results/b.labels.png"), before)


def test_its_summary_follows_a_single_picture():
    assert run("segment pictures/b.png -o results --model paper --n-segments 7") == 0
    assert Path("results/summary.csv").read_text().splitlines()[1:] == [
        "pictures/a.png,a.labels.png,2,0.7936,0.6584,,0.41,",
        "pictures/b.png,b.labels.png,7,,,,,paper",
    ]


def test_its_tables_join_those_of_a_single_picture():
    assert run("segment pictures/b.png -o results --model paper --n-segments 7 --csv") == 0
    lines = Path("results/objects.csv").read_text().splitlines()
    assert [line[:17] for line in lines[1:]] == ["pictures/a.png,0,"] * 2 + [
        "pictures/b.png,0,"
    ] * 7


def test_its_edited_labels_are_kept():
    edited = tc.read_labels("results/a.labels.png") + 1
    tc.write_labels("results/a.labels.png", edited)
    assert run("segment pictures -o results --model paper") == 1
    assert_array_equal(tc.read_labels("results/a.labels.png"), edited)


def test_tiled_labels_open_and_are_replaced_unless_edited(capsys):
    zarr = pytest.importorskip("zarr", reason="needs the large extra")
    output = "tiled/slide.labels.ome.zarr"
    before = tc.open_image(output, tiled=False).pixels
    shutil.copytree("tiled", "edited")
    zarr.open_array("edited/slide.labels.ome.zarr/0", mode="r+")[0, 0] = 99
    assert run("segment slide.zarr -o edited --model cells.json") == 1
    for _ in range(2):
        assert run("segment slide.zarr -o tiled --model cells.json") == 0
    printed = capsys.readouterr()
    assert "it was edited" in printed.err and printed.out.count("9 segments") == 2
    assert printed.out.count("skipped") == 1
    assert_array_equal(tc.open_image(output).pixels, before)
