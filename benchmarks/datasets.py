"""The public data sets, from the folder that the DATA variable names."""

import os
import runpy
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import typicalcut as tc

# SETS="emps pebbles" picks some.
SETS = os.environ.get("SETS", "").split() or [
    *["axons_sem", "cornea", "dsb_mixed", "emps", "metal_grains", "metal_powder", "monuseg"],
    *["pebbles", "vnc_em", "embryo_nuclei_3d", "fibsem_neurons_3d", "plant_cells_3d"],
]


def folder(name):
    path = Path(os.environ.get("DATA", "../shared/data"), name)
    if not path.is_dir():
        sys.exit(f"{path} is missing; set DATA to the folder that holds {name}")
    return path


@cache
def suite():
    """The definition of the object sets' scores, which comes with them."""
    return SimpleNamespace(**runpy.run_path(str(folder("objects") / "suite.py")))


class ObjectSet:
    def __init__(self, name):
        self._folder = folder("objects") / name
        about = suite().about(self._folder)
        self.zero, self.spacing, self.may_ship = about["zero"], about["spacing"], about["may_ship"]

    def pairs(self, split):
        return suite().pairs(self._folder / split)

    def f1(self, found, pairs):
        counts = [suite().counts(x, t, self.zero) for x, (_, t) in zip(found, pairs, strict=True)]
        return suite().f1(counts)[0]


def nuclei(split):
    paths = sorted((folder("nuclei") / split / "images").iterdir())
    truths = [path.parents[1] / "labels" / path.name for path in paths]
    return [tc.read_image(path) for path in paths], [tc.read_labels(path) for path in truths]
