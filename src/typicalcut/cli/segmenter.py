"""Taking one file of `typicalcut segment` from its path to its results."""

import argparse
import json
import math
import threading
from collections.abc import Container
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import typicalcut
from typicalcut._numba.threads import resolve_workers
from typicalcut.cli import console
from typicalcut.cli.outputs import encode_results
from typicalcut.cli.results import Origin, Outcome, Results
from typicalcut.cli.summary import Findings
from typicalcut.core.devices import require_device
from typicalcut.core.digests import digest, file_digest, program_digest
from typicalcut.core.image import Image
from typicalcut.io.images import check_header, read_raster
from typicalcut.io.labels import PNG_MAX_LABEL
from typicalcut.io.masks import read_mask
from typicalcut.models.loading import as_model

# Larger pictures take turns and use every worker, so memory does not grow with the cores.
_MAX_PIXELS_SIDE_BY_SIDE = 4_000_000


def shared_arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Turn options into the arguments of `segment` that every picture shares."""
    if options.level is not None and options.n_segments is not None:
        raise ValueError("give either --level or --n-segments")
    require_device(options.device)
    return {
        "model": None if options.model is None else as_model(options.model),
        "method": options.method,
        "n_segments": options.n_segments,
        "min_size": options.min_size,
        "device": options.device,
        "mask": read_mask(options.mask) if options.mask else None,
        "seeds": typicalcut.read_labels(options.seeds) if options.seeds else None,
    }


class Segmenter:
    """Segments a file unless its results are up to date. Several threads call it at once."""

    def __init__(
        self, options: argparse.Namespace, arguments: dict[str, Any], n_files: int
    ) -> None:
        self._options, self._arguments = options, arguments
        self._segment = typicalcut.segment
        self._settings = _settings_digest(
            {**arguments, "spacing": options.spacing, "level": options.level}
        )
        extras = {
            "boundaries": options.boundaries,
            "mean-colors": options.mean_colors,
            "segments": options.csv,
        }
        self._kinds = ["labels", "overlay", *(kind for kind, wanted in extras.items() if wanted)]
        self._claims: list[tuple[Path, Path, Origin]] = []
        self._workers = resolve_workers(options.workers)
        self._turn = threading.Lock()
        self.threads = max(1, min(self._workers, n_files))

    def __call__(self, path: Path, base: Path) -> Outcome:
        check_header(path)
        origin, results = Origin(file_digest(path), self._settings), Results(path, base)
        self._claims.append((path, base, origin))
        if not self._options.redo and (earlier := results.current(origin, self._kinds)):
            return earlier

        raster = read_raster(path)
        if file_digest(path) != origin.picture:
            raise ValueError("it changed while it was being read")
        files, findings = self._make_results(path, raster)
        outcome = results.save(origin, files, findings)
        if ".labels.tif" in files and ".overlay.png" in files:
            console.say(f"{outcome.files[0]} is a TIFF, as PNG holds only {PNG_MAX_LABEL:,} labels")
        return outcome

    def overtaken(self, done: Container[Path]) -> list[Path]:
        """The pictures among `done` whose results another run has replaced since."""
        return [
            path
            for path, base, origin in self._claims
            if path in done and not Results(path, base).are_from(origin)
        ]

    def _make_results(self, path: Path, raster: Image) -> tuple[dict[str, bytes], Findings]:
        options = self._options
        if options.spacing:
            raster = replace(raster, spacing=options.spacing, unit=None)
        is_large = math.prod(raster.shape) > _MAX_PIXELS_SIDE_BY_SIDE
        arguments = dict(self._arguments)
        corrections = None if options.level is None else arguments.pop("seeds")
        with self._turn if is_large else nullcontext():
            result = self._segment(
                raster.pixels,
                channel_axis=-1 if "C" in raster.axes else None,
                spacing=raster.spacing,
                workers=self._workers if is_large else self._workers // self.threads,
                **arguments,
            )
            if options.level is not None:
                result = result.cut(level=options.level, seeds=corrections)
        if not result.converged:
            console.say(f"{path}: not converged after {result.iterations:,} iterations")
        files = encode_results(
            raster,
            result.labels,
            boundaries=result.boundaries if options.boundaries else None,
            mean_colors=options.mean_colors,
            csv=options.csv,
            confidence=result.confidence,
        )
        return files, Findings.of(result.n_segments, result.confidence)


def _settings_digest(arguments: dict[str, Any]) -> str:
    """All that decides a result, besides the picture. Files count by contents, not by name."""
    model, mask, seeds = arguments["model"], arguments["mask"], arguments["seeds"]
    described = {
        **arguments,
        "model": None if model is None else model._digest(),
        "mask": None if mask is None else [mask.shape, digest(mask.tobytes())],
        "seeds": None if seeds is None else [seeds.shape, digest(seeds.tobytes())],
    }
    return digest(program_digest(), json.dumps(described))
