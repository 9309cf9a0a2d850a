"""The plugin in a real napari window. Without a screen, run these under `xvfb-run`."""

import os
import sys
import threading
import time

import numpy as np
import pytest
from PIL import Image
from scenes import field, shadow_scene

import typicalcut as tc
from typicalcut.cli.main import main

napari = pytest.importorskip("napari", reason='needs the extra: pip install ".[napari]"')
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("needs a display: run under xvfb-run", allow_module_level=True)

from napari.settings import get_settings  # noqa: E402
from napari.utils.notifications import notification_manager  # noqa: E402
from qtpy.QtCore import QEvent, QPoint, Qt  # noqa: E402
from qtpy.QtTest import QTest  # noqa: E402
from qtpy.QtWidgets import QApplication, QFileDialog  # noqa: E402

IMAGE, CELLS, _ = shadow_scene(0)


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    get_settings(tmp_path_factory.mktemp("napari") / "settings.yaml")
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window, monkeypatch):
    escaped = []  # Qt passes what a slot raises to this hook, and carries on.
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: escaped.append(error))
    yield window
    window.layers.clear()
    assert not escaped


@pytest.fixture
def panel(viewer):
    dock, panel = viewer.window.add_plugin_dock_widget("typicalcut")
    yield panel
    settle(panel)
    if viewer.window.dock_widgets:
        viewer.window.remove_dock_widget(dock)


def settle(panel):
    deadline = time.monotonic() + 300
    while panel.busy:
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.002)


def press(panel, name):
    button = getattr(panel, f"{name}_button")
    assert button.enabled
    QTest.mouseClick(button.native, Qt.MouseButton.LeftButton)
    settle(panel)


def dab(viewer, panel, *places):
    press(panel, "stroke")
    for place in places:
        viewer.layers.selection.active.paint(place, viewer.layers.selection.active.selected_label)
    settle(panel)


@pytest.fixture
def segmented(viewer, panel):
    viewer.add_image(IMAGE, name="a")
    press(panel, "segment")
    return tc.segment(IMAGE)


def test_segment_and_slide(viewer, panel, segmented):
    assert (viewer.layers["a labels"].data == segmented.labels).all()
    assert (viewer.layers["a boundaries"].data == segmented.boundaries).all()
    assert [layer.name for layer in panel.image.choices] == ["a"]
    for level in (0.9, 0.3, 0.7, 0.02):  # quicker than the cuts
        panel.level.value = level
    settle(panel)
    finer = segmented.cut(level=0.02)
    assert (viewer.layers["a labels"].data == finer.labels).all()
    assert panel.count.value == f"{finer.n_segments} segments"
    press(panel, "segment")
    assert len(viewer.layers) == 3


def test_a_drag_of_the_mouse_merges(viewer, panel, segmented):
    press(panel, "stroke")
    canvas = viewer.window._qt_viewer.canvas.native
    left, right = (canvas.rect().center() + QPoint(way * canvas.width() // 4, 0) for way in (-1, 1))
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=left)
    QTest.mouseMove(canvas, right)
    QTest.qWait(100)
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=right)
    settle(panel)
    painted = viewer.layers["a strokes"].data > 0
    assert len(set(segmented.labels[painted])) > 1
    assert len(set(viewer.layers["a labels"].data[painted])) == 1


def test_split_undo_share_out_and_delete(viewer, panel, segmented):
    places = np.argwhere(segmented.labels == 1)[[0, -1]]
    for place in places:
        dab(viewer, panel, place)
    labels, strokes = viewer.layers["a labels"], viewer.layers["a strokes"]
    assert labels.data.max() == segmented.n_segments + 1
    for step, extra in ((strokes.undo, 0), (strokes.redo, 1)):
        step()
        settle(panel)
        assert labels.data.max() == segmented.n_segments + extra
    panel.level.value = 0.1
    settle(panel)
    assert (labels.data == segmented.cut(seeds=strokes.data, level=0.1).labels).all()
    panel.share_out.value = True
    settle(panel)
    assert labels.data.max() == 2 and not panel.level.enabled
    viewer.layers.remove(strokes)
    settle(panel)
    assert (labels.data == segmented.cut(level=0.1).labels).all()


def test_edited_labels_are_kept_and_deleted_ones_return(viewer, panel, segmented):
    viewer.layers["a labels"].paint((5, 5), 99)
    panel.level.value = 0.2
    settle(panel)
    assert viewer.layers["a edited"].data[5, 5] == 99
    viewer.layers.remove("a labels")
    panel.level.value = 0.5
    settle(panel)
    assert (viewer.layers["a labels"].data == segmented.labels).all()
    viewer.layers.remove("a")
    assert not (panel.level.enabled or panel.stroke_button.enabled or panel.segment_button.enabled)


