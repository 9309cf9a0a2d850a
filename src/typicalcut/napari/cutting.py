"""From the slider and the strokes to labels, redoing only what has changed."""

import numpy as np

import typicalcut as tc


class Cutter:
    """Cuts one result. Call it from one thread at a time."""

    def __init__(self, result: tc.Segmentation) -> None:
        self.shape = result.labels.shape
        self._result = self._seeded = result
        self._seeds: np.ndarray | None = None

    def __call__(
        self, strokes: np.ndarray | None, level: float, share_out: bool
    ) -> tc.Segmentation:
        """Labels that are the caller's to keep. `strokes` may be painted on meanwhile."""
        if strokes is None or not (seeds := np.array(strokes)).any():
            return self._result.cut(level=level)
        if share_out:
            return self._result.cut(seeds=seeds)
        if self._seeds is not None and np.array_equal(seeds, self._seeds):
            return self._seeded.cut(level=level)
        self._seeded, self._seeds = self._result.cut(seeds=seeds, level=level), seeds
        return self._seeded
