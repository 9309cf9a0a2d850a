"""The table of lazy labels, with the values that it has in memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from typicalcut.core.image import Image, frames_of
from typicalcut.measuring.columns import Table, measure_window, table_of
from typicalcut.measuring.pieces import REACH, Piece, measure_pieces, pooled
from typicalcut.tiling.objects import Census, Share, as_labels, by_label, label_sources
from typicalcut.tiling.running import Source, delayed, mask_of, shared, stream
from typicalcut.tiling.tiles import widened


def measure_in_tiles(labels: Any, image: Image, **options: Any) -> Table:
    """The batches of `table_batches` as one table."""
    batches = list(table_batches(labels, image, **options))
    return {name: np.concatenate([rows.pop(name) for rows in batches]) for name in [*batches[0]]}


def table_batches(
    labels: Any,
    image: Image,
    *,
    confidence: np.ndarray | None,
    with_channels: bool = True,
    workers: int,
) -> Iterator[Table]:
    """The rows of `measure_frames`, in one or more batches. The labels have the caller's axes."""
    sources = label_sources(labels, image, workers)
    for time, (own, frame) in enumerate(zip(sources, frames_of(image), strict=True)):
        pixels = Source(frame.pixels, frame.shape, workers, mask=frame.mask).with_proof()
        for rows in _frame_batches(own, pixels, frame, confidence, with_channels):
            yield (
                {"frame": np.full(len(rows["label"]), time), **rows} if "T" in image.axes else rows
            )


def _frame_batches(
    labels: Source, pixels: Source, frame: Image, confidence: np.ndarray | None, with_channels: bool
) -> Iterator[Table]:
    census, ndim = Census.of(labels), len(frame.shape)
    # Jobs get the description of the frame, and no way to all its pixels.
    blank = replace(frame, pixels=np.zeros((1,) * ndim + frame.pixels.shape[ndim:]), mask=None)
    measure = partial(measure_window, shape=frame.shape, with_channels=with_channels)
    if census.large:
        found = _pieces(labels, pixels, blank, census.large)
        values = np.array(sorted(found), census.large[0].values.dtype)
        figures = pooled(values, [found[label] for label in values.tolist()])
        figures = figures if with_channels else figures._replace(intensities=None)
        held = table_of(figures, blank, frame.shape, confidence)
    else:
        nothing = as_labels(np.zeros((*blank.shape, 1), labels.array.dtype.newbyteorder("=")))
        held = measure(nothing, blank, confidence=confidence)
    known = shared(confidence)
    jobs = (
        delayed(
            partial(_measure, measure, blank, one), one.read(labels), pixels.job(one.tile), known
        )
        for one in census.whole
    )
    return by_label(
        held, census.whole, stream("measuring", jobs, len(census.whole), labels.workers)
    )


def _pieces(
    labels: Source, pixels: Source, blank: Image, shares: list[Share]
) -> dict[int, list[Piece]]:
    shares = [
        Share(tile._replace(window=widened(tile.core, REACH, labels.shape)), values)
        for tile, values in shares
    ]
    jobs = (
        delayed(partial(_measure_pieces, blank, one), one.read(labels), pixels.job(one.tile))
        for one in shares
    )
    pieces = defaultdict(list)
    for found in stream("measuring large objects", jobs, len(shares), labels.workers):
        for label, piece in found.items():
            pieces[label].append(piece)
    return pieces


def _measure(
    measure: Any,
    blank: Image,
    share: Share,
    labels: np.ndarray,
    window: np.ndarray,
    confidence: np.ndarray | None,
) -> Table:
    return measure(labels, _filled(blank, window), origin=share.origin, confidence=confidence)


def _measure_pieces(
    blank: Image, share: Share, labels: np.ndarray, window: np.ndarray
) -> dict[int, Piece]:
    return measure_pieces(labels, _filled(blank, window), share.tile.inner, share.origin)


def _filled(blank: Image, window: np.ndarray) -> Image:
    pixels = np.ma.getdata(window)
    pixels = pixels if "C" in blank.axes else pixels[..., 0]
    return replace(blank, pixels=pixels, mask=mask_of(window))
