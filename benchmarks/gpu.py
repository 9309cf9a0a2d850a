"""Check inference on a GPU against the CPU path, and time it: `make gpu`.

`--device cpu --side 512` rehearses the same steps, fused kernels included, without a GPU.
"""

import argparse
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import typicalcut as tc
from typicalcut.core.devices import require_device
from typicalcut.inference.grid_gbp import grid_gbp
from typicalcut.torch import correlations

TESTS = Path(__file__).resolve().parents[1] / "tests" / "test_torch.py"
# A sweep reads two edges and four messages for each pixel, and writes four messages.
BYTES_PER_SWEEP = 10 * 4


def seconds(work, device):
    times = []
    for _ in range(9):  # The first compiles.
        start = time.perf_counter()
        work()
        if device != "cpu":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def measure(device, side):
    """Print the figures, and return the largest difference in p from the CPU path."""
    # Near the transition every square keeps moving, so the CPU path skips no work either.
    planes = np.random.default_rng(0).uniform(-0.5, 2.5, (2, side, side)).astype(np.float32)
    graph = tc.Graph.from_grid([planes[0, :-1], planes[1, :, :-1]])
    weights = torch.tensor(planes, device=device)
    source, target = torch.ones((2, 4, side, side), device=device)

    def on_cpu():
        return grid_gbp(graph, 1.0, 6, 10, 2).correlations.planes()

    def on_device(sweeps=10):
        return correlations(weights, sweeps=sweeps, fuse=True)

    error = np.abs(on_device().cpu().numpy() - on_cpu()).max()
    copying = 2 * source.nbytes / seconds(lambda: target.copy_(source), device)
    ten, cpu = seconds(on_device, device), seconds(on_cpu, "cpu")
    sweeping = 40 * BYTES_PER_SWEEP * side**2 / (seconds(lambda: on_device(50), device) - ten)
    cut = partial(tc.typical_cut, graph, max_iterations=10, workers=2)
    whole, whole_on_cpu = seconds(partial(cut, device=device), device), seconds(cut, "cpu")
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"\n### {side}² on {name}, PyTorch {torch.__version__}\n\n| | | Target |\n|---|---|---|")
    print(f"| Copy bandwidth | {copying / 1e9:,.0f} GB/s | |")
    print(f"| Sweeps | {sweeping / 1e9:,.0f} GB/s, {sweeping / copying:.0%} of that | 50% |")
    print(f"| Ten sweeps and beliefs, CPU path on two threads | {cpu * 1e3:.3g} ms | |")
    print(f"| The same on tensors | {ten * 1e3:.3g} ms, {cpu / ten:.2f}× as fast | 50× |")
    gain = f"{whole_on_cpu / whole:.2f}× as fast"
    print(f"| `typical_cut`, with transfers and labels | {whole * 1e3:.3g} ms, {gain} | |")
    print(f"| Largest difference in p | {error:.1e} | 1e-4 |")
    return error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--side", type=int, default=4096)
    options = parser.parse_args()
    try:
        require_device(options.device)
    except ValueError as error:
        sys.exit(str(error))
    failed = subprocess.run([sys.executable, "-m", "pytest", "-q", TESTS], check=False).returncode
    if not measure(options.device, options.side) <= 1e-4 or failed:
        sys.exit("the checks failed")


if __name__ == "__main__":
    main()
