"""GeoJSON: in pixels as QuPath has it, or on a map."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from typicalcut.core.image import Image
from typicalcut.core.saving import write_whole
from typicalcut.io.outlines import maps
from typicalcut.io.outlines.tracing import planes, trace


def write_geojson(path: Path, features: Iterable[str], image: Image) -> None:
    """Write the features of `image` as they come, a line each, whole or not at all."""
    crs = maps.crs_name(image) if image.transform else None
    named = json.dumps({"type": "name", "properties": {"name": crs}})
    head = '{"type":"FeatureCollection",' + (f'"crs":{named},' if crs else "") + '"features":['

    def chunks() -> Iterator[bytes]:
        yield head.encode()
        for number, feature in enumerate(features):
            yield f"{',' if number else ''}\n{feature}".encode()
        yield b"\n]}\n"

    write_whole(path, chunks())


def features(labels: np.ndarray, origin: Sequence[int], image: Image) -> Iterator[str]:
    """The JSON text of each label but 0, once for each plane that it is in.

    `labels` is a window of the labels of `image` that starts at the index `origin`. Each object
    should lie whole in one window, and be 0 in the others: on reading, features are not joined.
    """
    on_map = image.transform is not None
    pair = "[%.15g,%.15g]," if on_map else "[%d,%d],"
    sense = -1 if on_map and maps.is_mirrored(image) else 1  # Shells run anticlockwise.
    start = dict(zip(image.axes, origin, strict=False))
    for place, plane in planes(labels, image.axes):
        outlines = trace(plane)
        points = outlines.points + np.array([start["X"], start["Y"]])
        points = maps.to_map(points, image) if on_map else points
        position = "".join(f',"{axis.lower()}":{start[axis] + at}' for axis, at in place.items())
        # QuPath looks for the position in the geometry, and keeps the name. QGIS shows properties.
        z, t = (start.get(axis, 0) + place.get(axis, 0) for axis in "ZT")
        in_plane = f',"plane":{{"c":-1,"z":{z},"t":{t}}}' if place else ""
        for label, parts in outlines.objects():
            polygons = [
                ",".join([_ring(points[ring][::sense], pair) for ring in part]) for part in parts
            ]
            kind, coordinates = "Polygon", polygons[0]
            if len(parts) > 1:
                kind, coordinates = "MultiPolygon", f"[{'],['.join(polygons)}]"
            for_qupath = "" if on_map else f',"name":"{label}","objectType":"detection"'
            yield (
                f'{{"type":"Feature","properties":{{"label":{label}{position}{for_qupath}}},'
                f'"geometry":{{"type":"{kind}","coordinates":[{coordinates}]{in_plane}}}}}'
            )


def _ring(points: np.ndarray, pair: str) -> str:
    # One format for the whole ring is several times as fast as json.dumps.
    return f"[{(pair * len(points))[:-1]}]" % tuple(points.ravel().tolist())
