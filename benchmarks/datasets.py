"""The public data sets, from the folder that the DATA variable names."""

import os
import sys
from pathlib import Path

import typicalcut as tc


def folder(name):
    path = Path(os.environ.get("DATA", "../shared/data"), name)
    if not path.is_dir():
        sys.exit(f"{path} is missing; set DATA to the folder that holds {name}")
    return path


def nuclei(split):
    paths = sorted((folder("nuclei") / split / "images").iterdir())
    truths = [path.parents[1] / "labels" / path.name for path in paths]
    return [tc.read_image(path) for path in paths], [tc.read_labels(path) for path in truths]
