"""Reading any file of outlines as labels."""

import json
import logging
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from typicalcut.core.checks import blaming, node_shape
from typicalcut.core.image import Image
from typicalcut.core.wording import counted, size_of
from typicalcut.io.images import file_signature
from typicalcut.io.outlines import geojson, imagej
from typicalcut.io.outlines.coco import Coco, coco_shapes
from typicalcut.io.outlines.filling import fill
from typicalcut.io.outlines.labelme import labelme_shapes
from typicalcut.io.raster import turn_back, turn_upright

MAX_BYTES = 2**29  # As objects in memory, a file takes several times its size.


def read_outlines(path: Path, shape: tuple[int, ...] | None, image: Image | None) -> np.ndarray:
    """The labels, upright and with that shape. COCO and labelme state their own."""
    orientation = image._orientation if image else 1
    with _reading(path):
        from_map = None
        document = None if path.suffix.lower() in (".roi", ".zip") else _document(path)
        if isinstance(document, Coco):
            only = len(document.entries) == 1
            entry = document.entries[0] if only else document.entry(image.path if image else None)
            size, orientation = _stated_size(entry.size, shape, orientation)
            shapes = coco_shapes(entry, size)
        elif isinstance(document, dict) and "shapes" in document:
            stated = document.get("imageHeight"), document.get("imageWidth")
            size, orientation = _stated_size(stated if all(stated) else None, shape, orientation)
            shapes = labelme_shapes(document, size)
        else:
            if document is None:
                is_flat = image is not None and image.axes == "YXC"
                channels = image.pixels.shape[-1] if image and is_flat else 0
                shapes = imagej.roi_shapes(path, channels, MAX_BYTES)
            else:
                shapes, from_map = geojson.geojson_shapes(document, image)
            size = _as_stored(shape, orientation)  # as ImageJ and QuPath show a picture
        labels, lost = fill(shapes, node_shape("the image", size), from_map)
    if lost:
        logging.getLogger("typicalcut").warning(
            "%s: no object from %s of %s, such as a point, a line, or one that others cover",
            path,
            f"{lost:,}",
            counted(len(shapes), "shape"),
        )
    return np.ascontiguousarray(turn_upright(labels, orientation, labels.ndim - 2))


def read_coco(path: Path) -> Coco | None:
    """The list of pictures, if this is a COCO file."""
    with _reading(path):
        document = _document(path)
    return document if isinstance(document, Coco) else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    file_signature(path)  # It names a missing file, and refuses a pipe.
    with blaming(f"cannot read {path} as labels"):
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ValueError(f"it has {size >> 20:,} MiB, over the limit of {MAX_BYTES >> 20}")
        if size == 0:
            raise ValueError("the file is empty")
        try:
            yield
        except KeyError as error:
            raise ValueError(f"an entry lacks the field {error}") from None
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"it is truncated, or is not JSON ({error})") from None
        except (
            *(TypeError, AttributeError, LookupError, ArithmeticError, RuntimeError),
            *(EOFError, OSError, struct.error, zipfile.BadZipFile, zlib.error),
        ) as error:
            raise ValueError(f"it is truncated or damaged ({error})") from None


def _document(path: Path) -> Any:
    status = path.stat()
    if path.suffix.lower() == ".geojson":
        return _parsed(path)
    return _last_parsed(path.resolve(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=1)
def _last_parsed(path: Path, *_version: int) -> Any:
    """A COCO file is asked for each of its pictures in turn."""
    return _parsed(path)


def _parsed(path: Path) -> Any:
    document = json.loads(path.read_bytes(), object_hook=geojson.with_arrays)
    if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
        return Coco(document)
    entries = document if isinstance(document, list) else [document]
    if not all(isinstance(entry, dict) and entry.keys() & {"type", "shapes"} for entry in entries):
        raise ValueError("this JSON is not GeoJSON, COCO (images and annotations) or labelme's")
    return document


def _as_stored(shape: tuple[int, ...] | None, orientation: int) -> tuple[int, ...]:
    if shape is None:
        raise ValueError(
            "it holds outlines, and not the size of their picture; pair it with an image, "
            "or give read_labels image= or shape="
        )
    return turn_back(np.broadcast_to(0, shape), orientation, len(shape) - 2).shape


def _stated_size(
    stated: Any, shape: tuple[int, ...] | None, orientation: int
) -> tuple[tuple[int, ...], int]:
    """The size to draw at, and how to turn that. It is upright unless only the stored one fits."""
    size = node_shape("the image", tuple(map(int, stated or _as_stored(shape, 1))))
    if min(size) < 1:
        raise ValueError(f"it states a size of {size_of(size)}")
    if shape is None or size == shape:
        return size, 1
    if size != _as_stored(shape, orientation):
        raise ValueError(f"it is for a picture of {size_of(size)}, not of {size_of(shape)}")
    return size, orientation