def test_volume_keeps_its_place_and_spacing(viewer, panel):
    volume = np.stack([np.add.outer(*[np.arange(32, dtype=np.uint8) // 16 * 100] * 2)] * 8)
    viewer.add_image(volume, name="v", scale=(3, 1, 1), translate=(0, 5, 7))
    press(panel, "segment")
    labels = viewer.layers["v labels"]
    assert (labels.data == tc.segment(volume, spacing=(3, 1, 1)).labels).all()
    assert list(labels.scale) == [3, 1, 1] and list(labels.translate) == [0, 5, 7]
    assert labels.data[0, 0, 0] != labels.data[7, 31, 31]
    dab(viewer, panel, (0, 0, 0), (7, 31, 31))
    assert labels.data[0, 0, 0] == labels.data[7, 31, 31]


def test_each_image_keeps_its_result(viewer, panel, segmented):
    viewer.open_sample("typicalcut", "coffee")
    panel.image.value = viewer.layers["coffee"]
    assert not panel.level.enabled and not panel.count.value
    press(panel, "segment")
    coffee = viewer.layers["coffee labels"].data.copy()
    panel.image.value = viewer.layers["a"]
    panel.level.value = 1
    settle(panel)
    assert viewer.layers["a labels"].data.max() == 1
    assert (viewer.layers["coffee labels"].data == coffee).all()


def test_learn_save_and_open(viewer, panel, tmp_path, monkeypatch):
    path = str(tmp_path / "cells.json")
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (path, ""))
    viewer.add_image(IMAGE, name="a")
    viewer.add_labels(CELLS)
    assert not panel.save_button.enabled
    for name in ("learn", "save", "open", "segment"):
        press(panel, name)
    assert panel.model.value == "cells"
    labels = viewer.layers["a labels"].data
    assert tc.metrics.compare(labels, CELLS).covering > 0.9
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    assert main(["segment", str(tmp_path / "a.png"), "-o", str(tmp_path), "--model", path]) == 0
    assert (tc.read_labels(tmp_path / "a.labels.png") == labels).all()


def test_painting_teaches_over_several_images_and_objects_keep_their_colours(
    viewer, panel, monkeypatch
):
    monkeypatch.setattr("typicalcut.napari.painting.QUICK_STEPS", 6)
    counts, learn = [], tc.learn
    monkeypatch.setattr(tc, "learn", lambda x, *y, **z: counts.append(len(x)) or learn(x, *y, **z))
    for seed in (0, 1):
        image, truth = field(seed)
        panel.image.value = viewer.add_image(image, name=str(seed))
        colours = []
        for label in (1, 2):
            press(panel, "object")
            centre = np.argwhere(truth == label).mean(axis=0).round().astype(int)
            viewer.layers.selection.active.paint(centre, 2)
            settle(panel)
            shown = viewer.layers[f"{seed} labels"]
            colours.append(shown.get_color(shown.data[tuple(np.argwhere(truth == 5)[99])]))
        assert tc.metrics.compare(shown.data, truth, background=0).instance_f1 > 0.9
        assert (
            np.array_equal(*colours) and viewer.layers.selection.active.name == f"{seed} examples"
        )
    assert counts == [1, 1, 2, 2] and panel.model.value == "painted" and panel.save_button.enabled


def test_learning_shows_progress_off_the_interface_thread_and_stops(viewer, panel, monkeypatch):
    seen = {}

    def endless(image, labels, *, progress, **options):
        seen.update(options, thread=threading.current_thread())
        for _ in range(6000):
            progress("step 1")
            time.sleep(0.01)

    monkeypatch.setattr(tc, "learn", endless)
    viewer.add_image(IMAGE)
    viewer.add_labels(CELLS - 1)
    panel.learn_button.native.click()
    while panel.busy and panel.status.value != "Learning: step 1":
        QApplication.processEvents()
    assert panel.progress.visible and not panel.learn_button.enabled
    press(panel, "stop")
    assert seen["background"] == 0 and seen["thread"] is not threading.current_thread()
    assert panel.status.value == "Stopped." and panel.learn_button.enabled
    assert not panel.progress.visible


@pytest.mark.parametrize(
    ("image", "button", "message"),
    [
        (np.where(np.eye(30), np.nan, 1), "segment", "NaN"),
        (np.zeros((2, 8, 8, 8)), "segment", "4 axes"),
        (IMAGE[:40], "learn", "the labels have shape"),
        (IMAGE, "open", "cannot read"),
    ],
)
def test_errors_are_messages(viewer, panel, monkeypatch, image, button, message):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (__file__, ""))
    viewer.add_image(image)
    viewer.add_labels(CELLS)
    press(panel, button)
    assert message in panel.status.value and panel.segment_button.enabled
    assert message in notification_manager.records[-1].message


def test_a_closed_panel_leaves_the_layers_alone(viewer, panel, segmented):
    dab(viewer, panel, (0, 0))
    panel.native.parent().destroyOnClose()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    viewer.layers["a strokes"].paint((63, 63), 1)
    settle(panel)
    assert (viewer.layers["a labels"].data == segmented.labels).all()


def test_labels_follow_the_present_scale_translation_and_units(viewer, panel):
    image = viewer.add_image(IMAGE, name="a", scale=(1, 250), units=("um", "nm"))
    press(panel, "segment")
    labels = viewer.layers["a labels"]
    assert (labels.data == tc.segment(IMAGE, spacing=(4, 1)).labels).all()
    image.scale, image.translate, image.units = (2, 2), (5, 7), ("mm", "mm")
    press(panel, "segment")
    assert (labels.data == tc.segment(IMAGE).labels).all()
    for layer in (labels, viewer.layers["a boundaries"]):
        assert [*layer.scale, *layer.translate] == [2, 2, 5, 7] and layer.units == image.units


def test_axes_of_length_one_do_not_count(viewer, panel):
    viewer.add_image(IMAGE[None, None], name="a", rgb=True)
    press(panel, "segment")
    assert np.array_equal(viewer.layers["a labels"].data, tc.segment(IMAGE).labels[None, None])


def test_an_axis_labelled_as_time_is_not_depth(viewer, panel):
    frames = np.stack([IMAGE[..., 0], IMAGE[::-1, :, 1]])
    viewer.add_image(frames, name="a", axis_labels=("time", "y", "x"), units=("s", "um", "um"))
    press(panel, "segment")
    assert np.array_equal(viewer.layers["a labels"].data, tc.segment(frames, axes="TYX").labels)
