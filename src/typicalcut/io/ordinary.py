"""Decoding ordinary pictures: PNG, JPEG, WebP, BMP, GIF, PNM and JPEG 2000."""

import io
import struct
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
import simplejpeg

from typicalcut.core.checks import IN_TILES, node_shape
from typicalcut.core.image import Image
from typicalcut.io.raster import resolve_alpha, turn_upright

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_PREFIX_BYTES = 16
_JPEG_LOSSES = ("premature end of data", "bad Huffman code", "bad arithmetic", "instead of RST")
_EXIF_ORIENTATION = 0x0112
# Pillow does not report these two fields, which sit at fixed places in every PNG.
_PNG_DEPTH_AT, _PNG_COLOR_TYPE_AT = 24, 25
_PNG_GREY, _PNG_GREY_ALPHA = 0, 4


def decode_ordinary(path: Path, *, stored_values: bool) -> Image:
    """Decode a picture; `stored_values` keeps palette indices and 1 to 4-bit numbers."""
    with path.open("rb") as file:
        header = _open(file)
        node_shape("image", header.size)
        # Checking PNG checksums here names the damage, where libpng would print to stderr.
        header.verify()
        file.seek(0)
        data = file.read()
    if header.format in ("JPEG", "MPO"):
        _check_jpeg(data)
    if stored_values and header.mode in ("P", "1"):
        pixels = np.array(_open(io.BytesIO(data)))
    else:
        pixels = _decode_colors(data)
        if header.format == "PNG":
            pixels = _undo_png_expansion(pixels, data, stored_values)
        if pixels.ndim == 3 and pixels.shape[-1] in (2, 4):
            pixels = resolve_alpha(pixels)

    pixels = turn_upright(pixels, _orientation(header))
    return Image(
        pixels=pixels, axes="YXC"[: pixels.ndim], _lossy_format=_lossy_format(header, data)
    )


def _open(file: BinaryIO) -> PIL.Image.Image:
    """`Image.open`, without its warning and its limit on size, which is lower than ours."""
    prefix = file.read(_PREFIX_BYTES)
    file.seek(0)
    PIL.Image.preinit()
    try:
        for name in _FORMATS:
            if name not in PIL.Image.OPEN:
                PIL.Image.init()
            reader, accepts = PIL.Image.OPEN[name]
            if accepts and accepts(prefix):
                return reader(file, "")
    except PIL.Image.DecompressionBombError as error:  # The readers of GIF and WebP check too.
        raise ValueError(f"it is too large: {str(error).rstrip('.')}; {IN_TILES}") from None
    raise ValueError(
        "it is not a PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, JPEG 2000 or .npy file, "
        "or its header is truncated or damaged"
    )


def _check_jpeg(data: bytes) -> None:
    """OpenCV and Pillow fill in what is lost with grey. A tiny copy is enough to find that out."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        # Many cameras' files draw other remarks, such as of stray bytes, and lack nothing.
        if any(remark in str(error) for remark in _JPEG_LOSSES):
            raise ValueError(f"its pixel data is truncated or damaged ({error})") from None


def _decode_colors(data: bytes) -> np.ndarray:
    # This is the only flag that keeps alpha. It leaves the orientation to the caller.
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        raise
    if pixels is None:
        raise ValueError("its pixel data is truncated or damaged")
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[-1] == 3 else cv2.COLOR_BGRA2RGBA)


def _undo_png_expansion(pixels: np.ndarray, data: bytes, stored_values: bool) -> np.ndarray:
    """OpenCV widens grey with alpha to RGBA, and stretches 2 and 4-bit grey to 0–255."""
    depth, color_type = data[_PNG_DEPTH_AT], data[_PNG_COLOR_TYPE_AT]
    if color_type == _PNG_GREY_ALPHA:
        return pixels[..., 2:]
    if stored_values and color_type == _PNG_GREY and depth < 8:
        return pixels // (255 // (2**depth - 1))
    return pixels


def _orientation(header: PIL.Image.Image) -> int:
    exif = PIL.Image.Exif()
    try:
        exif.load(header.info.get("exif", b""))
    except (SyntaxError, struct.error):
        return 1  # damaged metadata is no reason to refuse good pixels
    return exif.get(_EXIF_ORIENTATION, 1)


def _lossy_format(header: PIL.Image.Image, data: bytes) -> str | None:
    if header.format in ("JPEG", "MPO"):
        return "JPEG"
    if header.format == "WEBP" and b"VP8L" not in data:  # the name of the lossless chunk
        return "lossy WebP"
    return None
