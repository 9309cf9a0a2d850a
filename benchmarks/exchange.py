"""Writing and reading outlines, beside GDAL's tracing and filling."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from rasterio import features

import typicalcut as tc
from benchmarks.measuring import duration
from benchmarks.tables import field
from typicalcut.io.outlines.tracing import trace


def write_with_gdal(path, labels):
    found = [
        {"type": "Feature", "geometry": geometry, "properties": {"label": int(label)}}
        for geometry, label in features.shapes(labels, labels > 0)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": found}))


def read_with_gdal(path, shape):
    found = json.loads(path.read_text())["features"]
    shapes = [(feature["geometry"], feature["properties"]["label"]) for feature in found]
    return features.rasterize(shapes, shape, dtype="int32")


def cpu_times(labels, folder):
    ours, rois, theirs = (Path(folder, name) for name in ("a.geojson", "a.zip", "b.geojson"))
    jobs = {
        "Trace": partial(trace, labels),
        "Write GeoJSON": partial(tc.write_labels, ours, labels),
        "The same with rasterio and json": partial(write_with_gdal, theirs, labels),
        "Read GeoJSON": partial(tc.read_labels, ours, shape=labels.shape),
        "The same with json and rasterio": partial(read_with_gdal, ours, labels.shape),
        "Write ROIs": partial(tc.write_labels, rois, labels),
        "Read ROIs": partial(tc.read_labels, rois, shape=labels.shape),
    }
    times = {}
    for name, job in jobs.items():
        start = time.process_time()
        found = job()
        times[name] = time.process_time() - start
        assert not isinstance(found, np.ndarray) or np.array_equal(found, labels)
    return times


def main():
    with tempfile.TemporaryDirectory() as folder:
        _warm_up, few, many = (cpu_times(field(n)[0], folder) for n in (10, 10, 100_000))
    print("\n### Outlines\n\n| CPU time | 10 objects | 100,000 objects |\n|---|---|---|")
    for name in few:
        print(f"| {name} | {duration(few[name])} | {duration(many[name])} |")
