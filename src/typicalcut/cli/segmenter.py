"""Taking one file of `typicalcut segment` from its path to its results."""

import argparse
import json
import math
import threading
from collections.abc import Container, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import typicalcut
from typicalcut._numba.threads import resolve_workers
from typicalcut.cli import console
from typicalcut.cli.choosing import Defaults
from typicalcut.cli.naming import Source
from typicalcut.cli.outputs import encode_results, encode_thumbnail
from typicalcut.cli.results import Origin, Outcome, Results
from typicalcut.cli.summary import Findings, Sizes
from typicalcut.core.devices import require_device
from typicalcut.core.digests import digest, file_digest, program_digest
from typicalcut.core.image import Image
from typicalcut.io.images import check_header, outer_file
from typicalcut.io.labels import PNG_MAX_LABEL, lined_up, open_labellings
from typicalcut.models.loading import as_model

# Larger pictures take turns and use every worker, so memory does not grow with the cores.
_MAX_PIXELS_SIDE_BY_SIDE = 4_000_000


def shared_arguments(options: argparse.Namespace, mask: Image | None = None) -> dict[str, Any]:
    """Turn options into the arguments of `segment` that every picture shares.

    `mask` is the file of that option, if it is open already.
    """
    if options.level is not None and options.n_segments is not None:
        raise ValueError("give either --level or --n-segments")
    require_device(options.device)
    return {
        "model": None if options.model is None else as_model(options.model),
        "method": options.method,
        "diameter": options.diameter,
        "n_segments": options.n_segments,
        "min_size": options.min_size,
        "device": options.device,
        "channels": options.channels,
        "mask": mask or _open_aid(options.mask),
        "seeds": _open_aid(options.seeds),
    }


def _open_aid(path: Path | None) -> Image | None:
    """A mask or seeds, with what is needed to line it up with each picture."""
    if path is None:
        return None
    first, *others = open_labellings(path)
    if others:
        raise ValueError(f"{path} holds {1 + len(others)} labellings, where one is needed")
    return first


class Segmenter:
    """Segments a file unless its results are up to date. Several threads call it at once."""

    def __init__(
        self, options: argparse.Namespace, arguments: dict[str, Any], sources: Sequence[Source]
    ) -> None:
        self._options, self._arguments = options, arguments
        self._segment = typicalcut.segment
        self._settings = _settings_digest(
            {**arguments, "axes": options.axes, "spacing": options.spacing, "level": options.level}
        )
        extras = {
            "boundaries": options.boundaries,
            "mean-colors": options.mean_colors,
            "segments": options.csv,
            "rois": options.rois,
            "geojson": options.geojson,
        }
        self._kinds = ["labels", "overlay", *(kind for kind, wanted in extras.items() if wanted)]
        self._claims: list[tuple[Source, Path, Origin]] = []
        self._workers = resolve_workers(options.workers)
        self._shared_digest = cache(lambda path, _stamp: file_digest(path))
        self._turn = threading.Lock()
        self.threads = max(1, min(self._workers, len(sources)))
        self._defaults = Defaults(sources, options)

    def __call__(self, source: Source, base: Path) -> Outcome:
        path, options = source.path, self._options
        check_header(path, source.number)
        origin, results = Origin(self._digest(source), self._settings), Results(path, base)
        self._claims.append((source, base, origin))
        if not options.redo and (earlier := results.current(origin, self._kinds)):
            return earlier

        image = typicalcut.open_image(
            path, index=source.number, axes=options.axes, spacing=options.spacing
        )
        if self._digest(source) != origin.picture:
            raise ValueError("it changed while it was being read")
        files, findings, thumbnail = self._make_results(source, image)
        outcome = results.save(origin, files, findings, thumbnail)
        if ".overlay.png" in files and findings.segments > PNG_MAX_LABEL:
            console.say(f"{outcome.files[0]} is a TIFF, as PNG holds only {PNG_MAX_LABEL:,} labels")
        return outcome

    def overtaken(self, done: Container[Path]) -> list[Path]:
        """The pictures among `done` whose results another run has replaced since."""
        return [
            source.name
            for source, base, origin in self._claims
            if source.name in done and not Results(source.path, base).are_from(origin)
        ]

    def _digest(self, source: Source) -> str:
        if source.number is None:
            return file_digest(outer_file(source.path))
        # A file of many images is not read through again for each.
        status = source.path.stat()
        shared = self._shared_digest(source.path, (status.st_size, status.st_mtime_ns))
        return digest(shared, str(source.number))

    def _make_results(self, source: Source, image: Image) -> tuple[dict[str, bytes], Findings, str]:
        options = self._options
        is_large = math.prod(image.shape) > _MAX_PIXELS_SIDE_BY_SIDE
        arguments = {**self._arguments, "model": self._arguments["model"] or self._defaults(source)}
        for aid in ("mask", "seeds"):
            if arguments[aid] is not None:
                arguments[aid] = lined_up(arguments[aid], getattr(options, aid), image)
        corrections = None if options.level is None else arguments.pop("seeds")
        workers = self._workers if is_large else self._workers // self.threads
        with self._turn if is_large else nullcontext():
            result = self._segment(image, workers=workers, **arguments)
            if options.level is not None:
                result = result.cut(level=options.level, seeds=corrections)
        if not result.converged:
            console.say(f"{source.name}: not converged after {result.iterations:,} iterations")
        files = encode_results(
            image,
            result.labels,
            channels=options.channels,
            boundaries=result.boundaries if options.boundaries else None,
            mean_colors=options.mean_colors,
            csv=options.csv,
            rois=options.rois,
            geojson=options.geojson,
            confidence=result.confidence,
            workers=workers,
        )
        sizes = Sizes.of_labels(result.labels, image)
        findings = Findings.of(result.n_segments, result.confidence, result.model, sizes)
        return files, findings, encode_thumbnail(image, result.labels, options.channels)


def _settings_digest(arguments: dict[str, Any]) -> str:
    """All that decides a result, besides the picture. Files count by contents, not by name."""
    model = arguments["model"]
    described = {**arguments, "model": None if model is None else model._digest()}
    for name in ("mask", "seeds"):
        if (aid := arguments[name]) is not None:
            described[name] = [aid.shape, aid._orientation, digest(aid.pixels.tobytes())]
    return digest(program_digest(), json.dumps(described))
