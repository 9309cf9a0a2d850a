"""What the model learns from: drawn scenes, and the training splits of the sets that may ship."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

from typicalcut.preprocessing.exposure import ZScore

SPLITS = ("teach", "more")
# How often each set is drawn from. Those with few pictures would be learned by heart.
SHARES = {
    "axons_sem": 9,
    "dsb_mixed": 25,
    "embryo_nuclei_3d": 6,
    "emps": 18,
    "fibsem_neurons_3d": 10,
    "metal_grains": 12,
    "metal_powder": 8,
    "pebbles": 8,
    "plant_cells_3d": 4,
}


class Labelled(NamedTuple):
    pixels: np.ndarray  # channels last
    labels: np.ndarray  # int32; 0 is the background, and -1 is unknown
    spacing: tuple[float, ...]


def read_set(data: Path, name: str) -> list[Labelled]:
    folder = data / "objects" / name
    if not folder.is_dir():
        sys.exit(f"{folder} is missing; name the folder of the public data sets")
    about = json.loads((folder / "about.json").read_text())
    assert about["may_ship"], f"built-in weights may not be trained on {name}"
    examples = []
    for path in sorted(path for split in SPLITS for path in folder.glob(f"{split}/images/*")):
        labels = _read(path.parents[1] / "labels" / path.name).astype(np.int32)
        if about["zero"] == "unlabelled":
            labels[labels == 0] = -1
        pixels = _read(path).reshape(*labels.shape, -1)[..., :3]
        examples.append(Labelled(pixels, labels, tuple(about["spacing"] or [1] * labels.ndim)))
    return examples


def _read(path: Path) -> np.ndarray:
    return tifffile.imread(path) if path.suffix == ".tif" else np.array(Image.open(path))


def z_scores(pixels: np.ndarray) -> np.ndarray:
    rows = pixels.reshape(-1, pixels.shape[-1]).astype(np.float32)
    return ZScore.of(rows[:: max(1, len(rows) // 16_000) | 1], rows)(pixels)
