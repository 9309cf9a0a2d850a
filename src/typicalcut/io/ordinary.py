"""Decoding ordinary pictures: PNG, JPEG, WebP, BMP, GIF, PNM and JPEG 2000."""

import io
import math
import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import PIL.Image
import simplejpeg

from typicalcut.core.checks import IN_TILES, node_shape
from typicalcut.core.image import Image
from typicalcut.io.label_pixels import palette_labels
from typicalcut.io.raster import (
    EXIF_ORIENTATION,
    check_size,
    is_display_table,
    resolve_alpha,
    turn_upright,
)

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_PREFIX_BYTES = 16
_JPEG_LOSSES = ("premature end of data", "bad Huffman code", "bad arithmetic", "instead of RST")
_PNG_DEPTH_AT = 24  # Pillow does not report the bit depth, which has a fixed place in a PNG.
_JPEG2000_START, _JPEG2000_CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"
_JPEG2000_WAVELET_AT = 13  # in the coding style; 0 is the irreversible 9/7 wavelet


def decode_ordinary(path: Path, *, stored_values: bool) -> Image:
    """Decode a picture; `stored_values` keeps palette indices and 1 to 4-bit numbers."""
    with path.open("rb") as file:
        header = _open(file)
        node_shape("image", header.size)
        header.verify()  # Decoding a PNG does not test every checksum.
        file.seek(0)
        data = file.read()
    picture = _open(io.BytesIO(data))
    # The further pictures of an MPO are previews and depth maps.
    is_animated = getattr(picture, "is_animated", False) and picture.format != "MPO"
    pixels = _decode_frames(picture) if is_animated else _decode(picture, data, stored_values)
    if pixels.ndim > 2 and pixels.shape[-1] in (2, 4):
        pixels = resolve_alpha(pixels)

    orientation = _orientation(header)
    return Image(
        pixels=turn_upright(pixels, orientation, int(is_animated)),
        axes="TYXC" if is_animated else "YXC"[: pixels.ndim],
        _lossy_format=_lossy_format(header, data),
        _orientation=orientation,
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


def _decode(picture: PIL.Image.Image, data: bytes, stored_values: bool) -> np.ndarray:
    """Pillow narrows colour to 8 bits and rescales PNM and JPEG 2000, so others decode those."""
    match picture.format:
        case "JPEG" | "MPO":
            return _decode_jpeg(picture, data)
        case "JPEG2000" if picture.mode not in ("P", "PA", "CMYK"):
            return imagecodecs.jpeg2k_decode(data)
        case "PPM" if picture.mode in ("L", "I", "RGB"):
            return _decode_pnm(picture, data, stored_values)
        case "PNG" if data[_PNG_DEPTH_AT] == 16 and len(picture.getbands()) > 1:
            return imagecodecs.png_decode(data)
        case "PNG" if picture.mode == "RGB" and "transparency" not in picture.info:
            return imagecodecs.spng_decode(data)  # a quarter quicker than Pillow
        case "PNG" if stored_values and picture.mode == "L" and data[_PNG_DEPTH_AT] < 8:
            return np.array(picture) // (255 // (2 ** data[_PNG_DEPTH_AT] - 1))
    if picture.mode == "P":
        return _decode_palette(picture, stored_values)
    if picture.mode in ("1", "L") and stored_values and "transparency" in picture.info:
        picture = picture.convert("LA")
    elif picture.mode == "1":
        return np.array(picture.convert("L")) // (255 if stored_values else 1)
    elif picture.mode in ("PA", "CMYK") or (
        picture.mode == "RGB" and "transparency" in picture.info
    ):
        picture = picture.convert("RGBA")
    return np.array(picture)


def _decode_frames(picture: Any) -> np.ndarray:
    """The frames of an animation as they are shown, in grey or RGB with alpha."""
    shape = (picture.n_frames, picture.height, picture.width, 4)
    check_size(shape, np.dtype(np.uint8))
    frames = np.empty(shape, np.uint8)
    for number in range(len(frames)):
        picture.seek(number)
        frames[number] = picture.convert("RGBA")
    return frames[..., 2:] if (frames[..., :2] == frames[..., 2:3]).all() else frames


def _decode_jpeg(picture: PIL.Image.Image, data: bytes) -> np.ndarray:
    """Pillow fills in what is lost with grey, so a strict decoder goes first."""
    is_grey = picture.mode == "L"
    try:
        pixels = simplejpeg.decode_jpeg(data, "GRAY" if is_grey else "RGB", strict=True)
    except ValueError as error:
        if any(remark in str(error) for remark in _JPEG_LOSSES):
            raise ValueError(f"its pixel data is truncated or damaged ({error})") from None
        # Many cameras' files draw other remarks, such as of stray bytes, and lack nothing.
        return np.array(picture if is_grey else picture.convert("RGB"))
    return pixels[..., 0] if is_grey else pixels


def _decode_pnm(picture: Any, data: bytes, stored_values: bool) -> np.ndarray:
    shape = (picture.height, picture.width, *[3] * (picture.mode == "RGB"))
    start, count = picture.tile[0].offset, math.prod(shape)
    highest = int(re.sub(rb"#[^\r\n]*", b" ", data[:start]).split()[-1])
    dtype = np.dtype(">u2" if highest > 255 else "u1")
    if data.startswith((b"P2", b"P3")):
        values = np.fromstring(re.sub(rb"#[^\r\n]*", b" ", data[start:]), np.int64, sep=" ")
        if values.min(initial=0) < 0 or values.max(initial=0) > highest:
            raise ValueError(f"it is damaged: its values are not all from 0 to {highest}")
    else:
        values = np.frombuffer(data, dtype, (len(data) - start) // dtype.itemsize, start)
    if len(values) < count:
        raise ValueError("its pixel data is truncated")
    pixels = values[:count].astype(dtype).reshape(shape)
    return pixels * (255 // highest) if highest < 16 and not stored_values else pixels


def _decode_palette(picture: PIL.Image.Image, stored_values: bool) -> np.ndarray:
    indices = np.array(picture)
    picture.apply_transparency()
    stated = np.array(picture.getpalette("RGBA") or [], np.uint8).reshape(-1, 4)
    table = np.tile(np.array([0, 0, 0, 255], np.uint8), (256, 1))
    table[: len(stated)] = stated
    if stored_values:
        return palette_labels(indices, table)
    is_grey = (table[:, :3] == table[:, :1]).all()
    # Rising greys may be just those that the picture uses, so they are its values.
    shows_values = (is_grey and table[0, 0] < table[1, 0]) or table[:, 3].min() < 255
    if not shows_values and is_display_table(table[:, :3]):
        return indices
    return (table[:, 2:] if is_grey else table).take(indices, axis=0)


def _orientation(header: PIL.Image.Image) -> int:
    exif = PIL.Image.Exif()
    try:
        exif.load(header.info.get("exif", b""))
    except (SyntaxError, struct.error):
        return 1  # damaged metadata is no reason to refuse good pixels
    return exif.get(EXIF_ORIENTATION, 1)


def _lossy_format(header: PIL.Image.Image, data: bytes) -> str | None:
    if header.format in ("JPEG", "MPO"):
        return "JPEG"
    if header.format == "WEBP" and b"VP8L" not in data:  # the name of the lossless chunk
        return "lossy WebP"
    if header.format == "JPEG2000" and is_irreversible(data):
        return "lossy JPEG 2000"
    return None


def is_irreversible(jpeg2000: bytes) -> bool:
    at = jpeg2000.index(_JPEG2000_START) + 2
    while not jpeg2000.startswith(_JPEG2000_CODING_STYLE, at):
        at += 2 + struct.unpack_from(">H", jpeg2000, at + 2)[0]
    return jpeg2000[at + _JPEG2000_WAVELET_AT] == 0
