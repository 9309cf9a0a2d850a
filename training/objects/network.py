"""Train the U-Net, with a checkpoint from which the same command goes on."""

import io
from pathlib import Path

import numpy as np
from tqdm import tqdm

from training.objects.patches import Sampler
from typicalcut.core.saving import write_whole
from typicalcut.nn.outputs import BASIC_OUTPUTS, CENTRE_OUTPUTS, SCALE_OUTPUTS
from typicalcut.nn.training import Trainer
from typicalcut.nn.unet import Architecture, UNet

ARCHITECTURE = Architecture(
    channels=3,
    spacing=(1.0, 1.0),
    encoder=((32, 32), (64, 64), (96, 96), (128, 128), (128,)),
    decoder=((96,), (64,), (48, 32), (32,)),
    outputs=BASIC_OUTPUTS + CENTRE_OUTPUTS + SCALE_OUTPUTS,
)
_STEPS_PER_SCENE = 3
_STEPS_PER_CHECKPOINT = 500


def train_network(data: Path, folder: Path, steps: int, workers: int) -> UNet:
    start = UNet.random(ARCHITECTURE, np.random.default_rng(0))
    trainer = Trainer(start, steps, decay=0.03, batch=8, rate=0.008)
    optimizer, checkpoint = trainer.optimizer, folder / f"network-{steps}.npz"
    state = [array for layer in optimizer.layers + optimizer.momenta for array in layer]
    state += optimizer.bias_powers
    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            optimizer.done = int(saved["done"])
            for at, array in enumerate(state):
                array[:] = saved[f"arr_{at}"]
    if optimizer.done < steps:
        sampler = Sampler(data, steps // _STEPS_PER_SCENE, workers)
        for step in tqdm(range(optimizer.done, steps), "network", mininterval=10):
            trainer.step(sampler, workers)
            if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == steps:
                buffer = io.BytesIO()
                np.savez(buffer, *state, done=optimizer.done)
                write_whole(checkpoint, buffer.getvalue())
    return trainer.network
