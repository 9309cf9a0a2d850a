"""Run each job once and print the kernels that it calls. `make kernels` keeps the list."""

import contextlib
import io
import json
import multiprocessing
import os
import sys
import tempfile

import numpy as np
from numba.core.dispatcher import Dispatcher
from scenes import field, shadow_scene

import typicalcut as tc
from typicalcut._numba import ahead
from typicalcut.cli.main import main
from typicalcut.models.loading import DATA


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main([*map(str, arguments), "--workers", "1"]) == 0


def segment():
    for name in ("nuclei.png", "coffee.jpg"):
        command("segment", DATA / name, "-o", ".")


def measure():
    image, labels = field(0)
    for kind in (np.uint8, np.uint16, np.float32):
        tc.measure(labels.astype(np.int32), image.astype(kind))
    tc.measure(np.stack([labels.astype(np.int32)] * 5))


def outlines():
    for name in ("a.geojson", "a.zip", "a.png"):
        tc.write_labels(name, field(0)[1].astype(np.int32))
        tc.read_labels(name, shape=(96, 96))


def other_images():
    image, photo = field(0)[0], tc.read_image(DATA / "coffee.jpg")
    for pixels in (image * np.uint16(9), image / np.float32(9), np.stack([image] * 6)):
        np.save("a.npy", pixels)
        command("segment", "a.npy", "-o", ".", "--csv", "--boundaries", "--redo")
    for pixels in (photo.repeat(3, 0).repeat(3, 1), photo[..., 0], photo * np.uint16(9)):
        tc.segment(pixels, model="photo", workers=1)
    tc.segment(shadow_scene(0, noise=0)[0], workers=1)


def correct():
    image, seeds = field(0)
    for model in ("objects", "photo", "paper"):
        result = tc.segment(image, model=model, workers=1)
        for cut in (result.cut(level=0.3), result.cut(seeds=seeds)):
            assert cut.boundaries.size and cut.correlations and cut._repr_png_()


def paper():
    tc.segment(shadow_scene(0)[0], model="paper", workers=1)


def learn():
    image, labels = field(0)
    tc.learn(image, labels, background=0, steps=2, workers=1)
    tc.learn(image, labels + 1, background=None, steps=2, workers=1)
    tc.learn(image, labels, labelled="strokes", steps=2, workers=1)
    tc.learn(*shadow_scene(0)[:2], workers=1)


def score():
    labels = field(0)[1].astype(np.int32)
    tc.metrics.evaluate([labels], [labels.T.copy()], boundaries=True, workers=1)


def graphs():
    graph = tc.color_affinity(shadow_scene(0, shape=(24, 24))[0])
    for given in (graph, tc.Graph.from_sparse(graph.to_sparse())):
        for method in ("gbp", "regions", "mcmc"):
            tc.typical_cut(given, temperature=0.06, method=method, max_iterations=20, workers=1)


def normalized_cut():
    tc.normalized_cut(tc.color_affinity(shadow_scene(0)[0]), n_segments=4, workers=1)


def minimum_cut():
    tc.minimum_cut(tc.color_affinity(shadow_scene(0)[0]))


JOBS = [segment, measure, outlines, other_images, correct, paper, learn, score]
JOBS += [graphs, normalized_cut, minimum_cut]


def record(job):
    """The calls from Python, and not those from one kernel to another."""
    entries, dispatch = [], Dispatcher._compile_for_args

    def recording(kernel, *arguments):
        entries.append(ahead.entry_of(kernel.py_func, map(kernel.typeof_pyval, arguments)))
        return dispatch(kernel, *arguments)

    ahead._is_helper, Dispatcher._compile_for_args = True, recording
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        job()
    return entries


if __name__ == "__main__":
    # A kernel that was compiled as part of another is not seen again, so the first pass only
    # fills the cache.
    for _ in range(2):
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            lists = pool.map(record, JOBS, chunksize=1)
    lines = (
        f'"{job.__name__}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]"
        for job, entries in zip(JOBS, lists, strict=True)
    )
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
