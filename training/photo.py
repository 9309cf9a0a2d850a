"""Train the default model on the BSDS500 training split: `make photo-model BSDS=folder`.

With `--deep`, which is `make photo-deep-model`, train the one with pretrained features.
With `--keep-network`, only the edge classifier and the calibration are fitted anew.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import typicalcut as tc
from typicalcut._numba.blas import one_blas_thread
from typicalcut._numba.threads import resolve_workers
from typicalcut.training.examples import as_examples
from typicalcut.training.photos import refit_merging

MODEL = Path(__file__).resolve().parents[1] / "src/typicalcut/data/photo.json"
DRAWINGS = 66


def read_split(bsds, split):
    paths = sorted(Path(bsds, "images", split).glob("*.jpg"))
    if not paths:
        sys.exit(f"{bsds} has no images/{split}/*.jpg; name the BSDS500 data folder")
    truths = [Path(bsds, "groundTruth", split, f"{path.stem}.mat") for path in paths]
    return [tc.read_image(path) for path in paths], [tc.read_labellings(path) for path in truths]


def random_shape(height, width, rng):
    """The mask of an upright rectangle or a turned ellipse."""
    (left, top), (across, down) = rng.integers((width, height)), rng.integers(8, 90, 2)
    y, x = np.ogrid[-top : height - top, -left : width - left]
    if rng.random() < 0.5:
        return (abs(x) <= across) & (abs(y) <= down)
    turned = (x + 1j * y) * np.exp(-1j * rng.uniform(0, np.pi))
    return np.hypot(turned.real / across, turned.imag / down) <= 1


def drawing(labels, rng):
    """Flat shapes over a person's segments, a grid or nothing, so that graphics are not foreign."""
    rows, columns = np.indices(labels.shape, np.int32) // np.int32(rng.integers(24, 90))
    layouts = [
        labels.astype(np.int32),
        np.ones_like(rows),
        rows * (columns.max() + 1) + columns + 1,
    ]
    layout = rng.choice(3, p=[0.5, 0.3, 0.2])
    labels = layouts[layout].copy()
    for label in range(labels.max() + 1, labels.max() + rng.integers(3, 12)):
        labels[random_shape(*labels.shape, rng)] = label
    colors = rng.uniform(-40, 295, (labels.max() + 1, 3)).clip(0, 255)
    greyness = 1 if rng.random() < 0.25 else rng.uniform(0, 0.7)
    colors += greyness * (colors[:, :1] - colors)
    chequered = layout == 2 and rng.random() < 0.6
    image = colors[np.where(chequered & (labels == layouts[2]), (rows + columns) % 2, labels)]
    if rng.random() < 0.6:
        image = gaussian_filter(image, rng.uniform(0.4, 1), mode="mirror", axes=(0, 1))
    grain = rng.normal(0, rng.choice([0, 0, 5, 20]), (*labels.shape, 3))
    return (image + grain).clip(0, 255).astype(np.uint8), labels


def training_set(bsds):
    images, labels = read_split(bsds, "train")
    rng = np.random.default_rng(0)
    for people in labels[:: len(labels) // DRAWINGS][:DRAWINGS]:
        image, truth = drawing(people[0], rng)
        images.append(image)
        labels.append([truth])
    return images, labels


if __name__ == "__main__":
    deep = "--deep" in sys.argv[2:]
    path = MODEL.with_stem("photo-deep") if deep else MODEL
    images, labels = training_set(sys.argv[1])
    if "--keep-network" in sys.argv[2:]:
        examples = as_examples(images, labels, None, -1)
        with one_blas_thread():
            model = refit_merging(tc.load_model(path), examples, resolve_workers(None), print)
    else:
        features = "facebook/dinov2-small" if deep else None
        model = tc.learn(images, labels, photos=True, features=features, progress=True)
    model.save(path)
