"""The outlines of lazy labels, as the features of a GeoJSON file."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from typicalcut.core.image import Image
from typicalcut.io.outlines import geojson
from typicalcut.io.outlines.runs import trace_runs
from typicalcut.measuring.columns import Table
from typicalcut.measuring.objects import Objects
from typicalcut.tiling.objects import Census, Share, by_label, label_sources
from typicalcut.tiling.running import Source, delayed, stream
from typicalcut.tiling.tiles import Tile

_MOST_RUNS = 3_000_000  # of one object. Its text is then over 100 MB, and takes 500 to make.


def features(labels: Any, image: Image, workers: int) -> Iterator[str]:
    """Those of `geojson.features`, by frame and then by label. Labels have the caller's axes."""
    blank = replace(image, pixels=None, mask=None)
    for time, source in enumerate(label_sources(labels, image, workers)):
        yield from _frame_features(source, blank, [time] * image.axes.count("T"))


def _frame_features(labels: Source, blank: Image, time: list[int]) -> Iterator[str]:
    census, tiles = Census.of(labels), defaultdict(list)
    for tile, values in census.large:
        for label in values.tolist():
            tiles[label].append(tile)
    # Large objects keep their places in the order, and are traced when their turn comes.
    held = {"label": np.array(sorted(tiles), np.int64), "text": np.empty(len(tiles), object)}
    jobs = (delayed(partial(_outline, blank, time, one), one.read(labels)) for one in census.whole)
    found = stream("outlining", jobs, len(census.whole), labels.workers)
    for rows in by_label(held, census.whole, found):
        for label, texts in zip(rows["label"].tolist(), rows["text"], strict=True):
            yield from texts or _outline_large(labels, blank, time, label, tiles[label])


def _outline(blank: Image, time: list[int], share: Share, labels: np.ndarray) -> Table:
    texts = defaultdict(list)
    window = labels[None] if time else labels
    for label, text in geojson.labelled_features(window, time + share.origin, blank):
        texts[label].append(text)
    in_order = (texts[label] for label in share.values.tolist())
    return {"label": share.values, "text": np.fromiter(in_order, object)}


def _outline_large(
    labels: Source, blank: Image, time: list[int], label: int, tiles: list[Tile]
) -> Iterator[str]:
    """A layer of tiles at a time, so that a volume's runs are never all held."""
    layers = defaultdict(list)
    for tile in tiles:
        layers[tile.place[:-2]].append(Share(tile, np.array([label])))
    for shares in layers.values():
        jobs = (delayed(partial(_runs, one), one.read(labels)) for one in shares)
        found, count = [], 0
        for runs in stream(f"outlining label {label}", jobs, len(shares), labels.workers):
            found.append(runs)
            if (count := count + len(runs)) > _MOST_RUNS:
                raise ValueError(
                    f"the outline of label {label} is too long for one feature: it is made of over "
                    f"{_MOST_RUNS:,} runs of pixels. If it is a background, leave it out with a "
                    "mask, or use a model that finds objects"
                )
        runs = np.concatenate(found)
        for z in np.unique(runs[:, 0]).tolist():
            place = dict(zip(blank.axes, time + [z] * blank.axes.count("Z"), strict=False))
            outlines = trace_runs(label, runs[runs[:, 0] == z, 1:])
            yield from (text for _, text in geojson.plane_features(outlines, place, blank))


def _runs(share: Share, labels: np.ndarray) -> np.ndarray:
    z, y, x = (0, *share.origin)[-3:]
    return Objects.of(labels, 1).runs + np.array([z, y, x, x], np.int32)
