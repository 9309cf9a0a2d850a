"""Patterns, outlines and other programs' folders, in the commands that pair files."""

import json
from pathlib import Path

import numpy as np
import pytest
from scenes import save_as

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.cli.pairing import pair_files

LABELS = np.broadcast_to((np.arange(30) // 10).astype(np.uint8), (20, 30))

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def touch(names):
    for name in names.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def pairs(first="a", second="b", **options):
    found = pair_files(Path(first), Path(second), **options)
    return "; ".join(" ".join(path.as_posix() for path in [one, *more]) for one, more in found)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def save_pickle(name):
    np.save(name, {"masks": LABELS, "trap": Trap()})


@pytest.mark.parametrize(
    ("names", "second", "pattern", "expected"),
    [
        ("a/x.png b/x_cells.png b/x_nuclei.png", "b", "{name}_cells.png", "a/x.png b/x_cells.png"),
        ("a/x.png a/X_Own.png a/x_mask.png", "a", "{name}_own.*", "a/x.png a/X_Own.png"),
        (
            "a/x.png a/x_masks.png a/x_cp_masks.png",
            "a",
            "{name}_masks.png",
            "a/x.png a/x_masks.png",
        ),
        ("a/x.png a/x.labels.png", "a", "{name}.labels.png", "a/x.png a/x.labels.png"),
        ("a/x.png b/x.labels.png b/x.rois.zip", "b", "{name}.rois.zip", "a/x.png b/x.rois.zip"),
        ("a/x.png b/x/RoiSet.zip", "b", "{name}/RoiSet.zip", "a/x.png b/x/RoiSet.zip"),
        (
            "a/t01.tif a/key.png b/seg01.tif",
            "b",
            "t{name}.tif=seg{name}.tif",
            "a/t01.tif b/seg01.tif",
        ),
        ("a/x.h5", "a", "{name}.h5={name}.h5", "a/x.h5 a/x.h5"),
        (
            "a/p/x.png a/q/x.png b/p/mx.png b/q/mx.png",
            "b",
            "m{name}.png",
            "a/p/x.png b/p/mx.png; a/q/x.png b/q/mx.png",
        ),
        ("a/x.png a/x.json a/model.json", "a", None, "a/x.png a/x.json"),
        ("a/x.ome.tif b/x_RoiSet.zip b/backup.zip", "b", None, "a/x.ome.tif b/x_RoiSet.zip"),
        ("a/x_roi.png a/x_roi_mask.png", "a", None, "a/x_roi.png a/x_roi_mask.png"),
        ("a/x.png b/x.png b/x.geojson", "b", None, "a/x.png b/x.png"),
        ("a/sea_flows.png b/sea_flows.png", "b", None, "a/sea_flows.png b/sea_flows.png"),
    ],
)
def test_layouts(names, second, pattern, expected):
    touch(names)
    assert pairs("a", second, pattern=pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("masks.png", "needs {name} once"),
        ("../{name}.png", "within the folder"),
        ("{name}.zip", "nothing in this folder is named like {name}.zip"),
        ("{name}_m.png", "y_m.png: no result for it"),
    ],
)
def test_a_pattern_that_does_not_fit_is_named(capsys, pattern, message):
    touch("a/x.png b/x_m.png b/y_m.png")
    assert main(["evaluate", "a", "b", "--pair", pattern]) == 1
    assert message in capsys.readouterr().err


def test_a_folder_as_cellpose_leaves_it():
    touch("a/x.ome.tif a/x.ome_cp_masks.png a/x.ome_flows.tif a/x.ome_dP_cp_masks.tif")
    touch("a/x.ome_cp_output.png a/x.ome_outlines.png a/x.ome_rois.zip a/x.ome_cp_outlines.txt")
    save_pickle("a/x.ome_seg.npy")
    assert pairs("a", "a") == "a/x.ome.tif a/x.ome_cp_masks.png"
    touch("a/x_masks.tif")
    assert pairs("a", "a") == "a/x.ome.tif a/x_masks.tif"
    assert pairs("a", "a", results=True) == "a/x.ome_cp_masks.png a/x_masks.tif"
    touch("a/y.tif a/y_cp_masks.png")
    with pytest.raises(ValueError, match=r"y\.tif: no labels"):
        pairs("a", "a")


def test_cellposes_pickle_is_explained_and_never_loaded(capsys):
    save_as("a/x.png", LABELS)
    save_pickle("a/x_seg.npy")
    assert main(["learn", "a", "a", "-o", "model.json"]) == 1
    assert "is a pickle" in capsys.readouterr().err and not Path("ran").exists()
    np.save("a/x_seg.npy", LABELS)
    assert main(["evaluate", "a", "a"]) == 0


def test_every_kind_of_outline_is_scored(capsys):
    save_as("a/x.labels.png a/y.labels.png", LABELS)
    Path("b").mkdir()
    tc.write_labels("b/x.zip", LABELS)
    tc.write_labels("b/y.geojson", LABELS)
    images = [{"id": name, "file_name": f"{name}.jpg"} for name in "xy"]
    objects = [[[x, 0, x + 10, 0, x + 10, 20, x, 20]] for x in (10, 20)]
    annotations = [{"image_id": name, "segmentation": each} for name in "xy" for each in objects]
    Path("coco.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    perfect = tc.metrics.evaluate([LABELS] * 2, [LABELS] * 2, boundaries=True)
    for folders in [("a", "b"), ("a", "coco.json"), ("b", "a")]:
        assert main(["evaluate", *folders]) == 0
        assert capsys.readouterr().out == f"2 pictures\n{perfect}\n"
    save_as("a/z.png", LABELS)
    assert main(["evaluate", "a", "coco.json"]) == 1
    assert "lists no pictures named like z.png" in capsys.readouterr().err
