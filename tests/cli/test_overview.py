"""The table of all objects, the report, outlines, and `typicalcut measure`."""

import base64
import csv
import io
import sys
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import typicalcut as tc
from typicalcut.cli import report
from typicalcut.cli.main import main


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    """Each grey g but black is an object, with confidence g%."""

    def segment(image, diameter, **_):
        pixels = image.pixels[..., 0] if "C" in image.axes else image.pixels
        greys = np.unique(pixels[pixels > 0])
        return SimpleNamespace(
            labels=np.searchsorted(greys, pixels, "right").astype(np.int32),
            n_segments=len(greys),
            confidence=np.float32(greys / 100),
            converged=True,
            model=f"sized {diameter}" if diameter else "colours" if "C" in image.axes else "greys",
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tc, "segment", segment)
    save("in/a.png", 60, 70, 80)
    save("in/deep/b.png", 40)
    save("in/empty.png")


def save(name, *greys, mode="L"):
    pixels = np.zeros((8, 20), np.uint8)
    for number, grey in enumerate(greys):
        pixels[2:6, 5 * number + 1 : 5 * number + 4] = grey
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).convert(mode).save(name)


def run(line):
    return main(line.split())


def rows(*columns, name="out/objects.csv"):
    with Path(name).open(newline="", encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    assert not any(None in row or None in row.values() for row in table)
    return [" ".join(row[column] for column in columns) for row in table]


class Page(HTMLParser):
    def __init__(self, name="out/report.html"):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(name).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]

    def names(self):
        return [text for text in self.texts if text.startswith("in/")]


def test_one_table_holds_pictures_of_different_columns():
    save("in/colour.png", 50, mode="RGB")
    frames = np.uint8([30, 20]).repeat(6).reshape(2, 2, 3)
    like = tc.Image(pixels=frames, axes="TYX", spacing=(2, 2), unit="um")
    tc.write_labels("in/time.tif", frames, image=like)
    assert run("segment in -o out --csv") == 0
    assert rows("file", "frame", "label", "mean", "mean_2", "area_um2", "confidence") == [
        *(f"in/a.png 0 {label} {label + 5}0   0.{label + 5}" for label in (1, 2, 3)),
        "in/colour.png 0 1  50  0.5",
        "in/time.tif 0 2 30  24 0.3",
        "in/time.tif 1 1 20  24 0.2",
        "in/deep/b.png 0 1 40   0.4",
    ]


def test_the_table_is_complete_after_resuming_and_after_one_picture():
    run("segment in -o out --csv")
    save("in/c.png", 10)
    run("segment in -o out --csv")
    assert rows("mean") == ["60", "70", "80", "10", "40"]
    save("in/a.png", 99)
    assert run("segment in/a.png -o out") == 0
    save("new.png", 5)
    assert run("segment new.png -o out --csv") == 0
    assert rows("mean") == ["99", "10", "40", "5"]
    assert Page().names() == ["in/c.png", "in/deep/b.png", "in/a.png", "in/empty.png"]


def test_single_pictures_share_a_table_and_have_no_summary():
    for name in ("a", "deep/b", "a"):
        assert run(f"segment in/{name}.png -o out --csv") == 0
    assert rows("mean") == ["60", "70", "80", "40"]
    assert not Path("out/summary.csv").exists() and not Path("out/report.html").exists()


def test_a_failed_picture_leaves_no_old_rows(capsys):
    run("segment in -o out --csv")
    Path("in/a.png").write_bytes(b"")
    assert run("segment in -o out --csv") == 1
    assert rows("mean") == ["40"]
    assert "lacks 1 picture" in capsys.readouterr().err


