"""Mosaics of nuclei in tiles, beside the same in memory. SIDE=32768 is a gigapixel."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import typicalcut as tc
from benchmarks.datasets import nuclei
from benchmarks.measuring import process_mib

_SMALL = 3072


def mosaic(fields):
    count = _SMALL // 256
    cells = [fields[at % len(fields)][:256, :256] for at in range(count**2)]
    return np.block([cells[row * count : (row + 1) * count] for row in range(count)])


def _run(small, side, model, workers):
    import dask.array as da

    tc.segment(da.from_array(small[:500, :500]), model=model)  # compiles
    if not side:  # A first run is several times slower, which would flatter tiles.
        tc.segment(small, model=model, workers=workers)
    repeats = side // _SMALL + 1
    chunks = ((_SMALL,) * repeats,) * 2
    large = da.map_blocks(lambda: small.copy(), chunks=chunks, meta=small[:0, :0])[:side, :side]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        if side:
            tc.segment(large, model=model, output=Path(folder, "labels.zarr"), workers=workers)
        else:
            tc.segment(small, model=model, workers=workers)
        seconds = time.perf_counter() - start
    return 1e9 * seconds / (side or _SMALL) ** 2, process_mib()


def main():
    side = int(os.environ.get("SIDE", 12288))
    path = os.environ.get("MODEL")
    model = tc.load_model(path) if path else tc.learn(*nuclei("train"), background=0)
    small = mosaic(nuclei("val")[0])
    print("\n| | Side | Workers | ns per pixel | Peak memory |\n|---|---|---|---|---|")
    for length, workers in ((0, 1), (side, 2), (side, 1), (0, 2)):
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            cost, peak = pool.submit(_run, small, length, model, workers).result()
        name = f"in tiles | {length}" if length else f"in memory | {_SMALL}"
        print(f"| {name} | {workers} | {cost:.0f} | {peak:,.0f} MiB |", flush=True)
