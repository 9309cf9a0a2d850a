"""From pixels to labels, beside OpenCV and scikit-image."""

from functools import partial

import typicalcut as tc
from benchmarks.measuring import compare


def opencv(image, scale=300):
    import cv2

    return cv2.ximgproc.segmentation.createGraphSegmentation(0.8, scale, 200).processImage(image)


def felzenszwalb(image):
    import skimage.segmentation

    return skimage.segmentation.felzenszwalb(image, scale=300, sigma=0.8, min_size=200)


def typical_cut(image, **options):
    return tc.typical_cut(tc.color_affinity(image), temperature=0.06, **options).labels


def segment(image, **options):
    return tc.segment(image, **options).labels


CONTENDERS = {
    "OpenCV graph segmentation": opencv,
    "scikit-image `felzenszwalb`": felzenszwalb,
    "`segment`": segment,
    '`segment(model="photo")`': partial(segment, model="photo"),
    "`typical_cut`, 10 sweeps": partial(typical_cut, max_iterations=10),
    "`typical_cut`, 10 sweeps, one thread": partial(typical_cut, max_iterations=10, workers=1),
    "`typical_cut`, to convergence": typical_cut,
    '`segment(model="paper")`': partial(segment, model="paper"),
}


def main():
    from benchmarks.datasets import folder
    from benchmarks.inputs import enlarged, mosaic

    small = [*map(tc.read_image, sorted(folder("bsds500").rglob("val/*.jpg"))[1::2])]
    compare(f"{len(small)} photos at 481×321", CONTENDERS, small, repeats=3)
    compare("A 12 MP mosaic", CONTENDERS, [mosaic(3000, 4000)], repeats=3)
    faster = {name: run for name, run in CONTENDERS.items() if run is not felzenszwalb}
    compare("One photo enlarged to 12 MP", faster, [enlarged(3000, 4000)], repeats=3)
