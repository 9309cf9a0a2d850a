"""Encoding results."""

import io
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from typicalcut.core.image import Image
from typicalcut.io.raster import EXIF_ORIENTATION, is_turned, turn_back, turn_spacing

PNG_MAX_SIDE = 1_000_000  # libpng reads and writes no more
# Results are signed so that the command can tell them from a user's files of the same name.
_SIGNATURE = "typicalcut"
_SIGNATURE_WITHIN_BYTES = 4096
_PNG_HEADER_BYTES = 33


def encode_png(pixels: np.ndarray, orientation: int = 1) -> bytes:
    """Encode upright grey or RGB pixels of 8 or 16 bits, stored as `orientation` says."""
    if max(pixels.shape) > PNG_MAX_SIDE:
        raise ValueError(f"a PNG's sides can be up to {PNG_MAX_SIDE:,} pixels; use .tif or .npy")
    # Of libpng's settings, these are the quickest that still pack labels well.
    encoded = imagecodecs.png_encode(
        np.ascontiguousarray(turn_back(pixels, orientation)),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.SUB,
    )
    notes = _png_chunk(b"tEXt", b"Software\0" + _SIGNATURE.encode())
    if is_turned(orientation):
        exif = PIL.Image.Exif()
        exif[EXIF_ORIENTATION] = orientation
        notes += _png_chunk(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    view = memoryview(encoded)
    return b"".join([view[:_PNG_HEADER_BYTES], notes, view[_PNG_HEADER_BYTES:]])


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def encode_tiff(pixels: np.ndarray, like: Image) -> bytes:
    """Encode grey or RGB pixels losslessly, with the axes and the place in the world of `like`."""
    import tifffile  # slow to import

    from typicalcut.io.spacing import placing_options

    axes = like.axes.removesuffix("C") + "S" * (pixels.ndim > len(like.shape))
    orientation = like._orientation
    stored = replace(like, spacing=turn_spacing(like.spacing, orientation))
    options = placing_options(stored, axes, pixels.dtype)
    if is_turned(orientation):  # Maps, which have tags of their own, are never turned.
        options["extratags"] = [(EXIF_ORIENTATION, "H", 1, orientation, False)]
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        turn_back(pixels, orientation, axes.index("Y")),
        photometric="rgb" if axes.endswith("S") else "minisblack",
        compression="zlib",
        software=_SIGNATURE,
        **options,
    )
    return buffer.getvalue()


def encode_npy(array: np.ndarray) -> bytes:
    """Encode an array as NumPy does."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def is_signed(path: Path) -> bool:
    """Tell whether a PNG or TIFF file was encoded here."""
    with path.open("rb") as file:
        return _SIGNATURE.encode() in file.read(_SIGNATURE_WITHIN_BYTES)
