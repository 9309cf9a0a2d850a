"""The command, run in this process."""

import ctypes
import errno
import logging
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import typicalcut as tc
from typicalcut.cli import outputs, stopping
from typicalcut.cli.main import main
from typicalcut.cli.naming import RECORDS_FOLDER, Source, name_results
from typicalcut.cli.results import Origin, Results
from typicalcut.cli.summary import Findings
from typicalcut.core.arrays import from_array
from typicalcut.core.digests import digest
from typicalcut.core.drawing import overlay
from typicalcut.io.writing import is_signed

BOOKKEEPING = {"summary.csv", "report.html", RECORDS_FOLDER}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two_colors(split=20):
    image = np.full((30, 40, 3), (200, 30, 30), np.uint8)
    image[:, split:] = (20, 60, 220)
    return image


def save(name, pixels=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(two_colors() if pixels is None else pixels).save(name)


def listing(folder):
    files = (
        path
        for path in Path(folder).rglob("*")
        if path.is_file() and not BOOKKEEPING & {*path.parts}
    )
    return sorted(path.relative_to(folder).as_posix() for path in files)


def results(*names):
    return sorted(f"{name}.{kind}.png" for name in names for kind in ["labels", "overlay"])


def write(base, image, labels, **options):
    files = outputs.encode_results(
        from_array(image, "ZYXC"[3 - labels.ndim :][: image.ndim]), labels, **options
    )
    origin = Origin("", digest(labels.tobytes()))
    return Results(Path(), Path(base)).save(origin, files, Findings.of(0, None)).files


def run(line):
    return main(line.split())


def test_one_picture_with_every_result(capsys):
    save("a.png")
    assert run("segment a.png -o out --boundaries --mean-colors --csv") == 0
    expected = tc.segment(two_colors())
    assert f"a.png: {expected.n_segments} segments" in capsys.readouterr().out
    assert_array_equal(tc.read_labels("out/a.labels.png"), expected.labels)
    assert_allclose(tc.read_image("out/a.boundaries.png") / 255, expected.boundaries, atol=0.002)
    assert_array_equal(tc.read_image("out/a.overlay.png"), overlay(two_colors(), expected.labels))
    assert {"a.mean-colors.png", "a.segments.csv"} < set(listing("out"))


def test_mean_colours_and_table_of_known_segments():
    labels = np.where(two_colors()[..., 0] == 200, 1, 2)
    write("out/a", two_colors(), labels, mean_colors=True, csv=True)
    assert_array_equal(tc.read_image("out/a.mean-colors.png"), two_colors())
    lines = Path("out/a.segments.csv").read_text().splitlines()
    assert [",".join(line.split(",")[:11]) for line in lines] == [
        "label,area,centroid_y,centroid_x,min_y,min_x,max_y,max_x,mean_0,mean_1,mean_2",
        "1,600,14.5,9.5,0,0,29,19,200,30,30",
        "2,600,14.5,29.5,0,20,29,39,20,60,220",
    ]


def test_the_table_gives_each_label_its_confidence():
    write("a", np.ones((1, 3)), np.array([[2, 0, 1]]), csv=True, confidence=np.float32([0.9, 0.25]))
    rows = [line.split(",") for line in Path("a.segments.csv").read_text().splitlines()]
    assert [(row[0], row[9]) for row in rows] == [
        ("label", "confidence"),
        ("1", "0.9"),
        ("2", "0.25"),
    ]


@pytest.mark.parametrize("shape", [(6, 7), (5, 6, 7)])
def test_every_result_copes_without_objects(shape):
    image, labels = np.full(shape, 1000, np.uint16), np.zeros(shape, np.int32)
    more = {"boundaries": labels * 0.0, "mean_colors": True, "confidence": np.float32([])}
    written = write("a", image, labels, csv=True, **more)
    assert_array_equal(tc.read_labels(written[0]), labels)
    assert tc.read_image(written[1]).min() > 0
    (heading,) = written[-1].read_text().splitlines()
    assert "mean,confidence," in heading


def test_a_warning_is_one_plain_line(monkeypatch, capsys):
    def segment(image, real=tc.segment, **options):
        warnings.warn("it looks odd;\n  give background=0", stacklevel=1)
        return real(image, **options)

    save("a.png")
    monkeypatch.setattr(tc, "segment", segment)
    assert run("segment a.png -o out") == 0
    assert "typicalcut: warning: it looks odd; give --background 0\n" in capsys.readouterr().err


def test_options_reach_the_library():
    image = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8).repeat(5, 0).repeat(5, 1)
    mask = np.arange(1200).reshape(30, 40) >= 200
    save("in/a.png", image)
    save("in/mask.png", mask)
    assert run("segment in -o out --n-segments 9 --min-size 30 --mask in/mask.png --workers 1") == 0
    assert listing("out") == results("a")
    expected = tc.segment(image, n_segments=9, min_size=30, mask=mask)
    assert_array_equal(tc.read_labels("out/a.labels.png"), expected.labels)


