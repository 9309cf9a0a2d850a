"""Train a small network on nuclei with each loss, and compare them on the validation images.

    python examples/train_affinities.py FOLDER

FOLDER holds train/ and val/, each with images/ and labels/ whose files pair by name.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from scipy.sparse.csgraph import connected_components
from torch import nn
from torch.nn import functional

import typicalcut as tc
from typicalcut.torch import TypicalCutLoss, correlations

SWEEPS, PATCH, BATCH, SPECK = 6, 64, 6, 20
# With no sweeps, the marginals' loss is the usual cross-entropy of each edge alone.
LOSSES = {
    "per-edge cross-entropy": TypicalCutLoss(sweeps=0),
    "marginals": TypicalCutLoss(sweeps=SWEEPS),
    "likelihood": TypicalCutLoss(objective="likelihood", sweeps=SWEEPS),
}


class Network(nn.Module):
    """For each pixel: the weights of its edges down and right, and the log-odds of a nucleus."""

    def __init__(self, width=24):
        super().__init__()
        layers = [nn.Conv2d(1, width, 6, stride=2, padding=2), nn.ReLU()]
        for step in (1, 2, 4, 1):
            convolution = nn.Conv2d(width, width, 3, padding=step, dilation=step)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        self.coarse = nn.Sequential(*layers, nn.ConvTranspose2d(width, 8, 2, stride=2))
        self.fine = nn.Conv2d(1, 8, 3, padding=1)
        self.head = nn.Conv2d(8, 3, 3, padding=1)

    def forward(self, images):
        out = 4 * self.head((self.coarse(images) + self.fine(images)).relu())
        return out[:, :2], out[:, 2]


def read(folder):
    """Pairs of tensors: a grey image with its background at 0, and its labels."""
    pairs = []
    for path in sorted((folder / "images").iterdir()):
        image, labels = tc.read_image(path), tc.read_labels(folder / "labels" / path.name)
        grey = np.atleast_3d(image)[..., :3].mean(axis=-1, dtype=np.float32)
        grey -= np.median(grey)
        peak = max(np.quantile(grey, [0.002, 0.998]), key=abs)
        even = np.s_[: len(grey) // 2 * 2, : grey.shape[1] // 2 * 2]
        grey = torch.tensor(grey[even] / (peak or 1), dtype=torch.float32)
        pairs.append((grey, torch.tensor(labels[even].astype(np.int64))))
    return pairs


def patch(pairs, rng):
    image, labels = pairs[rng.integers(len(pairs))]
    top, left = rng.integers(np.array(labels.shape) - PATCH + 1)
    turns = int(rng.integers(4))
    image, labels = (
        x[top : top + PATCH, left : left + PATCH].rot90(turns) for x in (image, labels)
    )
    return image[None] * 1.5 ** rng.uniform(-1, 1), labels


def train(pairs, loss, steps, seed):
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network()
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        images, labels = map(
            torch.stack, zip(*(patch(pairs, rng) for _ in range(BATCH)), strict=True)
        )
        weights, nucleus = network(images)
        found = functional.binary_cross_entropy_with_logits(nucleus, (labels > 0).float())
        optimiser.zero_grad()
        (3 * loss(weights, labels) + found).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def pieces(p, inside):
    """What the edges with p ≥ 1/2 hold together, with specks given to the nearest piece."""
    graph = tc.Graph.from_grid([p[0, :-1], p[1, :, :-1]], mask=inside)
    labels = connected_components(graph.to_sparse() >= 0.5)[1].reshape(inside.shape) + 1
    small = np.bincount(labels.ravel())[labels] < SPECK
    distances, nearest = distance_transform_edt(small, return_indices=True)
    return labels[tuple(nearest)] * (inside & (distances <= 2) & ~small.all())


@torch.no_grad()
def score(network, pairs, sweeps):
    """The means over images of the edges' log-loss, instance F1 and VI."""
    rows = []
    for image, truth in pairs:
        (weights,), (nucleus,) = network(image[None, None])
        labels = pieces(correlations(weights, sweeps=sweeps).numpy(), nucleus.numpy() > 0)
        scores = tc.metrics.compare(labels, truth.numpy(), background=0)
        rows.append([TypicalCutLoss(sweeps=sweeps)(weights, truth), scores.instance_f1, scores.vi])
    return np.mean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    training, validation = read(options.folder / "train"), read(options.folder / "val")
    print("| Loss | CPU time | Sweeps in use | Log-loss | Instance F1 | VI |\n" + "|---" * 6 + "|")
    for name, loss in LOSSES.items():
        start = time.process_time()
        network = train(training, loss, options.steps, options.seed)
        seconds = time.process_time() - start
        for sweeps in sorted({loss.sweeps, SWEEPS}):
            log_loss, f1, vi = score(network, validation, sweeps)
            print(f"| {name} | {seconds:.0f} s | {sweeps} | {log_loss:.4f} | {f1:.3f} | {vi:.3f} |")


if __name__ == "__main__":
    main()
