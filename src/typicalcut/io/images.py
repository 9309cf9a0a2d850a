"""Reading any supported file as pixels."""

import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from typicalcut.core.checks import guess_channel_axis, node_shape
from typicalcut.core.image import Image
from typicalcut.io.ordinary import decode_ordinary
from typicalcut.io.raster import check_size, out_of_memory

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".npy"}
)
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NPY_SIGNATURE = b"\x93NUMPY"


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a picture or a stack at its full depth, upright, in RGB order.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, JPEG 2000 or .npy file.

    Returns
    -------
    ndarray of shape (Y, X), (Y, X, C), (Z, Y, X) or (Z, Y, X, C)
        Palettes and CMYK become RGB. A picture with transparency becomes RGBA, black
        where it is fully transparent. An alpha that is the same everywhere is dropped.

    Raises
    ------
    ValueError
        If the file is empty, truncated, too large or not a picture.
    OSError
        If it cannot be opened.
    """
    return read_raster(path).pixels


def read_spacing(path: str | os.PathLike[str]) -> tuple[float, ...] | None:
    """Read the size of a pixel, for the `spacing` of `segment`, `learn` and `write_labels`.

    Parameters
    ----------
    path : path
        Any file that `read_image` reads. ImageJ, OME and Zeiss LSM TIFFs can state a spacing.

    Returns
    -------
    tuple of float, or None
        (Y, X) or (Z, Y, X), in micrometres if the file names a unit of length.
        None unless the file gives a size for every axis.
    """
    return read_raster(path).spacing


def read_raster(path: str | os.PathLike[str], *, stored_values: bool = False) -> Image:
    """Read pixels with their channel axis; `stored_values` gives numbers rather than colours."""
    path = Path(path)
    signature = _signature(path)
    try:
        raster = _decode(path, signature, stored_values)
    except MemoryError:
        raise out_of_memory(path) from None
    except Exception as error:
        # Decoders raise almost any type on bad data. A plain ValueError explains itself.
        cause = error if type(error) is ValueError else f"it is truncated or damaged ({error})"
        raise ValueError(f"cannot read {path}: {cause}") from error

    pixels, axes = raster.pixels, raster.axes
    if "C" in axes and pixels.shape[-1] == 1 and signature != _NPY_SIGNATURE:
        pixels, axes = pixels[..., 0], axes[:-1]
    pixels = np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("="))
    return replace(raster, pixels=pixels, axes=axes)


def check_header(path: Path) -> None:
    """Refuse what is too large to segment in memory, before any of its pixels are read."""
    shape: tuple[int, ...] = (1,)
    dtype, spatial = np.dtype(np.uint8), [1]
    signature = _signature(path)
    with suppress(Exception):  # Reading the file will say what is wrong with it.
        if signature == _NPY_SIGNATURE:
            mapped = np.load(path, mmap_mode="r", allow_pickle=False)
            shape, dtype = mapped.shape, mapped.dtype
            spatial = list(shape[: guess_channel_axis(shape)])
        elif signature.startswith(_TIFF_SIGNATURES):
            from tifffile import TiffFile  # slow to import

            with TiffFile(path) as tiff:
                series = tiff.series[0]
                spatial = [
                    n for name, n in zip(series.axes, series.shape, strict=True) if name not in "SC"
                ]
                shape, dtype = series.shape, series.dtype
    check_size(shape, dtype)
    if all(spatial):
        node_shape("image", tuple(spatial))


def is_tiff(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return _signature(path).startswith(_TIFF_SIGNATURES)
    return False


def read_lossless(path: str | os.PathLike[str], *, stored_values: bool) -> Image:
    """Read labels or a mask, refusing a format that has changed their values."""
    raster = read_raster(path, stored_values=stored_values)
    if raster._lossy_format:
        raise ValueError(
            f"cannot read {path} as labels or a mask: {raster._lossy_format} changes the values "
            "along every edge; save the original as PNG or TIFF"
        )
    return raster


def _signature(path: Path) -> bytes:
    mode = path.stat().st_mode
    if stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):  # Opening a pipe can wait for ever.
        raise ValueError(f"cannot read {path}: it is a pipe or a device; save it as a file")
    with path.open("rb", buffering=0) as file:
        return file.read(len(_NPY_SIGNATURE))


def _decode(path: Path, signature: bytes, stored_values: bool) -> Image:
    if not signature:
        raise ValueError("the file is empty")
    if signature == _NPY_SIGNATURE:
        return _decode_npy(path)
    if signature.startswith(_TIFF_SIGNATURES):
        from typicalcut.io.tiff import decode_tiff  # slow to import

        return decode_tiff(path, stored_values=stored_values)
    return decode_ordinary(path, stored_values=stored_values)


def _decode_npy(path: Path) -> Image:
    try:
        # Mapping checks the header against the file's length without reading the pixels.
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"it is truncated, or not an array of numbers ({error})") from error
    if mapped.dtype.kind not in "buif" or not 2 <= mapped.ndim <= 4 or mapped.size == 0:
        raise ValueError(
            f"it holds {mapped.dtype} of shape {mapped.shape}, "
            "where a picture is real numbers on two to four axes"
        )
    check_size(mapped.shape, mapped.dtype)
    axes = "ZYXC" if guess_channel_axis(mapped.shape) else "ZYX"
    return Image(pixels=np.array(mapped), axes=axes[-mapped.ndim :])
