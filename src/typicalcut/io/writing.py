"""Encoding results."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np

from typicalcut.core.image import Image

PNG_MAX_SIDE = 1_000_000  # libpng reads and writes no more
# Results are signed so that the command can tell them from a user's files of the same name.
_SIGNATURE = "typicalcut"
_SIGNATURE_WITHIN_BYTES = 4096
_PNG_HEADER_BYTES = 33


def encode_png(pixels: np.ndarray) -> bytes:
    """Encode grey or RGB pixels of 8 or 16 bits."""
    if max(pixels.shape) > PNG_MAX_SIDE:
        raise ValueError(f"a PNG's sides can be up to {PNG_MAX_SIDE:,} pixels; use .tif or .npy")
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    succeeded, encoded = cv2.imencode(".png", pixels)
    if not succeeded:
        raise ValueError(f"PNG cannot hold a picture of shape {pixels.shape}")
    text = b"Software\0" + _SIGNATURE.encode()
    chunk = b"tEXt" + text
    signed = struct.pack(">I", len(text)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return b"".join([encoded[:_PNG_HEADER_BYTES].data, signed, encoded[_PNG_HEADER_BYTES:].data])


def encode_tiff(pixels: np.ndarray, like: Image) -> bytes:
    """Encode grey or RGB pixels losslessly, with the axes and the place in the world of `like`."""
    import tifffile  # slow to import

    from typicalcut.io.spacing import placing_options

    axes = like.axes.removesuffix("C") + "S" * (pixels.ndim > len(like.shape))
    options = placing_options(like, axes, pixels.dtype)
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        pixels,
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
