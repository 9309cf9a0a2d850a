"""Labels as a folder with one mask per object."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import save_as

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.cli.pairing import pair_files

LABELS = np.broadcast_to((np.arange(30) // 10).astype(np.uint8), (20, 30))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(names, pixels=LABELS == 1):
    save_as(names, pixels)


def pairs(first="a", second="b", **options):
    found = pair_files(Path(first), Path(second), **options)
    return "; ".join(" ".join(path.as_posix() for path in [one, *more]) for one, more in found)


@given(array_shapes(max_dims=1, max_side=12).flatmap(lambda n: arrays(bool, (*n, 3, 5))))
def test_an_overlap_goes_to_the_smaller_then_the_earlier(masks):
    with tempfile.TemporaryDirectory() as folder:
        for number, mask in enumerate(masks):
            Image.fromarray(mask).save(f"{folder}/cell{number}.png")
        labels = tc.read_labels(folder)
    for y, x in np.ndindex(3, 5):
        claims = [(mask.sum(), label) for label, mask in enumerate(masks, 1) if mask[y, x]]
        assert labels[y, x] == min(claims, default=(0, 0))[1]


def test_masks_of_any_colour_in_a_masks_folder(here, caplog):
    save("x/masks/a.png", (LABELS == 1)[..., None] * np.uint8([0, 0, 9]))
    save("x/masks/b.tif", (LABELS == 2) * np.uint16(300))
    save("x/masks/c.png", LABELS * 0)
    save("x/masks/.hidden.png x/images/x.png", LABELS)
    assert_array_equal(tc.read_labels("x"), LABELS)
    assert "c.png gives no object" in caplog.text


@pytest.mark.parametrize(
    ("name", "pixels", "message"),
    [
        ("x/2.png", LABELS, "2.png is not the mask of one object"),
        ("x/2.png", LABELS[:5] > 0, r"2.png has shape \(5, 30\)"),
        ("x/2.jpg", LABELS, "JPEG changes the values"),
        ("x/masks/.2.png", LABELS, "no masks in this folder"),
    ],
)
def test_a_bad_mask_is_named(here, name, pixels, message):
    save("x/1.png")
    save(name, pixels)
    with pytest.raises(ValueError, match=message):
        tc.read_labels("x")


@pytest.mark.parametrize(
    ("names", "given", "expected"),
    [
        ("a/x.1.png a/y.png b/x.1/p.png b/y.png", "a b", "a/x.1.png b/x.1; a/y.png b/y.png"),
        ("a/x.png b/X_masks/p.png", "a b", "a/x.png b/X_masks"),
        ("a/x.png b/ann/x/p.png b/bo/x.png", "a b", "a/x.png b/bo/x.png b/ann/x"),
        ("a/x.png b/x/x.png", "a b", "a/x.png b/x/x.png"),
        ("a/1.png b/1/1.png b/1/2.png b/2/1.png", "a/1.png b", "a/1.png b/1"),
        ("x.png b/x/p.png", "x.png b/x", "x.png b/x"),
        ("x.png b/x/masks/p.png", "x.png b/x/masks", "x.png b/x/masks"),
        ("a/x/images/x.png a/x/masks/p.png", "a a", "a/x/images/x.png a/x"),
        ("a/x.labels.png b/x/images/x.png b/x/masks/p.png", "a b", "a/x.labels.png b/x"),
        ("a/x.png a/x/p.png", "a a", "a/x.png a/x"),
        ("a/x/x.png a/x/x_mask.png", "a a", "a/x/x.png a/x/x_mask.png"),
    ],
)
def test_folders_pair_by_name(here, names, given, expected):
    save(names)
    assert pairs(*given.split()) == expected


def test_a_pattern_tells_numbered_people_from_masks(here):
    save("a/1.png a/2.png b/1/1.png b/1/2.png b/2/1.png")
    with pytest.raises(ValueError, match=r"masks of one picture, or one person's labels.*--pair"):
        pairs()
    assert pairs(pattern="{name}") == "a/1.png b/1; a/2.png b/2"
    assert pairs(pattern="*/{name}.png") == "a/1.png b/1/1.png b/2/1.png; a/2.png b/1/2.png"


def test_evaluate_with_masks_and_with_a_picture_without_objects(here, capsys):
    save("a/x.png", LABELS)
    save("b/x/p.png")
    save("b/x/q.png", LABELS == 2)
    save("a/y.png", LABELS * 0)
    Path("b/y").mkdir()
    assert main(["evaluate", "a", "b", "--background", "0"]) == 0
    both = [LABELS, LABELS * 0]
    out, err = capsys.readouterr()
    assert out == f"2 pictures\n{tc.metrics.evaluate(both, both, boundaries=True, background=0)}\n"
    assert "taken to have no objects" in err
