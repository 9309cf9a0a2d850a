"""The JSON that labelme saves beside a picture."""

import base64
import io
import math
from typing import Any

import numpy as np
import PIL.Image

from typicalcut.io.outlines.filling import Part, Shape, as_ring, boxes
from typicalcut.io.outlines.tracing import trace


def labelme_shapes(document: dict[str, Any], size: tuple[int, ...]) -> list[Shape]:
    """Shapes with the same label and group are one object. Each other shape is its own."""
    objects: dict[object, list[Part]] = {}
    for at, shape in enumerate(document["shapes"]):
        group = shape.get("group_id")
        key = at if group is None else (shape.get("label"), group)
        objects.setdefault(key, []).extend(_parts(shape, size))
    return [Shape(parts) for parts in objects.values()]


def _parts(shape: dict[str, Any], size: tuple[int, ...]) -> list[Part]:
    points = as_ring(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "rectangle" if len(points) == 2:
            return [[boxes(*points.ravel())]]
        case "polygon" | "rectangle" | "oriented_rectangle" | "rotation":
            return [[points]]
        case "circle":
            (x, y), radius = points[0], math.dist(points[0], points[1])
            rows = np.arange(max(math.ceil(y - radius - 0.5), 0), min(y + radius - 0.5, size[0]))
            half = np.sqrt(np.maximum(radius**2 - (rows + 0.5 - y) ** 2, 0))
            return [[boxes(x - half, rows, x + half, rows + 1)]]
        case "mask":
            with PIL.Image.open(
                io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]
            ) as png:
                if png.height > size[0] + 1 or png.width > size[1] + 1:
                    raise ValueError("it has a mask that is larger than the image")
                outlines = trace(np.asarray(png.convert("L")) > 0)
            corner = np.trunc(points[0])
            return [[outlines.points[start:stop] + corner for start, stop in outlines.spans]]
    return []
