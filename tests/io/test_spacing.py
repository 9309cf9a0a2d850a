"""Spacing, from a TIFF's metadata to the command's results."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.models.paper import PaperModel
from typicalcut.training import learn

VOLUME = np.broadcast_to(np.arange(12) // 6 * 100 + 50, (5, 10, 12)).astype(np.uint8)
SIZES = {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def imagej(axes="ZYX", **metadata):
    return {"imagej": True, "resolution": (4, 2), "metadata": {"axes": axes, **metadata}}


def ome(axes="ZYX", **metadata):
    return {"ome": True, "metadata": {"axes": axes, **SIZES, **metadata}}


def save(name, **options):
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, VOLUME, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (imagej(spacing=2, unit="micron"), (2, 0.5, 0.25)),
        (imagej(spacing=-2, unit="nm"), (0.002, 0.0005, 0.00025)),
        (imagej(spacing=300, unit="\\u00B5m", zunit="nm"), (0.3, 0.5, 0.25)),
        (imagej(spacing=3), (3, 0.5, 0.25)),
        (imagej(unit="um"), (1, 0.5, 0.25)),
        (imagej("CYX", unit="um"), (0.5, 0.25)),
        ({**imagej(spacing=2), "extratags": [(274, "H", 1, 6, False)]}, (2, 0.25, 0.5)),
        (ome(PhysicalSizeZ=2), (2, 0.5, 0.25)),
        (ome(PhysicalSizeZ=40, PhysicalSizeZUnit="nm", PhysicalSizeXUnit="µm"), (0.04, 0.5, 0.25)),
        (ome("CYX", PhysicalSizeZ=2), (0.5, 0.25)),
        (imagej(), None),
        (imagej(unit="inch"), None),
        (imagej("TYX", spacing=2, unit="um"), None),
        (imagej(spacing=0, unit="um"), None),
        (imagej(spacing="nan", unit="um"), None),
        (imagej(spacing="wide", unit="um"), None),
        (imagej(spacing=2, unit="um", zunit="sec"), None),
        (ome(), None),
        (ome("TYX", PhysicalSizeZ=2), None),
        ({"resolution": (300, 300), "metadata": None}, None),
    ],
)
def test_what_a_tiff_states(options, expected):
    save("a.tif", **options)
    assert tc.read_spacing("a.tif") == expected


@pytest.mark.parametrize(("top", "width"), [(9, 0.004), (70_000, 0.004), (9, 1e-10)])
@pytest.mark.parametrize("shape", [(4, 5), (2, 5, 6), (3, 4, 3)])
def test_labels_keep_their_spacing(shape, top, width):
    labels, spacing = np.random.default_rng(0).integers(top - 3, top, shape), (2.5, 0.65, width)
    for name in ("a.tif", "b.tif"):
        tc.write_labels(name, labels, spacing=spacing[-len(shape) :])
    assert_array_equal(tc.read_labels("a.tif"), labels)
    assert tc.read_spacing("a.tif") == spacing[-len(shape) :]
    assert Path("a.tif").read_bytes() == Path("b.tif").read_bytes()
    with pytest.raises(ValueError, match="one per axis"):
        tc.write_labels("a.tif", labels, spacing=[1])


@pytest.mark.parametrize(("option", "used"), [("", (2, 0.5, 0.25)), ("--spacing 3,1,1", (3, 1, 1))])
def test_the_file_gives_the_spacing_unless_the_user_does(monkeypatch, option, used):
    def segment(image, real=tc.segment, **options):
        seen.append(image.spacing)
        return real(image, **options)

    seen = []
    monkeypatch.setattr(tc, "segment", segment)
    save("a.tif", **imagej(spacing=2, unit="um"))
    assert main(f"segment a.tif -o out --model paper --boundaries {option}".split()) == 0
    assert main(f"evaluate a.tif a.tif --model paper --no-boundaries {option}".split()) == 0
    assert seen == [used, used]
    for kind in ("labels", "overlay", "boundaries"):
        assert tc.read_spacing(f"out/a.{kind}.tif") == used
        assert tc.read_image(f"out/a.{kind}.tif").shape[:3] == VOLUME.shape
    assert main(f"segment . -o out --model paper {option}".split()) == 0
    assert len(seen) == 2  # The stacks were known for results.


def test_learning_needs_one_ratio(monkeypatch, capsys):
    seen = []
    monkeypatch.setattr(learn, "learn_from", lambda *given: seen.append(given[1]) or PaperModel())
    for name in "abc":
        save(f"labels/{name}.tif")
    save("in/a.tif")
    save("in/b.tif", **imagej(spacing=2, unit="um"))
    save("in/c.tif", **imagej(spacing=2.1, unit="nm"))
    command = ["learn", "in", "labels", "-o", "m.json"]
    assert main([*command, "--background", "50", "--steps", "7"]) == 0
    assert seen == [learn.LearnOptions(background=True, steps=7, spacing=(2, 0.5, 0.25))]
    assert "also for 1 picture without one" in capsys.readouterr().err

    save("in/c.tif", **imagej(spacing=4, unit="um"))
    assert main(command) == 1
    assert "c.tif has spacing 4,0.5,0.25, but in/b.tif has 2,0.5,0.25" in capsys.readouterr().err
    assert main([*command, "--spacing", "3,1,1", "--photos", "--ignore", "0"]) == 0
    assert seen[-1] == learn.LearnOptions(photos=True, spacing=(3, 1, 1))