def test_five_channels_are_not_a_volume():
    channels = np.moveaxis(two_colors()[..., [0, 1, 2, 0, 1]], -1, 0)
    tifffile.imwrite("a.tif", channels, imagej=True, metadata={"axes": "CYX"})
    assert run("segment a.tif -o out") == 0
    assert tc.read_labels("out/a.labels.png").shape == (30, 40)


def test_folders_are_mirrored_without_hidden_files_or_repeats():
    for name in ["in/à b.JPG", "in/deep/c.png", "in/._c.png", "in/.cache/d.png"]:
        save(name)
    Path("in/notes.txt").write_text("not a picture")
    assert run("segment in in/deep/c.png -o out") == 0
    assert listing("out") == results("à b", "deep/c")


def test_bad_files_are_reported_and_the_rest_go_on(capfd):
    for name in ["in/cut.bmp", "in/cut2.tif", "in/good.png"]:
        save(name)
    os.truncate("in/cut.bmp", 500)
    os.truncate("in/cut2.tif", 500)
    np.save("in/holes.npy", np.full((5, 5), np.nan))
    Path("empty").mkdir()
    assert run("segment in missing.png empty -o out") == 1
    assert listing("out") == results("good")
    printed = capfd.readouterr()
    lines = [line for line in printed.err.splitlines() if "ompiling" not in line]
    for line, name in zip(lines, ["empty", "cut.", "cut2.", "holes.", "missing."], strict=True):
        assert line.startswith("typicalcut: error: ") and line.count(name) == 1
    assert "1 of 5" in printed.out


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        ("a.png b.v2.png", "a b.v2"),
        ("a.png a.jpg", "a.png a.jpg"),
        ("x/a.png y/a.png", "x-a y-a"),
        ("x/a.png x/A.png", "a A-2"),
        ("x/a.png y/a.png x-a.png", "x-a-2 y-a x-a"),
        ("\u00e9.png e\u0301.png", "\u00e9 e\u0301-2"),
    ],
)
def test_names_never_collide(inputs, names):
    bases = name_results([Source(Path(name)) for name in inputs.split()], Path("out"), [])
    assert [base.name for base in bases] == names.split()


def test_namesakes_each_get_their_own_result():
    save("x/a.png", two_colors(10))
    save("y/a.png", two_colors(30))
    assert run("segment x y -o out") == 0
    assert_array_equal(tc.read_labels("out/x-a.labels.png"), tc.segment(two_colors(10)).labels)
    assert_array_equal(tc.read_labels("out/y-a.labels.png"), tc.segment(two_colors(30)).labels)


@pytest.mark.parametrize("inputs", ["in", "in/a.png link.png", "in/a.png --mask in/a.labels.png"])
def test_an_input_named_like_a_result_is_not_overwritten(inputs):
    save("in/a.png")
    save("in/a.labels.png")
    Path("link.png").symlink_to("in/a.labels.png")
    before = Path("in/a.labels.png").read_bytes()
    assert run(f"segment {inputs} -o in") == 0
    assert Path("in/a.labels.png").read_bytes() == before
    assert Path("in/a-2.labels.png").exists()


@pytest.mark.parametrize("folder", ["in", "in/out"])
def test_a_second_run_does_not_segment_the_first_one(folder):
    save("in/a.png")
    assert run(f"segment in -o {folder} --boundaries --mean-colors") == 0
    first = listing("in")
    assert run(f"segment in -o {folder}") == 0
    assert listing("in") == first


def test_labels_too_many_for_png_replace_it_with_a_tiff():
    labels = np.arange(1, 70_001).reshape(250, 280)
    write("a", labels * 0, labels % 2)
    write("a", labels * 0, labels)
    assert listing(".") == ["a.labels.tif", "a.overlay.png"]
    assert_array_equal(tc.read_labels("a.labels.tif"), labels)


