"""Models learned from a few labels, beside what people write by hand today."""

import statistics
import time
from functools import partial

import numpy as np
from scipy import ndimage

import typicalcut as tc
from benchmarks.datasets import folder, nuclei


def seconds(job, repeats=3):
    job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed_learning(*data, **options):
    tc.learn(*data, steps=2, **options)  # compiles
    start = time.perf_counter()
    model = tc.learn(*data, **options)
    print(f"Learning took {time.perf_counter() - start:.1f} s: {model}")
    return model


def forest_segmenter(images, truths):
    """Classify pixels as background, outline or inside, and grow the insides by watershed."""
    from skimage.feature import multiscale_basic_features
    from skimage.segmentation import find_boundaries, watershed
    from sklearn.ensemble import RandomForestClassifier

    def features(image):
        even = image / np.percentile(image, 99.8)
        return multiscale_basic_features(even, sigma_min=1, sigma_max=8).reshape(image.size, -1)

    classes = [(t > 0) * (2 - find_boundaries(t, mode="inner")) for t in truths]
    forest = RandomForestClassifier(50, max_depth=10, max_samples=0.05, n_jobs=-1, random_state=0)
    forest.fit(np.vstack([features(x) for x in images]), np.concatenate(classes, axis=None))

    def segment(image):
        chances = forest.predict_proba(features(image)).reshape(*image.shape, 3)
        seeds = ndimage.label(chances[..., 2] > 0.5)[0]
        seeds[np.bincount(seeds.ravel())[seeds] < 8] = 0
        return watershed(-chances[..., 2], seeds, mask=chances[..., 0] < 0.5)

    return segment


def rightness(labels, truth):
    """For each segment, whether a true object overlaps it with IoU > 1/2."""
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    union = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return (2 * table > union)[1:, 1:].any(axis=1)


def report_confidence(results, truths):
    from sklearn.metrics import roc_auc_score

    confidence = np.concatenate([result.confidence for result in results])
    right = np.concatenate([rightness(r.labels, t) for r, t in zip(results, truths, strict=True)])
    print(f"\nConfidence, AUC {roc_auc_score(right, confidence):.2f}\n")
    print("| Confidence | Objects | Wrong |\n|---|---|---|")
    for low, high in ((0, 0.4), (0.4, 0.6), (0.6, 0.8), (0.8, 1.01)):
        within = (low <= confidence) & (confidence < high)
        print(f"| {low} to {min(high, 1)} | {within.sum():,} | {1 - right[within].mean():.0%} |")


def benchmark_nuclei():
    print("\n### Nuclei\n")
    taught, (images, truths) = nuclei("train"), nuclei("val")
    model = timed_learning(*taught, background=0)
    contenders = {
        "scikit-image features, random forest, watershed": forest_segmenter(*taught),
        "typicalcut": lambda image: tc.segment(image, model=model).labels,
    }
    print("\n| | Mean instance F1 | Over all objects | Time per image |\n|---|---|---|---|")
    for name, segment in contenders.items():
        results = list(map(segment, images))
        pairs = zip(results, truths, strict=True)
        pooled = tc.metrics.evaluate(results, truths, background=0).best_common.instance_f1
        f1 = np.mean([tc.metrics.compare(*pair, background=0).instance_f1 for pair in pairs])
        took = seconds(lambda segment=segment: list(map(segment, images)), 1) / len(images)
        print(f"| {name} | {f1:.3f} | {pooled:.3f} | {1000 * took:.1f} ms |")
    report_confidence([tc.segment(image, model=model) for image in images], truths)


def mean_linkage(boundaries, thresholds, blur, watershed):
    """A watershed from the local minima, merged until every mean boundary is over a threshold."""
    from bioimage_cpp import filters, graph

    smooth = filters.gaussian_smoothing(boundaries, blur)
    seeds = ndimage.label(smooth == ndimage.minimum_filter(smooth, 3))[0].astype(np.uint32)
    basins = watershed(smooth, seeds).astype(np.uint32, copy=False)
    regions = graph.region_adjacency_graph(basins)
    means, lengths = graph.features.edge_map_features(regions, basins, boundaries).T
    policy = graph.agglomeration.GaspClusterPolicy(linkage="mean")
    return [policy.optimize(regions, at - means, edge_sizes=lengths)[basins] for at in thresholds]


def neuron_volumes():
    neurons = folder("neurons")
    gala, snemi = (tc.read_labels(neurons / name / "labels.tif") for name in ("gala", "snemi"))
    sharp = tc.read_image(neurons / "gala/boundaries.tif")
    yield "gala", sharp, gala, None
    noise = np.random.default_rng(0).normal(0, 0.5, sharp.shape).astype(np.float32)
    yield (
        "gala with noise, blurred",
        ndimage.gaussian_filter(sharp + noise, 2).clip(0, 1),
        gala,
        None,
    )
    boundaries = 1 - tc.read_image(neurons / "snemi/interior.tif").astype(np.float32) / 255
    yield "snemi", boundaries, snemi, (5, 1, 1)
    yield "snemi less label 1, the space between cells", boundaries, snemi - 1, (5, 1, 1)


def benchmark_neurons():
    from bioimage_cpp.segmentation import watershed
    from skimage.segmentation import watershed as skimage_watershed

    print("\n### Neurons, learned on the left half and scored on the right\n")
    rows = [
        "| | VI | Mean linkage | Time | With scikit-image's watershed | All bioimage-cpp |",
        "|---|---|---|---|---|---|",
    ]
    for name, boundaries, labels, spacing in neuron_volumes():
        (seen, unseen), (taught, truth) = (np.split(x, 2, axis=2) for x in (boundaries, labels))
        unseen = np.ascontiguousarray(unseen)
        model = timed_learning(seen, taught, ignore=0, spacing=spacing)
        ours = partial(tc.segment, unseen, model=model)
        vi = partial(lambda t, x: tc.metrics.compare(x, t, ignore=0).vi, truth)
        theirs, thresholds = partial(mean_linkage, unseen), np.linspace(0.025, 0.975, 39)
        best, threshold, blur = min(
            (vi(result), at, blur)
            for blur in (0.5, 1.0, 2.0)
            for at, result in zip(thresholds, theirs(thresholds, blur, watershed), strict=True)
        )
        peers = [partial(theirs, [threshold], blur, way) for way in (skimage_watershed, watershed)]
        times = " | ".join(f"{1000 * seconds(job):.0f} ms" for job in (ours, *peers))
        rows.append(f"| {name} | {vi(ours().labels):.3f} | {best:.3f} | {times} |")
    print("", *rows, sep="\n")


def main():
    benchmark_nuclei()
    benchmark_neurons()
