"""Normalized cuts beside scikit-learn's spectral clustering, on the same matrices."""

import time
import warnings
from functools import partial

import numpy as np

import typicalcut as tc
from benchmarks.measuring import compare

SEGMENTS = 15


def ours(matrix):
    return tc.normalized_cut(tc.Graph.from_sparse(matrix), n_segments=SEGMENTS).labels


def scikit_learn(matrix, solver):
    from scipy.sparse import csr_matrix
    from sklearn.cluster import spectral_clustering

    with warnings.catch_warnings(action="ignore"):
        return spectral_clustering(
            csr_matrix(matrix, dtype=float),
            n_clusters=SEGMENTS,
            eigen_solver=solver,
            random_state=0,
        )


def ours_from_pixels(image, **options):
    return tc.normalized_cut(tc.color_affinity(image), n_segments=SEGMENTS, **options).labels


def scikit_learn_from_pixels(image):
    return scikit_learn(tc.color_affinity(image).to_sparse(), "amg")


def neighbour_graph(size, dimensions):
    from sklearn.neighbors import kneighbors_graph

    rng = np.random.default_rng(0)
    centres = rng.normal(0, 1.5, (SEGMENTS, dimensions))
    points = centres[rng.integers(SEGMENTS, size=size)] + rng.normal(size=(size, dimensions))
    matrix = kneighbors_graph(points, 10)
    return tc.Graph.from_sparse((matrix + matrix.T) / 2)


def timed(contender, *arguments):
    start = time.perf_counter()
    labels = contender(*arguments)
    return time.perf_counter() - start, labels


def race(name, graph, solvers=("amg", "arpack")):
    """One row, against whichever solver is faster on this graph."""
    matrix = graph.to_sparse()
    seconds, labels = timed(ours, matrix)
    runs = {solver: timed(scikit_learn, matrix, solver) for solver in solvers}
    solver = min(runs, key=lambda solver: runs[solver][0])
    peer_seconds, peer_labels = runs[solver]
    print(
        f"| {name} | {seconds:.2f} s | {peer_seconds:.2f} s (`{solver}`) "
        f"| {peer_seconds / seconds:.1f}× "
        f"| {graph.ncut_value(labels) / graph.ncut_value(peer_labels):.2f} |",
        flush=True,
    )


def main():
    from benchmarks.inputs import enlarged, small_photos

    photos = small_photos()
    warm_up = tc.color_affinity(photos[0][:150, :150]).to_sparse()
    ours(warm_up)
    scikit_learn(warm_up, "amg")
    print(f"\n### Normalized cuts into {SEGMENTS} segments, from the same matrix\n")
    print("| Graph | typicalcut | scikit-learn | Speed | Ncut ratio |\n|---|---|---|---|---|")
    for index, photo in enumerate(photos, start=1):
        race(f"Photo {index}, 481×321", tc.color_affinity(photo))
    # `arpack` factorises the matrix, which fills in on graphs like these.
    for index in (1, 2):
        graph = tc.shi_malik_affinity(photos[index], radius=3)
        race(f"Photo {index + 1}, Shi and Malik, radius 3", graph, ["amg"])
    for dimensions in (2, 10):
        graph = neighbour_graph(50_000, dimensions)
        race(f"50,000 points in {dimensions}D, 10 neighbours", graph, ["amg"])
    contenders = {
        "scikit-learn (`amg`)": scikit_learn_from_pixels,
        "`normalized_cut`": ours_from_pixels,
        "`normalized_cut`, one thread": partial(ours_from_pixels, workers=1),
        "`normalized_cut`, recursive": partial(ours_from_pixels, method="recursive"),
    }
    for height, width in ((321, 481), (1000, 1500)):
        compare(f"One photo at {width}×{height}", contenders, [enlarged(height, width)], repeats=1)
