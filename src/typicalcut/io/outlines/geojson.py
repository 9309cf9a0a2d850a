"""GeoJSON: in pixels as QuPath has it, or on a map."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from typicalcut.core.image import Image
from typicalcut.core.saving import write_whole
from typicalcut.io.outlines import maps
from typicalcut.io.outlines.filling import Part, Shape, as_ring
from typicalcut.io.outlines.tracing import Outlines, planes, trace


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
    return (text for _, text in labelled_features(labels, origin, image))


def labelled_features(
    labels: np.ndarray, origin: Sequence[int], image: Image
) -> Iterator[tuple[int, str]]:
    """`features`, each with its label."""
    start = dict(zip(image.axes, origin, strict=False))
    for place, plane in planes(labels, image.axes):
        outlines = trace(plane)
        outlines = outlines._replace(points=outlines.points + np.array([start["X"], start["Y"]]))
        place = {axis: start[axis] + at for axis, at in place.items()}
        yield from plane_features(outlines, place, image)


def plane_features(
    outlines: Outlines, place: dict[str, int], image: Image
) -> Iterator[tuple[int, str]]:
    """Each label and its text, in the plane of `image` that has this `place` along T and Z."""
    on_map = image.transform is not None
    pair = "[%.15g,%.15g]," if on_map else "[%d,%d],"
    sense = -1 if on_map and maps.is_mirrored(image) else 1  # Shells run anticlockwise.
    points = maps.to_map(outlines.points, image) if on_map else outlines.points
    position = "".join(f',"{axis.lower()}":{at}' for axis, at in place.items())
    # QuPath looks for the position in the geometry, and keeps the name. QGIS shows properties.
    z, t = (place.get(axis, 0) for axis in "ZT")
    in_plane = f',"plane":{{"c":-1,"z":{z},"t":{t}}}' if place else ""
    for label, parts in outlines.objects():
        polygons = [
            ",".join([_ring(points[ring][::sense], pair) for ring in part]) for part in parts
        ]
        kind, coordinates = "Polygon", polygons[0]
        if len(parts) > 1:
            kind, coordinates = "MultiPolygon", f"[{'],['.join(polygons)}]"
        for_qupath = "" if on_map else f',"name":"{label}","objectType":"detection"'
        text = (
            f'{{"type":"Feature","properties":{{"label":{label}{position}{for_qupath}}},'
            f'"geometry":{{"type":"{kind}","coordinates":[{coordinates}]{in_plane}}}}}'
        )
        yield label, text


def _ring(points: np.ndarray, pair: str) -> str:
    # One format for the whole ring is several times as fast as json.dumps.
    return f"[{(pair * len(points))[:-1]}]" % tuple(points.ravel().tolist())


def with_arrays(entry: dict[str, Any]) -> dict[str, Any]:
    """For `json.loads`. Giving up each polygon's lists at once saves most of the memory."""
    if entry.get("type") in ("Polygon", "MultiPolygon") and "coordinates" in entry:
        given = entry["coordinates"]
        polygons = [given] if entry["type"] == "Polygon" else given
        entry["coordinates"] = [[as_ring(ring) for ring in polygon] for polygon in polygons]
    return entry


def geojson_shapes(
    document: Any, image: Image | None
) -> tuple[list[Shape], Callable[[np.ndarray], np.ndarray] | None]:
    """A shape for each feature, and for a file on a map the way from there to pixels."""
    is_list = isinstance(document, list)  # as QuPath can export them
    entries = document if is_list else document.get("features", [document])
    found = [
        (entry.get("geometry", entry), entry.get("properties") or {})
        for entry in entries
        if entry.get("geometry", entry)
    ]
    shapes = [_shape(*feature) for feature in found]
    if not is_list and (stated := document.get("crs")):
        crs = stated["properties"]["name"]
        if image is None or image.transform is None:
            raise ValueError(
                f"it is on a map ({crs[:40]}), so it needs its GeoTIFF, "
                "as in read_labels(path, image=open_image(...))"
            )
    elif image and image.transform and not any("objectType" in given for _, given in found):
        crs = maps.LONGITUDE_LATITUDE
    else:
        return shapes, None
    return shapes, partial(maps.from_map, crs=crs, image=image)


def _shape(geometry: dict[str, Any], properties: dict[str, Any]) -> Shape:
    kind = properties.get("objectType")
    # QuPath leaves out the plane if it is the first. QGIS keeps only the properties.
    plane = geometry.get("plane") or {a: properties.get(a) for a in "tz"}
    at = [plane.get(axis) if type(plane.get(axis)) is int else None for axis in "tz"]
    is_placed = kind or (at != [None, None] and ("plane" in geometry or "label" in properties))
    number = re.fullmatch(r"-?\d{1,18}", str(properties.get("label", properties.get("name"))))
    return Shape(
        _parts(geometry),
        int(number[0]) if number else None,
        (at[0] or 0, at[1] or 0) if is_placed else None,
        may_be_region=kind in ("annotation", "tmaCore"),
    )


def _parts(geometry: dict[str, Any]) -> list[Part]:
    if geometry["type"] == "GeometryCollection":
        return [part for member in geometry["geometries"] for part in _parts(member)]
    if geometry["type"] in ("Point", "MultiPoint", "LineString", "MultiLineString"):
        return []
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"{geometry['type']!r} is not a type of geometry in GeoJSON")
    return geometry["coordinates"]
