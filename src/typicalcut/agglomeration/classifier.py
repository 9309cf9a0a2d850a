"""The small network that weighs a pair's cues into a signed affinity."""

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut._numba.simd import LANES
from typicalcut._numba.threads import run_all, spans
from typicalcut.agglomeration.edge_features import Sources, cue_sources, fill_cues
from typicalcut.agglomeration.region_graph import Regions
from typicalcut.nn.kernels import TILE, dense
from typicalcut.nn.optimizer import Optimiser, random_layer
from typicalcut.nn.tensor import Layer, Tape, Tensor

_RATE = 0.01
_DECAY = 0.05
_BATCH = 512
_BLOCK = 4 * TILE  # borders whose cues stay in the first cache
_WORTH_A_THREAD = 2000


def shapes(n_cues: int) -> list[tuple[int, ...]]:
    return [(1, 1, 1, n_cues, 2 * LANES), (1, 1, 1, 2 * LANES, LANES), (1, 1, 1, LANES, LANES)]


def affinities(layers: list[Layer], regions: Regions, workers: int = 1) -> np.ndarray:
    """W for each border: on its own, the log-odds that the pair belongs together."""
    sources, found = cue_sources(regions), np.empty(len(regions.first), np.float32)
    weights, biases = zip(*layers, strict=True)
    parts = spans(len(found), len(found) // _WORTH_A_THREAD if workers > 1 else 1)
    run_all(lambda span: _weigh(sources, weights, biases, span, found), parts, workers)
    return found


@kernel
def _weigh(
    sources: Sources,
    weights: tuple[np.ndarray, ...],
    biases: tuple[np.ndarray, ...],
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    size = _BLOCK * weights[0].shape[3]
    spare = np.zeros(2 * size + LANES, np.float32)
    aligned = spare[LANES - np.int64(spare.ctypes.data) // 4 % LANES :]
    for start in range(span[0], span[1], _BLOCK):
        here, there = aligned[:size], aligned[size:]
        fill_cues(sources, start, here.reshape(_BLOCK, -1))
        count = min(_BLOCK, span[1] - start)
        for layer in range(len(weights)):
            floor = 0.0 if layer + 1 < len(weights) else -np.inf
            dense(here, count, weights[layer], biases[layer], floor, there)
            here, there = there, here
        for row in range(count):
            out[start + row] = here[row * LANES]


def fit_judge(
    cues: np.ndarray, messages: np.ndarray, together: np.ndarray, steps: int
) -> list[Layer]:
    """Fit W so that, with the log-odds that `messages` add, p(i, j) predicts `together`."""
    rng = np.random.default_rng(0)
    sample = cues[:: max(1, len(cues) // 20_000)]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    # A cue that hardly varies here could be far out of range elsewhere.
    scale = (spread / (spread**2 + 0.02**2)).astype(np.float32)
    layers = [
        random_layer(shape, rng, gain)
        for shape, gain in zip(shapes(cues.shape[1]), (0.5, 1, 0.1), strict=True)
    ]
    optimiser = Optimiser(layers, steps, _RATE, _DECAY)
    inputs = Tensor.zeros((1, 1, _BATCH), (0, 0, 0), cues.shape[1])
    for _ in range(steps):
        rows = rng.integers(len(cues), size=_BATCH)
        np.multiply(cues[rows] - centre, scale, out=inputs.values[0, 0])
        tape = Tape()
        out = inputs
        for layer in layers:
            out = tape.convolve(out, layer, rectify=layer is not layers[-1])
        p = 0.5 + 0.5 * np.tanh(0.5 * (out.values[0, 0, :, 0] + messages[rows]))
        out.slope = Tensor.zeros(out.shape, out.pad, LANES)
        out.slope.values[0, 0, :, 0] = p - together[rows]
        optimiser.step(tape.gradients(layers))
    weights = layers[0].weights * scale[:, None]
    layers[0] = Layer(weights, layers[0].bias - centre @ weights[0, 0, 0])
    layers[-1].weights[..., 1:] = 0  # Only the first lane is used.
    return layers
