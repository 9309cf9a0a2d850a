"""Train the U-Net, with a checkpoint from which the same command goes on."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from training.objects.data import SHARES, read_set, z_scores
from training.scenes import draw_scene
from typicalcut._numba.threads import run_all
from typicalcut.core.saving import write_whole
from typicalcut.nn.outputs import BASIC_OUTPUTS, CENTRE_OUTPUTS, SCALE_OUTPUTS
from typicalcut.nn.tensor import Layer
from typicalcut.nn.training import Patch, Trainer
from typicalcut.nn.unet import Architecture, UNet
from typicalcut.training.patches import Source, Variation, random_patch, sources_of

ARCHITECTURE = Architecture(
    channels=3,
    spacing=(1.0, 1.0),
    encoder=((32, 32), (64, 64), (96, 96), (128, 128), (128,)),
    decoder=((96,), (64,), (48, 32), (32,)),
    outputs=BASIC_OUTPUTS + CENTRE_OUTPUTS + SCALE_OUTPUTS,
)
_DRAWN_SHARE = 0.55
_STEPS_PER_SCENE = 3
_STEPS_PER_CHECKPOINT = 500
# Thin strokes, and empty fields with little context, are too rare to be learned in passing.
_TEXT_SHARE, _SMALL_EMPTY_SHARE = 0.24, 0.07
_LAST_PHASE = 1 / 8  # which stresses those, as a share of the steps


def _drawn(seed: int, kind: str | None = None, side: int | None = None) -> Source:
    pixels, labels = (array[:side, :side] for array in draw_scene(seed, kind=kind))
    return Source.of(z_scores(pixels), labels)


class Sampler:
    def __init__(self, data: Path, seeds: range, workers: int) -> None:
        def real(name: str) -> list[Source]:
            return [
                source
                for pixels, labels, spacing in read_set(data, name)
                for source in sources_of(z_scores(pixels), labels, spacing)
            ]

        self._groups = [run_all(_drawn, seeds, workers), *run_all(real, SHARES, workers)]
        shares = np.array(list(SHARES.values()))
        self._shares = [_DRAWN_SHARE, *((1 - _DRAWN_SHARE) * shares / shares.sum())]

    def stressing_rare_kinds(self, seeds: range, workers: int) -> "Sampler":
        for share, draw in (
            (_TEXT_SHARE, lambda seed: _drawn(seed, "text")),
            (_SMALL_EMPTY_SHARE, lambda seed: _drawn(seed, "empty", 32 + seed % 64)),
        ):
            self._groups.append(run_all(draw, seeds, workers))
            self._shares = [*np.multiply(self._shares, 1 - share), share]
        return self

    def __call__(self, rng: np.random.Generator) -> Patch:
        group = self._groups[rng.choice(len(self._groups), p=self._shares)]
        return random_patch(group[rng.integers(len(group))], Variation(), rng)


def train_network(data: Path, folder: Path, steps: int, workers: int) -> UNet:
    seeds, last_steps = range(steps // _STEPS_PER_SCENE), max(1, int(_LAST_PHASE * steps))
    fresh = range(len(seeds), len(seeds) + last_steps // 2 + 1)
    network = _train(
        UNet.random(ARCHITECTURE, np.random.default_rng(0)),
        lambda: Sampler(data, seeds, workers),
        steps,
        0.008,
        folder / f"network-{steps}.npz",
        workers,
    )
    return _train(
        network,
        lambda: Sampler(data, fresh, workers).stressing_rare_kinds(fresh[::2], workers),
        last_steps,
        0.003,
        folder / f"network-{steps}-last.npz",
        workers,
    )


def _train(
    start: UNet,
    make_sampler: Callable[[], Sampler],
    steps: int,
    rate: float,
    checkpoint: Path,
    workers: int,
) -> UNet:
    trainer = Trainer(start, steps, decay=0.03, batch=8, rate=rate)
    optimizer = trainer.optimizer

    def state() -> list[np.ndarray]:
        layers = optimizer.layers + optimizer.momenta
        return [array for layer in layers for array in layer] + optimizer.bias_powers

    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            optimizer.done = int(saved["done"])
            optimizer.layers[:] = [Layer(*map(np.copy, layer)) for layer in optimizer.layers]
            for at, array in enumerate(state()):
                array[:] = saved[f"arr_{at}"]
    if optimizer.done < steps:
        sampler = make_sampler()
        for step in tqdm(range(optimizer.done, steps), "network", mininterval=10):
            trainer.step(sampler, workers)
            if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == steps:
                buffer = io.BytesIO()
                np.savez(buffer, *state(), done=optimizer.done)
                write_whole(checkpoint, buffer.getvalue())
    return trainer.network
