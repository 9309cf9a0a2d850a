"""Labels of photos that an EXIF tag turns line up whether or not a viewer obeys the tag."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import typicalcut as tc
from typicalcut.cli.main import main

STORED = np.ones((40, 60), np.uint8)
STORED[:15, :25] = 2


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photo(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED * 100).save("photo.png", exif=exif)
    return tc.open_image("photo.png")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "as_stored"), [("a.png", imagecodecs.imread), ("a.tif", tifffile.imread)]
)
def test_written_labels_line_up_in_every_viewer(here, caplog, orientation, name, as_stored):
    image = photo(orientation)
    upright = image.pixels // 100
    tc.write_labels(name, upright, image=image, spacing=(2, 3))
    assert_array_equal(as_stored(name), STORED)
    assert_array_equal(tc.read_labels(name, image=image), upright)
    assert not caplog.text
    if name == "a.png":
        assert_array_equal(ImageOps.exif_transpose(Image.open(name)), upright)
    else:
        assert tc.read_spacing(name) == (2, 3)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_shape_of_given_labels_tells_their_frame(here, caplog, orientation):
    image = photo(orientation)
    for drawn in (STORED, image.pixels // 100):
        Image.fromarray(drawn).save("drawn.png")
        assert_array_equal(tc.read_labels("drawn.png", image=image), image.pixels // 100)
    assert not caplog.text


@pytest.mark.parametrize("orientation", [3, 6])
def test_the_commands_line_up_labels_or_say_that_they_may_not(here, capsys, orientation):
    photo(orientation)
    Image.fromarray(STORED).save("drawn.png")
    for command in [
        "segment photo.png -o out --seeds drawn.png",
        "segment photo.png -o out --mask drawn.png",
        "evaluate photo.png drawn.png --segment",
        "evaluate out/photo.labels.png drawn.png",
    ]:
        assert main(command.split()) == 0
        assert ("drawn.png may be upside down" in capsys.readouterr().err) == (orientation == 3)
    stored = imagecodecs.imread("out/photo.labels.png")
    assert tc.metrics.compare(stored, STORED).covering == 1
