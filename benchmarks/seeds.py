"""Seeds beside scikit-image's random walker and watershed, and how soon a result responds.

`python -m benchmarks.seeds tune` searches the peers' settings on the training split.
"""

import statistics
import sys
import time
import warnings
from functools import partial

import cv2
import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.segmentation import random_walker, watershed

import typicalcut as tc
from benchmarks.datasets import folder
from benchmarks.inputs import mosaic
from training.photo import read_split


def strokes(truth):
    """In each segment of at least 400 pixels, the horizontal and the vertical line through its
    deepest point, 3 pixels wide, each as far as it stays at least half that deep."""
    seeds = np.zeros(truth.shape, np.int32)
    for number, label in enumerate(np.unique(truth), 1):
        if np.count_nonzero(truth == label) < 400:
            continue
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        cross = np.zeros(truth.shape, bool)
        cross[max(y - 1, 0) : y + 2] = cross[:, max(x - 1, 0) : x + 2] = True
        parts = ndimage.label(cross & (depth >= depth.max() / 2))[0]
        seeds[parts == parts[y, x]] = number
    return seeds


def tasks(split):
    """Each photo, with strokes from its first person's labels, and those labels."""
    images, truths = read_split(folder("bsds500"), split)
    return [(x, strokes(people[0]), people[0]) for x, people in zip(images, truths, strict=True)]


def lab(image, sigma, chroma):
    colors = rgb2lab(image) * [1, chroma, chroma]
    return cv2.GaussianBlur(colors, (0, 0), sigma) if sigma else colors


def walker(image, seeds, beta=1000, sigma=2, chroma=3):
    # The direct solver is exact, and at this size the quickest of its modes.
    with warnings.catch_warnings(action="ignore"):
        colors = lab(image, sigma, chroma)
        return random_walker(colors, seeds, beta=beta, mode="bf", channel_axis=-1)


def flooded(image, seeds, sigma=2, chroma=2, compactness=0):
    colors = lab(image, sigma, chroma).astype(np.float32)
    slopes = sum(slope**2 for slope in np.gradient(colors, axis=(0, 1)))
    return watershed(np.sqrt(slopes.sum(axis=-1)), seeds, compactness=compactness)


def ours(image, seeds):
    return tc.segment(image, seeds=seeds).labels


def scored(method, some):
    """The covering and the time of each task."""
    rows = []
    for image, seeds, truth in some:
        start = time.perf_counter()
        labels = method(image, seeds)
        seconds = time.perf_counter() - start
        rows.append((tc.metrics.compare(labels, truth).covering, seconds))
    return np.array(rows)


def tune():
    some = tasks("train")[::12]
    tried = [
        partial(flooded, sigma=sigma, chroma=chroma, compactness=compactness)
        for sigma in (1, 2, 3)
        for chroma in (2, 4)
        for compactness in (0, 0.003)
    ]
    tried += [
        partial(walker, beta=beta, sigma=sigma, chroma=chroma)
        for sigma, betas in ((0, (30, 100)), (1, (100, 300, 1000)), (2, (300, 1000, 3000)))
        for beta in betas
        for chroma in (1, 3)
    ]
    for method in tried:
        covering, seconds = scored(method, some).mean(axis=0)
        print(
            f"{method.func.__name__} {method.keywords}: {covering:.3f} {seconds:.2f} s", flush=True
        )


def quality():
    every = tasks("val")
    ours(*every[0][:2])
    methods = {"`random_walker`": walker, "`watershed`": flooded, "`segment(seeds=)`": ours}
    # They take turns on each photo, so that a busy machine slows them alike.
    rows = np.array([[scored(method, [task])[0] for method in methods.values()] for task in every])
    print("\n### Seeds on BSDS500 validation\n\n| | Covering | Best on | Time | Speed |")
    print("|---|---|---|---|---|")
    wins = np.bincount(rows[..., 0].argmax(axis=1), minlength=len(methods))
    for name, won, (covering, seconds) in zip(methods, wins, rows.mean(axis=0), strict=True):
        speed = rows[:, 0, 1].mean() / seconds
        print(f"| {name} | {covering:.3f} | {won} | {seconds * 1000:,.0f} ms | {speed:.1f}× |")


def report_delay(name, action):
    """Time `action(turn)` until it ends, or until the moment that it returns."""
    times = []
    for turn in range(21):
        start = time.perf_counter()
        end = action(turn)
        times.append(1000 * ((end if isinstance(end, float) else time.perf_counter()) - start))
    print(f"| {name} | {statistics.median(times[1:]):.1f} ms | {max(times[1:]):.1f} ms |")


def line(turn):
    y, x = np.random.default_rng(turn).integers(50, 750, 2)
    return slice(y, y + 10), slice(x, x + 200)


def latency():
    image = mosaic(1000, 1000)
    print("\n### Response on a 1 MP photo\n\n| | Median | Slowest of 20 |\n|---|---|---|")
    for model in ("photo", "paper"):
        result, seeds = tc.segment(image, model=model), np.zeros((1000, 1000), np.int32)

        def paint(turn, result=result, seeds=seeds):
            seeds[line(turn)] = turn + 1
            result.cut(seeds=seeds, level=0.5)

        report_delay(f"`cut(level=)`, {model}", lambda turn, r=result: r.cut(level=turn / 21))
        report_delay(f"`cut(seeds=)`, {model}", paint)
    in_napari(image)


def in_napari(image):
    """From the event until the layer has its new labels, and until they have been drawn."""
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    viewer.add_image(image, name="photo")
    panel = viewer.window.add_plugin_dock_widget("typicalcut")[1]

    def settle():
        while panel.busy:
            QApplication.processEvents()
            time.sleep(0.0005)
        QApplication.processEvents()

    def slide(turn):
        panel.level.value = 0.2 + turn / 70
        settle()

    def paint(turn):
        pixels = tuple(axis.ravel() for axis in np.mgrid[line(turn)])
        viewer.layers["photo strokes"].data_setitem(pixels, turn + 1)
        settle()

    panel.segment_button.native.click()
    settle()
    panel.stroke_button.native.click()
    updates = []
    viewer.layers["photo labels"].events.set_data.connect(
        lambda: updates.append(time.perf_counter()), position="last"
    )
    for name, action in (("A stroke", paint), ("The slider", slide)):
        report_delay(f"{name} in napari", lambda turn, act=action: act(turn) or updates[-1])
        report_delay(f"{name}, drawn", lambda turn, act=action: act(turn + 21))
    viewer.close()


def main():
    quality()
    latency()


if __name__ == "__main__":
    {"tune": tune, "quality": quality, "latency": latency}[sys.argv[1]]()
