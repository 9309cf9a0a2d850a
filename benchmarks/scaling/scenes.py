"""Inputs of about `n` pixels, nodes or files, and the models that some cases need."""

import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage, sparse, spatial

import typicalcut as tc
from benchmarks.inputs import mosaic
from benchmarks.volumes import from_labels


def _rng():
    return np.random.default_rng(0)


def _sides(n, ndim=2):
    return (round(n ** (1 / ndim)),) * ndim


def photo(n):
    return mosaic(*_sides(n))


def noise(n, channels=3):
    return _rng().integers(0, 256, (*_sides(n), channels), np.uint8)


def blank(n):
    return np.full((*_sides(n), 3), 200, np.uint8)


def graphic(n):
    """Discs and boxes of flat colour on white."""
    image, rng = np.full((*_sides(n), 3), 255, np.uint8), _rng()
    for turn in range(24):
        centre, reach = rng.integers(len(image), size=2), int(len(image) * rng.uniform(0.03, 0.12))
        color = rng.integers(256, size=3).tolist()
        if turn % 2:
            cv2.circle(image, centre, reach, color, -1)
        else:
            cv2.rectangle(image, centre - reach, centre + reach, color, -1)
    return image


def strip(n, height=32):
    return mosaic(height, n // height)


def spectral(n, channels=32):
    """A photo's colours mixed into many noisy channels of 12 bits."""
    mixed = photo(n) @ _rng().uniform(0, 5, (3, channels)).astype(np.float32)
    return mixed.astype(np.uint16) + noise(n, channels) // 4


def cells(n, ndim=2, size=400, seed=0):
    """Labels of about `size` pixels each."""
    rng, marks = np.random.default_rng(seed), np.zeros(_sides(n, ndim), np.int32)
    count = marks.size // size
    marks.flat[rng.choice(marks.size, count, replace=False)] = np.arange(1, count + 1)
    nearest = ndimage.distance_transform_edt(
        marks == 0, return_distances=False, return_indices=True
    )
    return marks[tuple(nearest)]


def two_labellings(n, ndim=2, size=400):
    truth = cells(n, ndim, size)
    return np.stack([np.roll(truth, 2, axis=-1), truth])


def specks(n):
    """Every pixel is a segment."""
    return _rng().permutation(math.prod(_sides(n))).astype(np.int32).reshape(_sides(n)) + 1


def stained(n, ndim=2):
    """A noisy picture of cells with bright walls, and its labels."""
    labels = cells(n, ndim, 20**ndim)
    walls = ndimage.uniform_filter((ndimage.maximum_filter(labels, 2) != labels) * 1.0, 3)
    return (walls + _rng().normal(0.1, 0.08, walls.shape)).clip(0, 1).astype(np.float32), labels


def nuclei(n):
    """A noisy picture of bright objects on a dark background, and its labels."""
    labels = cells(n)
    labels[(ndimage.maximum_filter(labels, 3) != labels) | (labels % 3 > 0)] = 0
    glow = ndimage.uniform_filter((labels > 0) * 1500.0, 3) + 200
    return _rng().poisson(glow).astype(np.uint16), labels


def dabs(n):
    """In some of the objects of `nuclei`."""
    labels = nuclei(n)[1]
    return (ndimage.binary_erosion(labels > 0, iterations=4) & (labels % 9 == 0)).astype(np.int32)


def strokes(image):
    seeds = np.zeros(image.shape[:2], np.int32)
    for number, (y, x) in enumerate(_rng().integers(0.9 * len(image), size=(20, 2)), 1):
        seeds[y : y + 3, x : x + len(image) // 10] = number
    return seeds


def holes(image):
    return ndimage.zoom(_rng().random((20, 20)) > 0.3, len(image) / 20, order=0)


def affinities(n):
    return from_labels(cells(n, 3, 8000), 1.5, 0)


def noise_affinities(n):
    return _rng().random((6, *_sides(n, 3)), np.float32)


def neighbours(n):
    """Points in the plane, each joined to its ten nearest."""
    points = _rng().random((n, 2))
    nearest = spatial.KDTree(points).query(points, 11)[1][:, 1:].astype(np.int32)
    starts = np.arange(0, 10 * n + 1, 10, dtype=np.int32)
    matrix = sparse.csr_array((np.ones(10 * n), nearest.ravel(), starts), (n, n))
    return (matrix + matrix.T) / 2


_LESSONS = {
    "nuclei": lambda: tc.learn(*nuclei(250_000), background=0, steps=200),
    "volume": lambda: tc.learn(*stained(250_000, 3), steps=100),
    "single-level": lambda: tc.learn(*nuclei(20_000), basis="color"),
}


def model_file(name):
    """It is learned once, by the first case that asks for it."""
    path = Path(f"{name}.json")
    if not path.exists():
        _LESSONS[name]().save(path)
    return path


def saved(array, suffix):
    """The path of a new file, alone in its folder."""
    return folder_of([array], suffix) / f"0{suffix}"


def folder_of(arrays, suffix):
    import tifffile

    folder = Path(tempfile.mkdtemp(dir="."))
    for index, array in enumerate(arrays):
        (tifffile.imwrite if suffix == ".tif" else cv2.imwrite)(folder / f"{index}{suffix}", array)
    return folder


def thumbnails(count):
    corners = _rng().integers(0, 950, (count, 2))
    whole = mosaic(1000, 1000)
    return [whole[y : y + 48, x : x + 48].copy() for y, x in corners]
