"""A linear map under which a set of pictures has uncorrelated channels of like spread."""

from typing import NamedTuple

import numpy as np

from typicalcut.preprocessing.channels import mixed
from typicalcut.preprocessing.sampling import sample_positions


class Whitening(NamedTuple):
    centre: np.ndarray  # (channels,)
    mixing: np.ndarray  # (channels, channels); the first column has the most variance

    @staticmethod
    def of(pictures: list[np.ndarray]) -> "Whitening":
        flat = [pixels.reshape(-1, pixels.shape[-1]) for pixels in pictures]
        sample = np.concatenate([rows[sample_positions(len(rows))[:2048]] for rows in flat])
        powers, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        # Faint directions are mostly noise, so they are not brought all the way up.
        mixing = axes / np.sqrt(powers + 0.05 * powers[-1] + 1)
        return Whitening(
            sample.mean(axis=0, dtype=np.float32), mixing[:, ::-1].astype(np.float32, order="C")
        )

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return mixed(pixels, self.centre, self.mixing)
