"""ROIs in both directions, against ImageJ itself."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import typicalcut as tc

JAR = Path("/usr/share/java/ij.jar")
SIZE = (60, 80)
KINDS = """rectangle fine-rectangle rounded oval fine-oval polygon freehand traced ellipse rotated
composite curved spline"""
STACK = np.random.default_rng(0).choice([0, 1, 1, 1, 1, 2, 300], (3, *SIZE))
STACK[1, 5:9, 5:20] = 7
pytestmark = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("javac")), reason="needs Debian's libij-java and a JDK"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imagej")
    tc.write_labels(folder / "ours.zip", STACK)
    source = Path(__file__).with_name("Rois.java")
    subprocess.run(["java", "-Djava.awt.headless=true", "-cp", JAR, source], cwd=folder, check=True)
    return folder


def test_imagej_fills_our_rois_to_the_same_labels(folder):
    assert_array_equal(tc.read_image(folder / "ours.tif"), STACK)


def test_our_rois_come_back_after_imagej_has_saved_them(folder):
    assert_array_equal(tc.read_labels(folder / "again.zip", shape=STACK.shape), STACK)


@pytest.mark.parametrize("kind", KINDS.split())
def test_we_fill_imagejs_rois_as_it_does(folder, kind):
    for number in range(20):
        ours = tc.read_labels(folder / f"{kind}-{number}.roi", shape=SIZE)
        theirs = tc.read_image(folder / f"{kind}-{number}.tif")
        assert theirs.any() and np.count_nonzero(ours != theirs) == 0


def test_positions_in_a_hyperstack(folder):
    labels = tc.read_labels(folder / "placed.roi", shape=(4, 3, *SIZE))
    assert np.argwhere(labels).tolist() == [[3, 1, 6, 5]]
