"""From network-like affinities to segments, beside bioimage-cpp's mutex watershed."""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import process_mib

OFFSETS = [(-1, 0, 0), (0, -1, 0), (0, 0, -1), (-4, 0, 0), (0, -4, 0), (0, 0, -4)]
NEURONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "neurons"


def mutex_watershed(same):
    from bioimage_cpp.segmentation import mutex_watershed

    # It wants repulsion in the long channels. Flipping them in place spares it a copy.
    np.subtract(1, same[3:], out=same[3:])
    labels = mutex_watershed(same, OFFSETS, 3)
    np.subtract(1, same[3:], out=same[3:])
    return labels


def typical_cut(same, **options):
    import typicalcut as tc

    return tc.typical_cut(tc.Graph.from_offsets(same, OFFSETS, meaning="same"), **options).labels


CONTENDERS = {
    "mutex watershed": mutex_watershed,
    "`typical_cut`": typical_cut,
    "`typical_cut`, one thread": partial(typical_cut, workers=1),
    "`typical_cut`, specks kept": partial(typical_cut, min_size=1),
}


def voronoi(side, cells, seed):
    from scipy.spatial import KDTree

    centres = np.random.default_rng(seed).uniform(0, side, (cells, 3))
    voxels = np.indices((side,) * 3).reshape(3, -1).T
    return KDTree(centres).query(voxels)[1].reshape((side,) * 3) + 1


def from_labels(truth, noise, seed):
    """Log-odds of ±2.5, with noise that is half independent and half in blobs, by variance."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)
    same = np.empty((len(OFFSETS), *truth.shape), np.float32)
    for plane, offset in zip(same, OFFSETS, strict=True):
        agree = truth == np.roll(truth, np.negative(offset), (0, 1, 2))
        blobs = gaussian_filter(rng.normal(size=truth.shape), 1.5)
        error = (rng.normal(size=truth.shape) + blobs / blobs.std()) * noise / np.sqrt(2)
        plane[:] = 1 / (1 + np.exp(-np.where(agree, 2.5, -2.5) - error))
    return same


def from_interior(interior):
    """Two voxels are as alike as the least interior voxel on the line between them."""
    same = np.empty((len(OFFSETS), *interior.shape), np.float32)
    for plane, offset in zip(same, OFFSETS, strict=True):
        steps = [-np.sign(offset) * k for k in range(np.abs(offset).max() + 1)]
        plane[:] = np.min([np.roll(interior, step, (0, 1, 2)) for step in steps], axis=0)
    return same


def cases():
    for side, cells, noise in [(128, 300, 1.5), (128, 300, 2.5), (48, 30, 1.5)]:
        truth = voronoi(side, cells, seed=1)
        yield f"{side}³, {cells} Voronoi cells, noise {noise}", from_labels(truth, noise, 1), truth
    if NEURONS.is_dir():
        from tifffile import imread

        gala, snemi = (imread(NEURONS / name / "labels.tif") for name in ("gala", "snemi"))
        yield "SNEMI labels, noise 1.5", from_labels(snemi, 1.5, 1), snemi
        interior = imread(NEURONS / "snemi" / "interior.tif") / 255
        yield "SNEMI interior probabilities", from_interior(interior), snemi
        yield "The same, to the fifth power", from_interior(interior**5), snemi
        boundaries = imread(NEURONS / "gala" / "boundaries.tif")
        yield "gala boundary probabilities", from_interior(1 - boundaries), gala


def split_and_merge(labels, truth):
    """The two parts of the variation of information, in bits, where the truth is labelled."""
    labels, truth = labels[truth > 0].astype(np.int64), truth[truth > 0].astype(np.int64)

    def entropy(values):
        shares = np.unique(values, return_counts=True)[1] / len(values)
        return -(shares * np.log2(shares)).sum()

    joint = entropy(labels << 32 | truth)
    return joint - entropy(truth), joint - entropy(labels)


def _measure_here(contender, path):
    same = np.load(path)
    contender(same[:, :16, :16, :16].copy())
    before, times = process_mib("VmRSS"), []
    for _ in range(3):
        labels, start = None, time.perf_counter()
        labels = contender(same)
        times.append(time.perf_counter() - start)
    return statistics.median(times), process_mib(), before, labels


def main():
    spawn = multiprocessing.get_context("spawn")
    for title, same, truth in cases():
        for contender in CONTENDERS.values():  # Compiling would count as memory.
            contender(same[:, :16, :16, :16].copy())
        print(f"\n### {title}\n")
        print("| | Time | Speed | Peak | Above start | VI (split + merge) | Segments |")
        print("|---" * 7 + "|")
        baseline = None
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "same.npy"), same)
            for name, contender in CONTENDERS.items():
                with ProcessPoolExecutor(1, mp_context=spawn) as pool:
                    seconds, peak, before, labels = pool.submit(
                        _measure_here, contender, path
                    ).result()
                baseline = baseline or seconds
                split, merge = split_and_merge(labels, truth)
                print(
                    f"| {name} | {seconds:.2f} s | {baseline / seconds:.1f}× | {peak:.0f} MiB | "
                    f"{peak - before:.0f} MiB | {split + merge:.3f} ({split:.3f} + {merge:.3f}) | "
                    f"{labels.max():,} |",
                    flush=True,
                )