def test_a_strip_too_long_for_png_is_written_as_tiff():
    labels = np.ones((1, 1_000_001), np.int32)
    written = write("a", labels.astype(np.uint8), labels)
    assert [tc.read_image(path).shape for path in written] == [labels.shape, (*labels.shape, 3)]


def test_ctrl_c_is_not_dropped_while_compiling():
    inside = {"__name__": "llvmlite.binding.engine", "signal": signal}
    callback = ctypes.CFUNCTYPE(None)(eval("lambda: signal.raise_signal(signal.SIGTERM)", inside))
    with pytest.raises(KeyboardInterrupt), stopping.as_interruption():
        callback()
        for _ in range(3000):
            time.sleep(0.01)


def test_volumes_are_written_as_stacks():
    labels = np.arange(1, 61).reshape(3, 4, 5)
    written = write("a", labels / 60, labels, boundaries=labels / 60)
    assert [tc.read_image(path).shape for path in written] == [(3, 4, 5), (3, 4, 5, 3), (3, 4, 5)]
    assert all(is_signed(path) for path in written)


def test_an_output_folder_that_is_a_file(capsys):
    save("a.png")
    assert run("segment a.png -o a.png") == 1
    assert "cannot write to the folder a.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(OSError(errno.ENOSPC, "No space"), 1, "No space"), (KeyboardInterrupt(), 130, "interrupted")],
)
def test_a_full_disk_or_ctrl_c_ends_the_batch_cleanly(monkeypatch, capsys, error, status, message):
    def fail(*_):
        raise error

    for name in "abc":
        save(f"in/{name}.png")
    monkeypatch.setattr(Path, "replace", fail)
    assert run("segment in -o out") == status
    assert capsys.readouterr().err.count(message) == 1
    assert listing("out") == []


def test_a_terminal_gets_a_progress_bar_and_the_notices_of_the_library(monkeypatch, capsys):
    def segment(image, real=tc.segment, **options):
        logging.getLogger("typicalcut").info("a notice")
        return real(image, **options)

    save("a.png")
    save("b.png")
    monkeypatch.setattr(tc, "segment", segment)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("segment a.png b.png -o out") == 0
    printed = capsys.readouterr().err
    assert "0/2" in printed and "typicalcut: a notice" in printed


@pytest.mark.parametrize("line", ["", "segment a.png", "segment a.png -o out --n-segments 0"])
def test_wrong_usage(line, capsys):
    assert run(line) == 2
    assert "usage:" in capsys.readouterr().err


def test_version(capsys):
    assert run("--version") == 0
    assert capsys.readouterr().out.startswith("typicalcut 0.")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "typicalcut", "segment", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--n-segments" in finished.stdout
    assert "numpy" not in finished.stderr


def test_demo():
    assert run("demo") == 0
    assert listing("demo") == [
        "coffee.demo.png",
        *results("coffee"),
        "nuclei.demo.png",
        *results("nuclei"),
    ]
    assert 100 < tc.read_labels("demo/nuclei.labels.png").max() < 140
    assert tc.read_labels("demo/coffee.labels.png").max() > 5


def test_the_samples_replace_no_file_of_the_user():
    save("demo/nuclei.png")
    mine = Path("demo/nuclei.png").read_bytes()
    assert run("demo --samples") == 0 and Path("demo/nuclei.png").read_bytes() == mine
    assert tc.read_labels("demo/labels/field1.png").shape == (256, 256)


def test_the_demo_replaces_no_file_of_the_user(capsys):
    save("demo/coffee.overlay.png")
    assert run("demo") == 1
    assert "coffee.overlay.png is in the way" in capsys.readouterr().err
    assert listing("demo") == ["coffee.overlay.png"]


@pytest.mark.parametrize("is_missing", [False, True])
def test_the_work_is_done_though_nobody_reads_the_messages(monkeypatch, is_missing):
    save("a.png", np.eye(9, dtype=np.uint8))
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", 1) as out, os.fdopen(os.dup(writer), "w", 1) as err:
        monkeypatch.setattr(sys, "stdout", None if is_missing else out)
        monkeypatch.setattr(sys, "stderr", None if is_missing else err)
        assert run("evaluate a.png a.png --no-boundaries --csv a.csv") == 0
        assert run("segment gone.png a.png -o out") == 1
    assert Path("a.csv").exists() and listing("out") == results("a")
