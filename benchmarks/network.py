"""The built-in U-Nets, forwards and for a gradient, beside ONNX Runtime and PyTorch.

The peers halve by mean pooling, which is less work than our interpolation. ONNX Runtime has no
setting that holds it to AVX2, so compare with it under AVX512=1, or on a processor without that.
"""

import io
import warnings
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from torch.nn import functional

import typicalcut as tc
from benchmarks.teaching import seconds
from typicalcut.nn.cells import to_cells
from typicalcut.nn.tensor import Runner, Tape

_CASES = {"objects": (512, 512), "photo": (321, 481)}
_PATCH = (160, 160)


class Features(NamedTuple):
    data: torch.Tensor  # channels last, as `UNet.forward` expects
    shape: tuple[int, int, int]


class InTorch(torch.nn.Module):
    """Stands in for `Runner`, so that the same `forward` lays out the network."""

    def __init__(self, network, values):
        super().__init__()
        self.network, self.values = network, values
        self.cells = torch.from_numpy(to_cells(values, (1, 1)).values.copy())
        self.layers = torch.nn.ModuleList()
        for weights, bias in network.layers:
            layer = torch.nn.Conv2d(*weights.shape[3:], len(weights[0]), 1, len(weights[0]) // 2)
            layer.weight.data = torch.tensor(weights[0]).permute(3, 2, 0, 1)
            layer.bias.data = torch.tensor(bias)
            self.layers.append(layer.to(memory_format=torch.channels_last))

    def forward(self, cells):
        self.given, self.next = cells, iter(self.layers)
        return self.network.forward(self.values, self).outputs.data

    def convolve(self, source, _, rectify=True):
        data = source.data if isinstance(source, Features) else self.given
        out = next(self.next)(data.permute(0, 3, 1, 2))
        return Features((out.relu_() if rectify else out).permute(0, 2, 3, 1), source.shape)

    def resample(self, source, shape, change, gain, base=None):
        data = source.data.permute(0, 3, 1, 2)
        if base is None:
            return Features(
                functional.avg_pool2d(data, 2, ceil_mode=True).permute(0, 2, 3, 1), shape
            )
        out = functional.interpolate(data, shape[1:], mode="bilinear")
        return Features(out.permute(0, 2, 3, 1) + base.data, shape)


def forward_jobs(network, values, threads):
    """Each is set up in its turn, since a peer's idle threads spin."""
    yield lambda: network.forward(values, Runner(threads))
    module, file, options = InTorch(network, values), io.BytesIO(), onnxruntime.SessionOptions()
    yield torch.no_grad()(lambda: module(module.cells))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (module.cells,), file, input_names=["cells"], dynamo=False)
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    yield lambda: session.run(None, {"cells": module.cells.numpy()})


def gradient_jobs(network, values):
    """Of four patches, as in a step of training."""
    module = InTorch(network, values)
    batch = module.cells.repeat(4, 1, 1, 1)

    def ours():
        for _ in range(4):
            tape = Tape(network.layers)
            out = network.forward(values, tape).outputs
            out.grad = out
            tape.gradients()

    return [ours, lambda: module(batch).square().sum().backward()]


def main():
    print(
        "\n### The network\n\n| | Threads | Ours | PyTorch | ONNX Runtime |\n|---|---|---|---|---|"
    )
    rng = np.random.default_rng(0)
    for name, shape in _CASES.items():
        network = tc.load_model(name).predictor.network
        image, patch = (rng.standard_normal((1, *x, 3), np.float32) for x in (shape, _PATCH))
        for title, threads, jobs in [
            *((f"{shape[1]}×{shape[0]}", n, forward_jobs(network, image, n)) for n in (1, 2)),
            ("gradient", 1, gradient_jobs(network, patch)),
        ]:
            torch.set_num_threads(threads)
            times = " | ".join(f"{1000 * seconds(job, 15):.1f} ms" for job in jobs)
            print(f"| `{name}`, {title} | {threads} | {times} |", flush=True)
