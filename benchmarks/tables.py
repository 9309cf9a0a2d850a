"""Measuring objects and reporting on them, beside scikit-image."""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
from skimage.measure import regionprops_table

import typicalcut as tc
from benchmarks.measuring import duration
from typicalcut.cli import cells
from typicalcut.cli.outputs import encode_thumbnail
from typicalcut.cli.report import report_page
from typicalcut.cli.results import Origin, Results
from typicalcut.cli.summary import Entry, Findings, Sizes
from typicalcut.core.drawing import overlay
from typicalcut.core.saving import write_whole
from typicalcut.measuring.tables import encode_table

SHARED = [
    *("label", "area", "centroid", "bbox", "equivalent_diameter_area", "solidity"),
    *("axis_major_length", "axis_minor_length"),
    *(f"intensity_{name}" for name in ("mean", "min", "max", "std")),
]


def field(count, ndim=2, cell=20):
    """Discs or balls of varied size on a grid, and a dim 16-bit image of them."""
    rng, side = np.random.default_rng(0), math.ceil(count ** (1 / ndim) - 1e-9)
    places = np.indices((side * cell,) * ndim, np.int32)
    numbers = np.ravel_multi_index(places // cell, (side,) * ndim)
    radii = rng.uniform(0.25 * cell, 0.5 * cell, side**ndim).astype(np.float32)
    inside = sum((axis % cell - np.float32(cell / 2 - 0.3)) ** 2 for axis in places)
    labels = np.where((inside < radii[numbers] ** 2) & (numbers < count), numbers + 1, 0)
    pixels = rng.integers(400, 420, labels.shape, np.uint16) + np.uint16(90) * (labels > 0)
    image = tc.Image(pixels=pixels, axes="ZYX"[-ndim:], spacing=(0.5,) * ndim, unit="um")
    return labels.astype(np.int32), image


def seconds(job, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def steps(count, folder):
    """What the command does after segmenting a picture with that many objects."""
    labels, image = field(count)
    table, path = tc.measure(labels, image), folder / "a.segments.csv"

    def report():
        findings = Findings.of(
            count, np.full(count, 0.9), "objects", Sizes.of_labels(labels, image)
        )
        thumbnail = encode_thumbnail(image, labels)
        Results(path, folder / "a").save(Origin("", ""), {}, findings, thumbnail)
        return list(report_page([Entry("a.tif", ["a.labels.tif"], findings)], folder))

    jobs = {
        "`measure`": lambda: tc.measure(labels, image),
        "`NAME.segments.csv`": lambda: path.write_bytes(encode_table(table)),
        "`objects.csv`": lambda: write_whole(
            folder / "objects.csv", cells.joined([("a.tif", path)]), durable=False
        ),
        "Drawing the overlay": lambda: overlay(image.pixels, labels),
        "Thumbnail, sizes and `report.html`": report,
    }
    return {name: seconds(job, repeats=2) for name, job in jobs.items()}


def beside_scikit_image(count, ndim, cell):
    labels, image = field(count, ndim, cell)
    names = SHARED + ["perimeter", "eccentricity"] * (ndim == 2)
    ours = seconds(lambda: tc.measure(labels, image), repeats=3)
    theirs = seconds(lambda: regionprops_table(labels, image.pixels, names, spacing=image.spacing))
    return f"{duration(ours)} | {duration(theirs)} | {theirs / ours:.0f}×"


def main():
    print("\n### Tables and the report\n\n| | 10 objects | 100,000 objects |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        few, many = (steps(count, Path(folder)) for count in (10, 100_000))
    for name in few:
        print(f"| {name} | {duration(few[name])} | {duration(many[name])} |", flush=True)

    print("\n| 10,000 objects | `measure` | `regionprops_table` | Speed |\n|---|---|---|---|")
    for ndim, cell in ((2, 20), (3, 10)):
        print(f"| {ndim}D | {beside_scikit_image(10_000, ndim, cell)} |", flush=True)