def test_a_stopped_run_leaves_no_table(monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    run("segment in -o out --csv")
    save("in/c.png", 10)
    monkeypatch.setattr(tc, "segment", stop)
    assert run("segment in -o out --csv") == 130
    assert not Path("out/objects.csv").exists() and "the run was stopped" in Page().texts


@pytest.mark.parametrize("name", ["objects.csv", "report.html"])
def test_edited_files_are_kept(name):
    run("segment in -o out --csv")
    path = Path("out", name)
    made = path.read_bytes()
    path.write_bytes(made + b"notes")
    for line in ("in", "in/a.png", "in"):
        assert run(f"segment {line} -o out --csv") == 0
    assert path.read_bytes() == made + b"notes"
    assert path.with_stem(f"{path.stem}-2").read_bytes() == made
    assert not path.with_stem(f"{path.stem}-3").exists()


def test_tables_that_a_spreadsheet_saved(capsys):
    run("segment in -o out --csv")
    Path("out/a.segments.csv").write_bytes(b'\xef\xbb\xbfnote,label\r\n"a,\nb",3\r\n\r\nc\r\n')
    Path("out/empty.segments.csv").write_text("label;area\n")
    assert run("segment in -o out --csv") == 0
    assert rows("note", "label", "area") == ["a,\nb 3 ", "c  ", " 1 12"]
    assert "such as in/empty.png" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs such names")
def test_names_stay_text():
    names = ['=a,"b.png', "<i>&amp;#?%41.png", "x:y\n\udcff.png"]
    for name in names:
        save(name, 50)
    assert main(["segment", *names, "-o", "out", "--csv"]) == 0
    assert rows("file") == [f"'{names[0]}", names[1], "x:y\n\\xff.png"]
    page = Page()
    assert {*names[:2], "x:y\n\\xff.png"} <= set(page.texts) and "i" not in dict(page.tags)
    links = page.values("href")
    assert not set("".join(links)) & set(":#?")
    assert [unquote(link, errors="surrogateescape") for link in links] == [
        name.replace(".png", ".overlay.png") for name in names
    ]


def test_the_report(capsys):
    save("in/colour.png", 50, mode="RGB")
    Path("in/bad.png").touch()
    run("segment in -o out")
    assert "models: greys (3 pictures), colours (1 picture)" in capsys.readouterr().out
    page, first = Page(), Path("out/report.html").read_bytes()
    order = ["bad", "deep/b", "colour", "a", "empty"]
    assert page.names() == rows("file", name="out/summary.csv") == [f"in/{n}.png" for n in order]
    assert rows("expected_wrong", "model", name="out/summary.csv")[2:4] == [
        "0.50 colours",
        "0.90 greys",
    ]
    text = "".join(page.texts)
    assert "5 pictures · 1 failed · 1 without objects · 5 objects · 2.0 expected" in text
    assert "5 from 11.2 to 14.1" in text and "5 objects by size in pixels" in text

    sources = page.values("src")
    assert len(sources) == 4 and all(one.startswith("data:image/jpeg;base64,") for one in sources)
    thumbnail = np.asarray(Image.open(io.BytesIO(base64.b64decode(sources[0].split(",")[1]))), int)
    assert thumbnail.shape == (56, 140, 3) and (thumbnail[..., 0] - thumbnail[..., 2]).max() > 80
    run("segment in -o out")
    assert Path("out/report.html").read_bytes() == first


def test_a_long_report_keeps_the_least_certain(monkeypatch):
    monkeypatch.setattr(report, "_MOST_THUMBNAILS", 1)
    run("segment in -o out")
    assert Page().names() == ["in/deep/b.png", "in/empty.png"]
    assert "The summary lists 1 more picture." in Page().texts


def test_one_picture_names_its_model_and_takes_a_diameter(capsys):
    for _ in range(2):
        assert run("segment in/a.png -o out --diameter 12.5") == 0
        assert "model: sized 12.5\n" in capsys.readouterr().out
    for wrong in ("0", "nan", "1,2", "wide"):
        assert run(f"segment in/a.png -o out --diameter {wrong}") == 2


def test_outlines_are_those_of_write_labels_and_replace_no_annotation(capsys):
    assert run("segment in -o out --rois --geojson") == 0
    for ending in ("rois.zip", "geojson"):
        tc.write_labels(f"a.{ending}", tc.read_labels("out/a.labels.png"))
        assert Path(f"out/a.{ending}").read_bytes() == Path(f"a.{ending}").read_bytes()
    assert run("segment in -o out --rois --geojson") == 0
    assert "skipped 3" in capsys.readouterr().out
    Path("out/a.geojson").write_text("mine")
    assert run("segment in -o out --geojson --redo") == 1
    assert Path("out/a.geojson").read_text() == "mine"


def test_measure_takes_corrected_results(capsys):
    run("segment in -o out --csv --rois --geojson")
    corrected = tc.read_labels("out/a.labels.png")
    tc.write_labels("out/a.labels.png", np.where(corrected > 1, 500, corrected))
    assert run("measure in out -o cells.csv --spacing 0.5,2") == 0
    assert rows("file", "frame", "label", "area_um2", "mean", name="cells.csv") == [
        "in/a.png 0 1 12 60",
        "in/a.png 0 500 24 75",
        "in/deep/b.png 0 1 12 40",
    ]
    assert "3 objects in 3 pictures" in capsys.readouterr().out
    assert run("measure in out --spacing 0.5,2") == 0
    assert capsys.readouterr().out.encode() == Path("cells.csv").read_bytes()


def test_measure_follows_the_axes_of_an_array():
    labels = np.zeros((6, 5, 7), int)
    labels[1:3, 1, 2] = 1
    np.save("image.npy", labels)
    np.save("labels.npy", labels)
    assert run("measure image.npy labels.npy --axes YXZ --spacing 1,10,100 -o a.csv") == 0
    places = rows("centroid_y_um", "centroid_x_um", "centroid_z_um", name="a.csv")
    assert places == ["1.5 10 200"]


def test_measure_fails_whole_and_replaces_no_picture(capsys):
    run("segment in -o out")
    before = tc.read_image("in/a.png")
    assert run("measure in out -o in/a.png") == 1
    assert_array_equal(tc.read_image("in/a.png"), before)
    tc.write_labels("out/a.labels.png", np.ones((3, 3), int))
    assert run("measure in out -o cells.csv") == 1
    assert not Path("cells.csv").exists()
    assert "its size is 8×20, but that of out/a.labels.png is 3×3" in capsys.readouterr().err
