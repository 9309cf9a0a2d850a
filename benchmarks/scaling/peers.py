"""What people would call instead, for the jobs that have no peer in another benchmark."""

import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks import objects, tables, teaching
from benchmarks.photos import opencv
from benchmarks.scaling.scenes import nuclei


def grid_graph(image):
    from sklearn.feature_extraction.image import img_to_graph

    return img_to_graph(image.sum(axis=-1, dtype=np.float32))


def mean_linkage(volume):
    from bioimage_cpp.segmentation import watershed

    return teaching.mean_linkage(volume, [0.4], 1.0, watershed)


def otsu_watershed(image):
    return objects.threshold_and_watershed(image, 2, True, 7)


def regionprops(given):
    return tables.regionprops_table(given[1], given[0], tables.SHARED)


@cache
def _trained_forest():
    return teaching.forest_segmenter(*([part] for part in nuclei(60_000)))


def forest(image):
    return _trained_forest()(image)


def script(folder):
    """Read, segment, and write labels and an overlay, all by OpenCV."""
    results = Path(tempfile.mkdtemp(dir="."))
    for path in folder.iterdir():
        image = cv2.imread(path)
        labels = opencv(image).astype(np.uint16)
        image[cv2.dilate(labels, np.ones((2, 2), np.uint8)) != labels] = 0, 235, 255
        cv2.imwrite(results / f"{path.stem}.labels.png", labels)
        cv2.imwrite(results / f"{path.stem}.overlay.png", image)
