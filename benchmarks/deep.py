"""The model with pretrained features beside the default, on the BSDS500 validation split."""

import statistics
import time

import numpy as np

import typicalcut as tc
from benchmarks.datasets import folder
from training.photo import read_split

LEVELS = np.linspace(0.05, 0.95, 37)


def main():
    images, truths = read_split(folder("bsds500"), "val")
    print("\n### Pretrained features\n")
    print("| Model | Level | Covering | PRI | VI | Boundary F | Time | CPU time |")
    print("|---" * 8 + "|")
    for model in ("photo", "photo-deep"):
        results, times = [], []
        for image in images:
            start = time.perf_counter(), time.process_time()
            results.append(tc.segment(image, model=model, workers=2))
            times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        took = " | ".join(f"{statistics.median(x):.3f} s" for x in zip(*times, strict=True))
        for name, levels in (("best common", LEVELS), ("default", None)):
            found = tc.metrics.evaluate(results, truths, levels=levels, boundaries=True).best_common
            scores = found.covering, found.pri, found.vi, found.boundary_f
            figures = " | ".join(f"{score:.3f}" for score in scores)
            print(f"| `{model}` | {name} | {figures} | {took} |", flush=True)
