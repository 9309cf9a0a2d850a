"""What the command makes of a result in tiles, beside its labels. None of it is ever held whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from typicalcut.cli.naming import GEOJSON_ENDING, TABLE_ENDING
from typicalcut.cli.outputs import encode_thumbnail
from typicalcut.cli.summary import Findings, Sizes
from typicalcut.core.image import Channels, to_image
from typicalcut.core.lazy import mapped
from typicalcut.core.saving import write_whole
from typicalcut.measuring.tables import encode_table
from typicalcut.tiling.measuring import table_batches
from typicalcut.tiling.pyramids import write_pyramid
from typicalcut.tiling.result import TiledSegmentation
from typicalcut.tiling.storing import Output

_SHOWN_SIDE = 512  # In a thumbnail of all of a large image, no outline could be seen.


def findings_of(result: TiledSegmentation) -> Findings:
    sizes = Sizes.of(result._hierarchy.areas(result._segments), result.image)
    return Findings.of(result.n_segments, result.confidence, result.model, sizes)


def thumbnail_of(result: TiledSegmentation, channels: Channels | None) -> str:
    """Of the middle."""
    image, box = result.image, []
    for axis, length in zip(result.image.axes, result.image.shape, strict=False):
        side = min(length, _SHOWN_SIDE) if axis in "YX" else 1
        box.append(slice((length - side) // 2, (length + side) // 2))
    part = replace(image, pixels=np.asarray(image.pixels[*box]), mask=None, _layout=None)
    labels = np.asarray(to_image(image, "labels", result.labels)[*box])
    return encode_thumbnail(part, labels, channels)


def write_tables(
    result: TiledSegmentation, endings: list[str], folder: Path, workers: int
) -> dict[str, Path]:
    """Write the table, the outlines or both into `folder`, and return their paths by ending."""
    paths = {ending: folder / f"NAME{ending}" for ending in endings}
    if TABLE_ENDING in paths:
        batches = table_batches(
            result.labels, result.image, confidence=result.confidence, workers=workers
        )
        lines = (encode_table(rows, header=number == 0) for number, rows in enumerate(batches))
        write_whole(paths[TABLE_ENDING], lines, durable=False)
    if GEOJSON_ENDING in paths:
        result._write_geojson(paths[GEOJSON_ENDING], None, workers)
    return paths


def update_boundaries(
    result: TiledSegmentation, output: Output, is_wanted: bool, workers: int
) -> bool:
    """Write them if they are wanted, or delete outdated ones. Say whether they were written."""
    if (output.facts() or {}).get("origin") == result._origin:
        return False
    if not is_wanted:
        output.discard()
        return False
    with output.alone():
        folder = output.begin(result._origin).folder / "boundaries"
        frames = [mapped(_as_bytes, frame) for frame in result._hierarchy.boundaries()]
        write_pyramid(folder, "boundaries", frames, result.image, workers)
        output.finish(folder, {"origin": result._origin})
    return True


def _as_bytes(boundaries: np.ndarray) -> np.ndarray:
    return (boundaries * 255 + 0.5).astype(np.uint8)
