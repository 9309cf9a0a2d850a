"""The table of cases. `make(size)` is not timed; the job and its peers take what it returns."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import typicalcut as tc
from benchmarks import exchange, normalized, photos, scoring, seeds, volumes
from benchmarks.scaling import peers
from benchmarks.scaling import scenes as s
from typicalcut.cli.main import main


class Case(NamedTuple):
    size: int
    make: Callable
    job: Callable
    peers: dict | None = None


def segment(**options):
    return lambda image: tc.segment(image, **options)


def taught(name, make):
    return lambda n: (make(n), tc.load_model(s.model_file(name)))


def with_model(given):
    return tc.segment(given[0], model=given[1])


def beside(make, extra):
    """An image, and what `extra` makes of it."""
    return lambda n: (image := make(n), extra(image))


def result(make=s.photo, **options):
    return lambda n: tc.segment(make(n), **options)


def stroked(**options):
    return beside(result(**options), lambda found: s.strokes(found.labels))


def graph(make=s.photo):
    return lambda n: tc.color_affinity(make(n))


def tiles(image, model=None):
    import dask.array as da

    return tc.segment(da.from_array(image), model=model)


def weights(n):
    import torch

    labels = torch.from_numpy(s.cells(n))
    return torch.randn(2, *labels.shape, generator=torch.manual_seed(0)), labels


def tensor_correlations(given):
    from typicalcut.torch import correlations

    return correlations(given[0])


def tensor_loss(given):
    from typicalcut.torch import TypicalCutLoss

    TypicalCutLoss()(given[0].requires_grad_(), given[1]).backward()


def save_and_load(given):
    for _ in range(given[0]):
        given[1].save("saved.json")
        tc.load_model("saved.json")


def command(line):
    """It runs within the process, as `benchmarks/command.py` times the start."""

    def job(given):
        paths = given if isinstance(given, tuple) else [given]
        arguments = line.format(*paths, out=Path(tempfile.mkdtemp(dir="."), "out")).split()
        with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
            if main(arguments):
                raise RuntimeError(said.getvalue())

    return job


def in_folder(make, suffix=".png"):
    return lambda n: s.folder_of([make(n)], suffix)


def in_files(make):
    return lambda n: tuple(s.saved(array, ".tif") for array in make(n))


def write(suffix):
    return lambda labels: tc.write_labels(f"written{suffix}", labels)


def outlines(suffix):
    def make(n):
        write(suffix)(labels := s.cells(n))
        return Path(f"written{suffix}"), labels.shape

    return make


def read_outlines(given):
    return tc.read_labels(given[0], shape=given[1])


def micrograph(n):
    return s.nuclei(n)[0]


def first(job):
    return lambda given: job(given[0])


def volume(n):
    return s.stained(n, 3)[0]


N = 250_000
OPENCV = {"OpenCV": photos.opencv}
FOREST = {"random forest": first(peers.forest)}
LINKAGE = {"bioimage-cpp": peers.mean_linkage}
VI = {"scikit-image": scoring.skimage_vi}
FLOW = {"SciPy": scoring.scipy_flow}
SPECTRAL = {"scikit-learn": partial(normalized.scikit_learn, solver="amg")}
SCRIPT = {"OpenCV": peers.script}
PAPER, OBJECTS = segment(model="paper"), segment(model="objects")
SEGMENT = "segment {} -o {out}"
OUTPUTS = SEGMENT + " --csv --boundaries --mean-colors"

# fmt: off
CASES = {
    "photo/photo": Case(N, s.photo, segment(), OPENCV),
    "photo/noise": Case(N, s.noise, segment(), OPENCV),
    "photo/smooth-graphic": Case(N, lambda n: cv2.blur(s.graphic(n), (2, 2)), segment(), OPENCV),
    "photo/thin": Case(N, s.strip, segment(), OPENCV),
    "photo/thin-row": Case(40_000, partial(s.strip, height=1), segment(model="photo"), OPENCV),
    "photo/thin-column": Case(
        40_000, lambda n: s.strip(n, 1).swapaxes(0, 1).copy(), segment(model="photo"), OPENCV),
    "photo/tiny": Case(
        50, s.thumbnails, lambda some: [*map(tc.segment, some)],
        {"OpenCV": lambda some: [*map(photos.opencv, some)]}),
    "photo/channels": Case(N // 2, s.spectral, segment(channel_axis=-1), OPENCV),
    "photo/float": Case(N, lambda n: s.photo(n) ** 0.9 / 150, segment(), OPENCV),
    "photo/mask": Case(N, beside(s.photo, s.holes), lambda x: tc.segment(x[0], mask=x[1])),
    "photo/seeds": Case(
        N, beside(s.photo, s.strokes), lambda x: tc.segment(x[0], seeds=x[1]),
        {"scikit-image": lambda x: seeds.flooded(*x)}),
    "photo/n_segments": Case(N, s.photo, segment(n_segments=12)),
    "photo/million": Case(N, s.photo, lambda x: tc.segment(x, n_segments=x[..., 0].size * 2 // 5)),
    "photo/min_size": Case(N, s.photo, segment(min_size=5000)),
    "flat/graphic": Case(N, s.graphic, segment(), OPENCV),
    "flat/blank": Case(N, s.blank, segment(), OPENCV),
    "paper/photo": Case(N, s.photo, PAPER, OPENCV),
    "paper/noise": Case(N, s.noise, PAPER, OPENCV),
    "paper/graphic": Case(N, s.graphic, PAPER, OPENCV),
    "paper/thin": Case(N, partial(s.strip, height=8), segment(), OPENCV),
    "paper/thin-column": Case(N, lambda n: s.strip(n, 2).swapaxes(0, 1).copy(), segment(), OPENCV),
    "paper/channels": Case(N // 2, s.spectral, segment(model="paper", channel_axis=-1), OPENCV),
    "paper/n_segments": Case(N, s.photo, segment(model="paper", n_segments=12)),
    "objects/nuclei": Case(N, micrograph, segment(), {"scikit-image": peers.otsu_watershed}),
    "objects/walls": Case(N, lambda n: s.stained(n)[0], OBJECTS, LINKAGE),
    "objects/noise": Case(N, partial(s.noise, channels=1), OBJECTS),
    "objects/blank": Case(N, s.blank, OBJECTS),
    "objects/thin": Case(N, s.strip, OBJECTS),
    "objects/channels": Case(N // 2, s.spectral, segment(model="objects", channel_axis=-1)),
    "objects/frames": Case(10, lambda n: np.stack([micrograph(9000)] * n), segment(axes="TYX")),
    "objects/volume": Case(N, volume, segment(), LINKAGE),
    "taught/nuclei": Case(N, taught("nuclei", micrograph), with_model, FOREST),
    "taught/noise": Case(N, taught("nuclei", lambda n: s.noise(n, 1)), with_model),
    "taught/volume": Case(
        N, taught("volume", volume), with_model, {"bioimage-cpp": first(peers.mean_linkage)}),
    "taught/single-level": Case(N, taught("single-level", micrograph), with_model),
    "result/level": Case(N, result(), lambda found: found.cut(level=0.3)),
    "result/level-paper": Case(N, result(model="paper"), lambda found: found.cut(level=0.3)),
    "result/seeds": Case(N, stroked(), lambda x: x[0].cut(seeds=x[1])),
    "result/seeds-paper": Case(N, stroked(model="paper"), lambda x: x[0].cut(seeds=x[1])),
    "result/boundaries": Case(N, result(), attrgetter("boundaries")),
    "result/correlations": Case(N, result(), attrgetter("correlations")),
    "result/confidence": Case(N, result(), attrgetter("confidence")),
    "result/picture": Case(N, result(), lambda found: found._repr_png_()),
    "graph/color": Case(
        N, s.photo, lambda x: tc.color_affinity(x).to_sparse(), {"scikit-learn": peers.grid_graph}),
    "graph/shi-malik": Case(N, s.photo, tc.shi_malik_affinity),
    "graph/from_grid": Case(N, lambda n: graph()(n).to_grid(), tc.Graph.from_grid),
    "graph/from_offsets": Case(
        N, s.affinities, lambda x: tc.Graph.from_offsets(x, volumes.OFFSETS, meaning="same")),
    "graph/from_sparse": Case(N // 5, s.neighbours, tc.Graph.from_sparse),
    "graph/ncut_value": Case(
        N, lambda n: (graph()(n), s.cells(n)), lambda x: x[0].ncut_value(x[1])),
    "typical_cut/photo": Case(N, s.photo, photos.typical_cut, OPENCV),
    "typical_cut/million": Case(N // 2, s.noise, photos.typical_cut, OPENCV),
    "typical_cut/volume": Case(
        N // 2, s.affinities, volumes.typical_cut, {"bioimage-cpp": volumes.mutex_watershed}),
    "typical_cut/volume-noise": Case(
        N // 4, s.noise_affinities, volumes.typical_cut,
        {"bioimage-cpp": volumes.mutex_watershed}),
    "typical_cut/points": Case(
        5000, s.neighbours, lambda x: tc.typical_cut(tc.Graph.from_sparse(x), temperature=2)),
    "normalized_cut/photo": Case(
        10_000, lambda n: graph()(n).to_sparse(), normalized.ours, SPECTRAL),
    "normalized_cut/noise": Case(
        10_000, lambda n: graph(s.noise)(n).to_sparse(), normalized.ours, SPECTRAL),
    "normalized_cut/points": Case(5000, s.neighbours, normalized.ours, SPECTRAL),
    "normalized_cut/hundred": Case(N // 10, s.photo, segment(method="normalized", n_segments=100)),
    "minimum_cut/photo": Case(N // 2, graph(), tc.minimum_cut),
    "minimum_cut/blank": Case(N // 2, graph(s.blank), tc.minimum_cut),
    "minimum_cut/graphic": Case(N // 2, graph(s.graphic), tc.minimum_cut),
    "minimum_cut/points": Case(
        20_000, lambda n: tc.Graph.from_sparse(s.neighbours(n)), tc.minimum_cut),
    "learn/nuclei": Case(N, s.nuclei, lambda x: tc.learn(*x, background=0, steps=50)),
    "learn/strokes": Case(
        N, lambda n: (micrograph(n), s.dabs(n)),
        lambda x: tc.learn(*x, labelled="strokes", steps=50)),
    "learn/volume": Case(N // 2, partial(s.stained, ndim=3), lambda x: tc.learn(*x, steps=10)),
    "learn/single-level": Case(20_000, s.nuclei, lambda x: tc.learn(*x, basis="color")),
    "learn/save-load": Case(1, taught("nuclei", int), save_and_load),
    "metrics/regions": Case(N, s.two_labellings, scoring.regions, VI),
    "metrics/million": Case(
        N // 2, lambda n: np.stack([s.specks(n), s.cells(n)]), scoring.regions, VI),
    "metrics/volume": Case(N, partial(s.two_labellings, ndim=3, size=8000), scoring.regions, VI),
    "metrics/boundaries": Case(N // 2, s.two_labellings, scoring.boundaries, FLOW),
    "metrics/levels": Case(
        N, lambda n: (result()(n), s.cells(n, size=n // 30)),
        lambda x: tc.metrics.evaluate([x[0]], [x[1]], levels=[0.3, 0.5, 0.7], boundaries=True)),
    "measure/cells": Case(
        N, s.nuclei, lambda x: tc.measure(x[1], x[0]), {"scikit-image": peers.regionprops}),
    "measure/million": Case(N // 5, s.specks, tc.measure),
    "measure/volume": Case(N, partial(s.cells, ndim=3, size=8000), tc.measure),
    "outlines/write-geojson": Case(
        N, s.cells, write(".geojson"),
        {"GDAL": partial(exchange.write_with_gdal, Path("gdal.geojson"))}),
    "outlines/read-geojson": Case(
        N, outlines(".geojson"), read_outlines, {"GDAL": lambda x: exchange.read_with_gdal(*x)}),
    "outlines/write-rois": Case(N, s.cells, write(".zip")),
    "outlines/read-rois": Case(N, outlines(".zip"), read_outlines),
    "files/read-jpeg": Case(N, lambda n: s.saved(s.photo(n), ".jpg"), tc.read_image),
    "files/read-stack": Case(N, lambda n: s.saved(volume(n), ".tif"), tc.read_image),
    "files/read-labels": Case(
        N, lambda n: s.saved(s.cells(n).astype("u2"), ".png"), tc.read_labels),
    "files/read-colors": Case(N, lambda n: s.saved(s.graphic(n), ".png"), tc.read_labels),
    "files/write-png": Case(N, s.cells, write(".png")),
    "files/write-million": Case(N // 2, s.specks, write(".tif")),
    "tiles/photo": Case(4 * N, s.photo, tiles),
    "tiles/objects": Case(4 * N, micrograph, tiles),
    "tiles/taught": Case(4 * N, taught("nuclei", micrograph), lambda x: tiles(*x)),
    "torch/correlations": Case(N // 5, weights, tensor_correlations),
    "torch/loss": Case(N // 5, weights, tensor_loss),
    "command/photo": Case(N, in_folder(s.photo, ".jpg"), command(SEGMENT), SCRIPT),
    "command/tiny": Case(
        100, lambda n: s.folder_of(s.thumbnails(n), ".png"), command(SEGMENT), SCRIPT),
    "command/outputs": Case(N, in_folder(s.photo, ".jpg"), command(OUTPUTS)),
    "command/objects": Case(
        N, in_folder(micrograph, ".tif"), command(SEGMENT + " --csv --rois --geojson")),
    "command/measure": Case(N, in_files(s.nuclei), command("measure {} {} -o {out}.csv")),
    "command/volume": Case(N, in_folder(volume, ".tif"), command(OUTPUTS)),
    "command/million": Case(
        N // 2, in_folder(s.noise), command(OUTPUTS + " --model paper --min-size 1 --level 0")),
    "command/learn": Case(
        N, in_files(s.nuclei), command("learn {} {} -o {out}.json --background 0 --steps 50")),
    "command/evaluate": Case(N, in_files(s.two_labellings), command("evaluate {} {}")),
    "command/evaluate-tiny": Case(
        100, lambda n: tuple(
            s.folder_of([x.astype("u2")] * n, ".png") for x in s.two_labellings(2500)),
        command("evaluate {} {}")),
}
# fmt: on
