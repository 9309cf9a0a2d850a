"""Decoding TIFF: its axes, and the many meanings that its samples can have."""

import math
import struct
from pathlib import Path

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from typicalcut.core.checks import guess_channel_axis
from typicalcut.core.image import Image
from typicalcut.io.raster import (
    check_size,
    resolve_alpha,
    turn_spacing,
    turn_upright,
)
from typicalcut.io.spacing import read_tiff_spacing

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def decode_tiff(path: Path, *, stored_values: bool) -> Image:
    """Decode a TIFF; `stored_values` keeps palette indices and does not invert or stretch."""
    with tifffile.TiffFile(path) as tiff:
        check_complete(tiff)
        page = tiff.series[0].keyframe
        orientation = page.tags.valueof("Orientation", 1)
        pixels, axes = _samples_last(*_read_series(tiff))
        if not stored_values or pixels.shape[-1] > 1:
            pixels = _to_grey_or_rgb(pixels, page)
        is_time_lapse = "T" in axes and pixels.shape[axes.index("T")] > 1
        pixels = _arrange_axes(pixels, axes, keep_single_slice=stored_values)
        stated = {} if is_time_lapse else read_tiff_spacing(tiff, "ZYX"[1 - pixels.ndim :])

    pixels = turn_upright(pixels, orientation, row_axis=pixels.ndim - 3)
    stated["spacing"] = turn_spacing(stated.get("spacing"), orientation)

    lossy_format = "JPEG-compressed TIFF" if page.compression in _JPEG else None
    if pixels.shape[-1] > 1:
        names = "ZYXC"[-pixels.ndim :]
    else:
        pixels = pixels[..., 0]
        names = "ZYX"[-pixels.ndim :]
        # Q is tifffile's name for an axis of an array that was saved without saying what it is.
        if "Q" in axes and guess_channel_axis(pixels.shape):
            names, stated = "YXC", {}
    return Image(pixels=pixels, axes=names, _lossy_format=lossy_format, **stated)


def check_complete(tiff: tifffile.TiffFile) -> None:
    """tifffile salvages what it can, which would pass off part of a stack as all of it."""
    file = tiff.filehandle
    if len(tiff.pages) == 0:
        raise ValueError("it is truncated or damaged: it has no pages")
    assert tiff.pages.next_page_offset is not None
    file.seek(tiff.pages.next_page_offset)
    if struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize)) != (0,):
        raise ValueError(f"it is truncated: the pages after page {len(tiff.pages)} are missing")
    for page in tiff.pages:
        extents = zip(page.dataoffsets, page.databytecounts, strict=False)
        if not page.dataoffsets or any(start + size > file.size for start, size in extents):
            raise ValueError("it is truncated: its pixel data runs past the end of the file")
        if len(page.dataoffsets) < math.prod(page.chunked) and not page.is_contiguous:
            raise ValueError("it is damaged: it has fewer strips or tiles than its size needs")
    if any(page is None for page in tiff.series[0]):
        raise ValueError("it is incomplete: planes that it lists are missing, or their files are")


def _read_series(tiff: tifffile.TiffFile) -> tuple[np.ndarray, str]:
    first = tiff.series[0]
    # A stack saved one page at a time comes as many series. Unlike ones are thumbnails.
    parts = [part for part in tiff.series if (part.shape, part.dtype) == (first.shape, first.dtype)]
    if len(parts) == 1:
        check_size(first.shape, first.dtype)
        return first.asarray(), first.axes
    check_size((len(parts), *first.shape), first.dtype)
    return np.stack([part.asarray() for part in parts]), "I" + first.axes


def _samples_last(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    if "S" not in axes:
        return pixels[..., None], axes + "S"
    return np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "") + "S"


def _arrange_axes(pixels: np.ndarray, axes: str, keep_single_slice: bool) -> np.ndarray:
    """Return (Y, X, C) or (Z, Y, X, C), given samples last."""
    if "C" in axes:
        pixels = np.moveaxis(pixels, axes.index("C"), -2)
        pixels = pixels.reshape(*pixels.shape[:-2], -1)
    if pixels.ndim < 3:
        raise ValueError("it has one axis, where a picture has two")
    if keep_single_slice and pixels.ndim == 4:
        return pixels
    stack_shape = [length for length in pixels.shape[:-3] if length > 1]
    if len(stack_shape) > 1:
        raise ValueError(
            f"it stacks pictures along {len(stack_shape)} axes ({axes.removesuffix('S')}); "
            "save each time point or position as a file of its own"
        )
    return pixels.reshape(*stack_shape, *pixels.shape[-3:])


def _to_grey_or_rgb(samples: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in _ALPHA
    if not has_alpha:
        return _convert_colors(samples, page)
    color, alpha = _convert_colors(samples[..., :-1], page), samples[..., -1:]
    return resolve_alpha(np.concatenate([color, alpha], axis=-1))


def _convert_colors(samples: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # The standard asks for 16-bit entries, but some programs write 8-bit ones.
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return palette.T.astype(np.uint8).take(samples[..., 0], axis=0)

    bits = page.bitspersample
    if samples.dtype.kind in "bu" and isinstance(bits, int) and bits < 8:
        samples = (samples.astype(np.uint16) * 255 // (2**bits - 1)).astype(np.uint8)
        bits = 8
    full = 2**bits - 1 if samples.dtype.kind == "u" and isinstance(bits, int) else 1

    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            return ~samples if samples.dtype.kind == "i" else full - samples
        case PHOTOMETRIC.SEPARATED if samples.shape[-1] == 4:
            paper = (full - samples).astype(np.float32)
            rgb = paper[..., :3] * (paper[..., 3:] / full)
            return (rgb if samples.dtype.kind == "f" else rgb.round()).astype(samples.dtype)
        case PHOTOMETRIC.YCBCR if page.compression not in _JPEG:  # JPEG's decoder gives RGB
            return _convert_bytes(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        case PHOTOMETRIC.CIELAB:
            # TIFF stores a and b signed, and OpenCV wants them offset by 128.
            return _convert_bytes(samples + np.array([0, 128, 128], np.uint8), cv2.COLOR_Lab2RGB)
    return samples


def _convert_bytes(samples: np.ndarray, conversion: int) -> np.ndarray:
    if samples.dtype != np.uint8:
        raise ValueError("Lab and YCbCr are read at 8 bits only; save it as RGB")
    return cv2.cvtColor(samples.reshape(1, -1, 3), conversion).reshape(samples.shape)
