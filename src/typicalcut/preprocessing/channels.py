"""Linear maps between channels."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from typicalcut._numba.cache import kernel


def to_three_channels(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For uint8 pixels like those in `sample`: grey repeated, or three principal components."""
    channels = sample.shape[-1]
    if channels == 1:
        return _repeated
    from typicalcut._numba.blas import one_blas_thread

    sample = sample.astype(np.float64)
    with one_blas_thread():
        strongest = np.linalg.eigh(np.cov(sample.T, bias=True))[1][:, :-4:-1]
    # Of the ways to turn those into red, green and blue, take the nearest to the first channels.
    left, _, right = np.linalg.svd(strongest.T @ np.eye(channels, 3), full_matrices=False)
    mixing = strongest @ left @ right
    mixing /= max(1, np.linalg.norm(mixing.sum(axis=0)) / math.sqrt(3))
    return partial(_mixed_bytes, sample.mean(axis=0), mixing)


def _repeated(pixels: np.ndarray) -> np.ndarray:
    return np.stack([pixels[..., 0]] * 3, axis=-1)


def _mixed_bytes(centre: np.ndarray, mixing: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    colors = mixed(pixels, centre.astype(np.float32), mixing.astype(np.float32))
    colors += np.float32(centre.mean() + 0.5)
    return colors.clip(0, 255, out=colors).astype(np.uint8)


def mixed(pixels: np.ndarray, centre: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """`(pixels - centre) @ mixing` in float32, the same however many threads BLAS has."""
    ins, outs = mixing.shape
    values = np.empty((*pixels.shape[:-1], outs), np.float32)
    _mix(pixels.reshape(-1, ins), centre, mixing, values.reshape(-1, outs))
    return values


@kernel
def _mix(pixels: np.ndarray, centre: np.ndarray, mixing: np.ndarray, out: np.ndarray) -> None:
    channels = len(centre)
    centred, sums = np.empty((channels, 512), np.float32), np.empty(512, np.float32)
    for start in range(0, len(pixels), 512):
        source, target = pixels[start : start + 512], out[start : start + 512]
        for channel in range(channels):
            for at in range(len(source)):
                centred[channel, at] = np.float32(source[at, channel]) - centre[channel]
        for to in range(mixing.shape[1]):
            for at in range(512):
                sums[at] = 0
            for channel in range(channels):
                share = mixing[channel, to]
                for at in range(len(source)):
                    sums[at] += share * centred[channel, at]
            for at in range(len(source)):
                target[at, to] = sums[at]
