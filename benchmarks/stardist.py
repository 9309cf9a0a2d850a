"""From pixels to labels at 512×512, beside StarDist. It needs `pip install stardist tensorflow`.

StarDist's network has random weights here, which take as long as trained ones. Its non-maximum
suppression and drawing are timed on the maps that a perfect network would give.
"""

import numpy as np

import typicalcut as tc
from benchmarks.datasets import ObjectSet
from benchmarks.teaching import seconds

_SETS = ("axons_sem", "monuseg")  # Larger objects would make its suppression far slower.


def main():
    from stardist import edt_prob, star_dist
    from stardist.models import Config2D, StarDist2D

    pairs = [pair for name in _SETS for pair in ObjectSet(name).pairs("val")[:3]]
    pairs = [(image, truth) for image, truth in pairs if truth.shape == (512, 512)]
    greys = [(np.atleast_3d(x)[None, ..., :1] / 255).astype(np.float32) for x, _ in pairs]

    def median_ms(run, inputs):
        return 1000 * np.median([seconds(lambda given=given: run(given), 1) for given in inputs])

    ours = median_ms(lambda pair: tc.segment(pair[0]).labels, pairs)
    rows = [f"| typicalcut | | {ours:.0f} ms | |"]
    for title, step in (("default", 1), ("on every second pixel", 2)):
        model = StarDist2D(Config2D(grid=(step, step)), basedir=None)
        maps = [[f(t)[::step, ::step].copy() for f in (edt_prob, star_dist)] for _, t in pairs]
        network = median_ms(model.keras_model.predict_on_batch, greys)
        rest = median_ms(lambda x, m=model: m._instances_from_prediction((512, 512), *x), maps)
        figures = f"{network:.0f} ms | {network + rest:.0f} ms | {(network + rest) / ours:.1f}×"
        rows.append(f"| StarDist, {title} | {figures} |")
    print(f"\n### {len(pairs)} images of 512×512\n\n| | Network | Pixels to labels | Our speed |")
    print("|---|---|---|---|", *rows, sep="\n")
