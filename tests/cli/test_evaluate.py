"""Pairing files by name, and `typicalcut evaluate`."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scenes import save_as

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.cli.pairing import pair_files

HALVES = np.broadcast_to((np.arange(40) // 20).astype(np.uint8), (30, 40))


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def save(names, pixels=HALVES):
    save_as(names, pixels)


def pairs(first="a", second="b", **options):
    found = pair_files(Path(first), Path(second), **options)
    return "; ".join(" ".join(path.as_posix() for path in [one, *more]) for one, more in found)


@pytest.mark.parametrize(
    "expected",
    [
        "a/x.jpg b/x.png; a/y.png b/Y_mask.tif",
        "a/x.1.png b/x.1-labels.png; a/x.2.png b/x.2_GT.png",
        "a/x_img.png b/x_masks.png",
        "a/x.png b/x.png; a/x_seg.png b/x_seg.png",
        "a/x.labels.png b/x.png",
        "a/x.png b/ann/x.png b/bo/x.png; a/y.png b/bo/y.png",
        "a/x.png b/x.png; a/p/x.png b/p/x.png; a/q/x.png b/q/x.png",
        "a/p/x.png b/ann/p/x.png b/bo/p/x.png; a/q/x.png b/ann/q/x.png",
    ],
)
def test_files_pair_by_name(expected):
    save(expected.replace(";", "") + " a/.hidden.png a/x.overlay.png b/.thumbs/x.png")
    Path("b/notes.txt").touch()
    assert pairs() == expected


def test_pictures_results_and_labels_may_share_a_folder():
    save("a/x.png a/x.labels.png a/x.overlay.png a/b/x.png")
    assert pairs("a", "a/b") == pairs("a/x.png", "a/b") == "a/x.png a/b/x.png"
    assert pairs("a", "a/b", results=True) == "a/x.labels.png a/b/x.png"
    save("c/x.png c/x_masks.png c/x.labels.png")
    assert pairs("c", "c") == "c/x.png c/x_masks.png"
    assert pairs("c", "c", results=True) == "c/x.labels.png c/x_masks.png"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a/x.png a/y.png b/x.png", "y.png: no labels for it in b"),
        ("a/x.png b/x.png b/y.png", "y.png: no result for it in a"),
        ("a/train/x.png b/val/x.png", "x.png: no labels for it in b"),
        ("a/x.png b/x.png b/x_mask.png", "x.png: its labels could be"),
        ("a/x.png a/x.tif b/x.png", "x.png: could be the labels of"),
        ("a/x.png b/x.jpg", "x.jpg as labels or a mask: JPEG changes the values"),
        ("a/x.jpg b/x.png", "add --segment"),
        ("a/x.png", "b: No such file"),
        ("a/x.overlay.png b/x.png", "a: no results in this folder"),
    ],
)
def test_a_bad_partner_is_named(capsys, names, message):
    save(names)
    assert main(["evaluate", "a", "b"]) == 1
    assert message in capsys.readouterr().err


def test_one_wrong_size_means_no_scores(capsys):
    save("a/x.png a/y.png b/x.png")
    save("b/y.png", HALVES[:20])
    assert main(["evaluate", "a", "b", "--csv", "t.csv"]) == 1
    out, err = capsys.readouterr()
    assert f"{Path('a/y.png')}: its size is 30×40, but that of {Path('b/y.png')} is 20×40" in err
    assert not out and not Path("t.csv").exists()


@pytest.mark.parametrize("option", [{}, {"background": 0}, {"ignore": 0}, {"tolerance": 5}])
def test_the_command_agrees_with_the_library(capsys, option):
    labels = np.roll(HALVES, 3, axis=1)
    save("x.png", labels)
    save("y.png")
    flags = [f"--{name}={value}" for name, value in option.items()]
    assert main(["evaluate", "x.png", "y.png", *flags]) == 0
    expected = tc.metrics.evaluate([labels], [HALVES], boundaries=True, **option)
    assert capsys.readouterr().out == f"1 picture\n{expected}\n"


def test_our_own_results_are_scored_and_names_stay_text():
    names = ["+1", "-1", "=SUM(1,2)", "@é", "plain"]
    for name in names:
        save(f"pictures/{name}.png", HALVES * 200)
        save(f"truth/{name}_mask.png")
    assert main(["segment", "pictures", "-o", "out", "--boundaries", "--csv"]) == 0
    assert main(["evaluate", "out", "truth", "--csv", "new/t.csv", "--no-boundaries"]) == 0
    rows = list(csv.DictReader(Path("new/t.csv").read_text("utf-8").splitlines()))
    cells = [f"'{name}" for name in names[:-1]] + ["plain"]
    assert [row["file"] for row in rows] == [f"{cell}.labels.png" for cell in cells]
    assert all(float(row["covering"]) > 0.9 and "boundary_f" not in row for row in rows)


@pytest.mark.parametrize("model", [None, "paper"])
def test_pictures_are_scored_across_levels(capsys, model):
    save("a/x.png", HALVES * 200)
    save("b/x.png")
    flag = f"--model={model}" if model else "--segment"
    assert main(["evaluate", "a", "b", flag, "--levels", "0.5,1"]) == 0
    result = tc.segment(HALVES * 200, model=model)
    expected = tc.metrics.evaluate([result], [HALVES], levels=[0.5, 1], boundaries=True)
    assert capsys.readouterr().out == f"1 picture at 2 levels\n{expected}\n"


def test_slips_are_caught(capsys):
    save("x.png", np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8))
    save("y.png")
    for flags, status, message in [
        ([], 0, "looks like a picture"),
        (["--csv", "y.png"], 1, "must end in .csv"),
        (["--levels", "0.5"], 1, "need --segment"),
        (["--segment", "--levels", "2"], 2, "from 0 to 1"),
    ]:
        assert main(["evaluate", "x.png", "y.png", *flags]) == status
        assert message in capsys.readouterr().err
