"""Models taught from each set's `teach` split, scored on its `val` split.

STEPS sets the length of training.
"""

import os
import time

import numpy as np

import typicalcut as tc
from benchmarks.datasets import SETS, ObjectSet
from benchmarks.objects import calibration, print_means, print_row, rightness


def main():
    titles = ["F1", "Its own estimate", "Error", "Calibration error", "AUC", "Seconds"]
    print(f"\n### Taught\n\n| Set | {' | '.join(titles)} |\n|---|{'---|' * len(titles)}")
    rows, steps = {}, int(os.environ.get("STEPS", "0")) or None
    for name in SETS:
        data = ObjectSet(name)
        taught, pairs = data.pairs("teach"), data.pairs("val")
        zero = {"background": 0} if data.zero == "background" else {"background": None, "ignore": 0}
        start, given = time.perf_counter(), map(list, zip(*taught, strict=True))
        model = tc.learn(*given, spacing=data.spacing, steps=steps, **zero)
        seconds = time.perf_counter() - start
        results = [tc.segment(image, model=model, spacing=data.spacing) for image, _ in pairs]
        f1 = data.f1([result.labels for result in results], pairs)
        judged = [rightness(r, t, data.zero) for r, (_, t) in zip(results, pairs, strict=True)]
        estimate = model.held_out.get("instance_f1", np.nan)
        rows[name] = [f1, estimate, abs(f1 - estimate), *calibration(judged), seconds]
        print_row(name, rows[name])
    print_means(rows)
