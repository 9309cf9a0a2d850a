"""A mosaic of nuclei, from a Zarr to labels, objects.csv and GeoJSON, by the command.

SIDE=32768 is a gigapixel, and SIDE=3072x4608 an oblong. MODEL= names a model.
WORKERS=2,1 runs it with each number of workers.
"""

import contextlib
import io
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.datasets import nuclei
from benchmarks.measuring import process_mib

_FIELD, _PERIOD = 256, 3072
_SHIFT = 100  # so that seams run through the fields, and not between them


def mosaic(fields):
    count = _PERIOD // _FIELD
    cells = [_levelled(fields[at % len(fields)][:_FIELD, :_FIELD]) for at in range(count**2)]
    rows = [cells[row * count : (row + 1) * count] for row in range(count)]
    return np.roll(np.block(rows), _SHIFT, (0, 1))


def _levelled(field):
    """One slide has one exposure. A field on a brighter background would look like an object."""
    dark, bright = np.percentile(field, [20, 99.9])
    return (10 + (field - dark) * 200 / max(bright - dark, 50)).clip(0, 255).astype(np.uint8)


def save_slide(path, period, shape):
    import zarr

    slide = zarr.create_array(path, shape=shape, chunks=(512, 512), dtype=period.dtype)
    for top in range(0, shape[0], _PERIOD):
        for left in range(0, shape[1], _PERIOD):
            part = period[: shape[0] - top, : shape[1] - left]
            slide[top : top + _PERIOD, left : left + _PERIOD] = part


def _run(slide, workers):
    """Seconds, CPU seconds, peak memory, and the number of objects."""
    from typicalcut.cli.main import main

    with tempfile.TemporaryDirectory(dir=slide.parent) as folder:
        command = ["segment", str(slide), "-o", folder, "--csv", "--geojson", "--workers", workers]
        command += ["--model", os.environ["MODEL"]] if os.environ.get("MODEL") else []
        start, cpu = time.perf_counter(), time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            if main(command):
                raise RuntimeError("the command failed")
        figures = time.perf_counter() - start, time.process_time() - cpu, process_mib()
        with Path(folder, "objects.csv").open() as table:
            return *figures, sum(1 for _ in table) - 1


def _in_own_process(*arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, *arguments).result()


def main():
    sides = [int(side) for side in os.environ.get("SIDE", "12288").split("x")]
    shape, period = (sides[0], sides[-1]), mosaic(nuclei("val")[0])
    print("\n| Pixels | Workers | Objects | Time | CPU per pixel | Peak memory |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        strip, slide = Path(folder, "strip.zarr"), Path(folder, "slide.zarr")
        save_slide(strip, period, (_FIELD, _PERIOD))
        save_slide(slide, period, shape)
        _in_own_process(strip, "1")  # Compiling costs time and memory.
        for workers in os.environ.get("WORKERS", "2").split(","):
            seconds, cpu, peak, count = _in_own_process(slide, workers)
            print(
                f"| {shape[0]}×{shape[1]} | {workers} | {count:,} | {seconds:,.0f} s | "
                f"{1e9 * cpu / np.prod(shape):.0f} ns | {peak:,.0f} MiB |",
                flush=True,
            )
