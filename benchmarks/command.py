"""The command as a whole process, from a cold compile cache and then a warm one."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from benchmarks.inputs import small_photos
from typicalcut.models.loading import DATA


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "photos").mkdir()
        for index, photo in enumerate(small_photos() * 20):
            cv2.imwrite(folder / "photos" / f"{index}.jpg", photo[..., ::-1])
        shutil.copy(DATA / "nuclei.png", folder)
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}

        def seconds(arguments):
            start = time.perf_counter()
            command = [sys.executable, "-m", "typicalcut", *arguments.split()]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            return time.perf_counter() - start

        print("\n### The command\n\n| | Time |\n|---|---|")
        for name, arguments, repeats in [
            ("One micrograph, first run", "segment nuclei.png -o out --redo", 1),
            ("Then one photo, first run", "segment photos/0.jpg -o out --redo", 1),
            ("Then `compile`", "compile", 1),
            ("One micrograph", "segment nuclei.png -o out --redo", 5),
            ("One photo", "segment photos/0.jpg -o out --redo", 5),
            ("100 photos", "segment photos -o out --redo", 3),
            ("`--help`", "--help", 5),
        ]:
            median = statistics.median(seconds(arguments) for _ in range(repeats))
            print(f"| {name} | {median:.2f} s |", flush=True)
