"""Scores on the BSDS500 validation split, and how well boundary probabilities are calibrated."""

import math
from pathlib import Path

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

import typicalcut as tc
from benchmarks.datasets import folder
from benchmarks.inputs import small_photos
from benchmarks.photos import opencv
from training.photo import read_split
from typicalcut.core.drawing import overlay
from typicalcut.metrics.outlines import outline

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "images"
LEVELS = np.linspace(0.05, 0.95, 37)


def row(name, results, truths, levels=None):
    scores = tc.metrics.evaluate(results, truths, levels=levels, boundaries=True).best_common
    figures = scores.covering, scores.pri, scores.vi, scores.boundary_f
    print(f"| {name} | " + " | ".join(f"{figure:.3f}" for figure in figures) + " |", flush=True)


def reliability(results, truths, tolerance=None):
    """In ten bins of probability: the contour pixels, their mean, and the share of people who
    drew a boundary within `tolerance` pixels, which by default is the BSDS benchmark's."""
    said, drawn = [], []
    for result, people in zip(results, truths, strict=True):
        contour = result.boundaries > 0
        reach = tolerance or 0.0075 * math.hypot(*contour.shape)
        away = [cv2.distanceTransform((~outline(x)).view(np.uint8), cv2.DIST_L2, 0) for x in people]
        said.append(result.boundaries[contour])
        drawn.append(np.mean([distances[contour] <= reach for distances in away], axis=0))
    said, drawn = np.concatenate(said), np.concatenate(drawn)
    bins = np.minimum(said * 10, 9).astype(int)
    counts = np.bincount(bins)
    return counts, np.bincount(bins, said) / counts, np.bincount(bins, drawn) / counts


def report_calibration(results, truths):
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(figsize=(4.2, 4.2), layout="constrained")
    axes.plot([0, 1], [0, 1], color="0.7")
    for name, tolerance in (("4.3 pixels (BSDS)", None), ("2 pixels", 2)):
        counts, said, drawn = reliability(results, truths, tolerance)
        errors = np.abs(said - drawn)
        overall, strong = (np.average(errors[k:], weights=counts[k:]) for k in (0, 3))
        print(f"Calibration error within {name}: {overall:.3f}; from 0.3 up: {strong:.3f}")
        axes.plot(said, drawn, "o-", label=f"within {name}")
    axes.set(xlabel="Probability of a boundary", ylabel="Share of people who drew one")
    axes.legend()
    plt.savefig(PICTURES / "reliability.png", dpi=100)


def side_by_side():
    methods = {
        "OpenCV": opencv,
        "scikit-image": lambda image: felzenszwalb(image, scale=300, sigma=0.8, min_size=200),
        "typicalcut": lambda image: tc.segment(image).labels,
    }
    photos = small_photos()
    columns = []
    for name, method in methods.items():
        title = np.full((34, 481, 3), 255, np.uint8)
        cv2.putText(title, name, (4, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2, cv2.LINE_AA)
        panels = [overlay(photos[k], method(photos[k]).astype(np.int32) + 1) for k in (2, 3)]
        columns.append(
            np.pad(np.vstack([title, *panels]), [(0, 0), (2, 2), (0, 0)], constant_values=255)
        )
    cv2.imwrite(
        PICTURES / "peers.jpg", np.hstack(columns)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80]
    )


def main():
    images, truths = read_split(folder("bsds500"), "val")
    print(
        "\n### BSDS500 validation\n\n| | Covering | PRI | VI | Boundary F |\n|---|---|---|---|---|"
    )
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
    chosen, chosen_in_grey = (list(map(tc.segment, group)) for group in (images, greys))
    results, grey = ([tc.segment(x, model="photo") for x in group] for group in (images, greys))
    row("`segment`, default level", chosen, truths)
    row("`photo`, default level", results, truths)
    row("`photo`, best common level", results, truths, LEVELS)
    row("`photo` in grey, best common level", grey, truths, LEVELS)
    row('`segment(model="paper")`', [tc.segment(x, model="paper") for x in images], truths)
    scales = (100, 200, 300, 500, 800)
    row("OpenCV, best of 5 scales", [[opencv(x, k) for k in scales] for x in images], truths)
    sweeps = [[felzenszwalb(x, k, 0.8, 200) for k in scales] for x in images]
    row("`felzenszwalb`, best of 5 scales", sweeps, truths)
    counts = [sum(x.model == "photo" for x in group) for group in (chosen, chosen_in_grey)]
    print("\nThe default chose `photo` for {}, and for {} in grey.".format(*counts))
    report_calibration(results, truths)
    side_by_side()
