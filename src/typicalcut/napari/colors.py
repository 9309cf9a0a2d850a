"""Colours that stay with their objects when the labels change."""

import numpy as np

_SEEN = 1 << 17  # pixels that are compared


class Palette:
    def __init__(self) -> None:
        self._labels, self._colors = np.empty(0, np.int32), np.zeros((1, 4), np.float32)
        self._rng = np.random.default_rng(0)

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        """RGBA for 0..n. An earlier segment's colour goes to the one that overlaps it most."""
        colors = self._rng.uniform(0.25, 1, (max(int(labels.max()), 1) + 1, 4)).astype(np.float32)
        colors[:, 3], colors[0] = 1, 0
        seen = labels[(slice(None, None, int((labels.size / _SEEN) ** 0.5) or 1),) * labels.ndim]
        if seen.shape == self._labels.shape:
            both = (seen > 0) & (self._labels > 0)
            keys = seen[both].astype(np.int64) * len(self._colors) + self._labels[both]
            pairs, overlaps = np.unique(keys, return_counts=True)
            new, old = np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(self._colors))
            heirs = np.sort(np.unique(old, return_index=True)[1])
            heirs = heirs[np.unique(new[heirs], return_index=True)[1]]
            colors[new[heirs]] = self._colors[old[heirs]]
        self._labels, self._colors = seen.copy(), colors
        return colors
