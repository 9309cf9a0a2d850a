"""Opening any supported file as an image."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from typicalcut.core.arrays import from_array, renamed
from typicalcut.core.axes import ChannelAxis, spatial_axes
from typicalcut.core.checks import (
    blaming,
    guess_channel_axis,
    node_shape,
    relative_spacing,
    whole_number,
)
from typicalcut.core.extras import require
from typicalcut.core.image import Image
from typicalcut.core.lazy import is_lazy
from typicalcut.io.ordinary import decode_ordinary
from typicalcut.io.raster import check_size, chosen_image, out_of_memory

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".npy"}
    | {".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".qptiff"}
    | {".czi", ".lif", ".nd2", ".h5", ".hdf5"}
)
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NPY_SIGNATURE = b"\x93NUMPY"
_LIBRARIES = {  # of the formats extra, by signature
    b"\x89HDF": "h5py",
    b"ZISR": "czifile",
    b"\x70\0\0\0": "liffile",
    b"\xda\xce\xbe\x0a": "nd2",
}


def open_image(
    path: str | os.PathLike[str],
    *,
    index: int | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    tiled: bool | None = None,
) -> Image:
    """Open a file with all that it says about its pixels, for `segment` and `learn`.

    Parameters
    ----------
    path : path
        Any file that `read_image` reads, or a Zarr or OME-Zarr store.
    index : int, optional
        Which image, from 0, of a file that holds several. Thumbnails do not count.
    axes : str, optional
        A letter of T, C, Z, Y and X for each axis that `read_image` gives, where the file does not
        name them or has them wrong.
    spacing : sequence of float, optional
        The size of a pixel along each axis, in any unit, in place of the file's own.
    tiled : bool, optional
        Leave the pixels of a TIFF or Zarr on disk, to be segmented in tiles. By default only a
        Zarr is opened so. It needs the `large` extra.

    Returns
    -------
    Image

    Raises
    ------
    ValueError
        If the file is empty, truncated, too large or not a picture, or if its axes or the image
        that is meant are in doubt.
    OSError
        If it cannot be opened.
    """
    if index is not None:
        index = whole_number("index", index, minimum=0)
    stored = _read(Path(path), index, tiled)
    with blaming(path):
        return _described(stored, axes, "auto", spacing)


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a picture or a stack at its full depth, upright, in RGB order.

    `open_image` gives the same pixels, and keeps their axes, spacing and mask.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, JPEG 2000 or .npy file. With the `formats` extra,
        also CZI, ND2, LIF and HDF5, whose datasets can be named as in "a.h5/raw".

    Returns
    -------
    ndarray
        Its axes are those of (T, Z, Y, X, C) that the file has.
        Palettes and CMYK become RGB. A picture with transparency becomes RGBA, black
        where it is fully transparent. An alpha that is the same everywhere is dropped.

    Raises
    ------
    ValueError
        If the file is empty, truncated, too large or not a picture, or holds several images.
    OSError
        If it cannot be opened.
    """
    return _read(Path(path)).pixels


def read_spacing(path: str | os.PathLike[str]) -> tuple[float, ...] | None:
    """Read the size of a pixel, to go with the array that `read_image` gives.

    Parameters
    ----------
    path : path
        Any file that `read_image` reads. ImageJ's, OME and microscopes' files can state a spacing.

    Returns
    -------
    tuple of float, or None
        (Y, X) or (Z, Y, X), in micrometres if the file names a unit of length.
        None unless the file gives a size for every axis, and for a map or a time lapse.
    """
    image = _read(Path(path))
    if image.spacing and not image.axes:
        image = _described(image, None, "auto", None)
    return None if "T" in image.axes or image.transform else image.spacing


def as_image(
    given: Any,
    axes: str | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: Sequence[float] | None = None,
    tiled: bool | None = None,
) -> Image:
    """The image that a user means by an Image, a path, an xarray or an array."""
    if isinstance(given, str | os.PathLike):
        stored = _read(Path(given), None, tiled)
        with blaming(given):
            return _described(stored, axes, channel_axis, spacing)
    if isinstance(given, Image):
        if not re.fullmatch("T?Z?YXC?", given.axes) or len(given.axes) != given.pixels.ndim:
            raise ValueError(
                f"an Image has those of the axes TZYXC that its pixels have, in that order, not "
                f"{given.axes} for {given.pixels.shape}; pass the array itself, with axes"
            )
        return _described(given, axes, channel_axis, spacing)
    if is_lazy(given) and type(given).__module__.startswith("zarr."):
        from typicalcut.io.ome_zarr import folder_of, open_array

        # By its whole path, which a worker in another folder finds too.
        if folder := folder_of(given):
            stored = open_array(folder)
            if not stored.axes:
                return _described(stored, axes, channel_axis, spacing)
            if axes is None and channel_axis == "auto":
                return _described(stored, None, "auto", spacing)
    return from_array(given, axes, channel_axis, spacing)


def read_lossless(
    path: str | os.PathLike[str], *, stored_values: bool, tiled: bool = False
) -> Image:
    """Read labels or a mask; `stored_values` gives numbers rather than colours."""
    image = _read(Path(path), tiled=tiled, stored_values=stored_values)
    if image._lossy_format:
        raise ValueError(
            f"cannot read {path} as labels or a mask: {image._lossy_format} changes the values "
            "along every edge; save the original as PNG or TIFF"
        )
    if image.axes:
        return image
    shape = image.pixels.shape
    has_colors = guess_channel_axis(shape) and shape[-1] <= 4
    return replace(image, axes=("TZYXC" if has_colors else "TZYX")[-len(shape) :])


def count_images(path: Path) -> int:
    """How many a file holds. For a bad file it is 1, and opening that will name the cause."""
    with suppress(Exception):
        if is_zarr(path):
            from typicalcut.io import ome_zarr

            return ome_zarr.count_images(path)
        if is_tiff(path):
            from typicalcut.io import tiff

            return tiff.count_images(path)
        if library := _library(path, file_signature(path)):
            from typicalcut.io import microscopes

            if library != "h5py":
                return microscopes.count_images(path, library)
            from typicalcut.io import hdf5

            return hdf5.count_images(path)
    return 1


def check_header(path: Path, index: int | None) -> None:
    """Refuse what is too large to segment in memory, before any of its pixels are read."""
    signature = file_signature(outer_file(path))
    with _reading(path):
        if signature == _NPY_SIGNATURE:
            shape = _mapped_npy(path).shape
            node_shape("image", shape[: guess_channel_axis(shape)])
        elif signature.startswith(_TIFF_SIGNATURES):
            from typicalcut.io.tiff import check_tiff_size  # slow to import

            check_tiff_size(path, index)


def is_tiff(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return file_signature(path).startswith(_TIFF_SIGNATURES)
    return False


def is_pickle(path: Path) -> bool:
    """Whether it is a .npy of Python objects, going by its header alone."""
    with suppress(OSError, ValueError):
        if file_signature(path) == _NPY_SIGNATURE:
            with path.open("rb") as file:
                return b"'descr': '|O'" in file.read(128)
    return False


def outer_file(path: Path) -> Path:
    """The HDF5 file in a path such as a.h5/raw, or else the path itself."""
    is_file = os.path.isfile  # Path.is_file raises where access is denied.
    outer = (file for file in path.parents if file.suffix.lower() in (".h5", ".hdf5"))
    return next(filter(is_file, outer), path)


def is_zarr(path: Path) -> bool:
    # Path.exists raises where access is denied.
    marks = "zarr.json", ".zarray", ".zgroup"
    return os.path.isdir(path) and any(os.path.exists(path / name) for name in marks)  # noqa: PTH110, PTH112


def _described(
    image: Image, axes: str | None, channel_axis: ChannelAxis, spacing: Sequence[float] | None
) -> Image:
    """`image`, with what the user says in place of what its file says."""
    if not image.axes:
        named = replace(from_array(image.pixels, axes, channel_axis, spacing), path=image.path)
        count = len(spatial_axes(named.axes))
        if spacing is None and image.spacing and len(image.spacing) >= count:
            return replace(named, spacing=image.spacing[-count:], unit=image.unit)
        return named
    if axes is not None or channel_axis != "auto":
        image = renamed(image, axes, channel_axis)
    if spacing is None:
        return image
    relative_spacing(spacing, len(spatial_axes(image.axes)))
    return replace(image, spacing=tuple(map(float, spacing)), unit=None, origin=None)


def _read(
    path: Path, index: int | None = None, tiled: bool | None = False, stored_values: bool = False
) -> Image:
    """What the file says. Its `axes` are empty if it holds an array that does not name them."""
    file = outer_file(path)
    signature = None if is_zarr(path) else file_signature(file)
    if library := _library(file, signature or b""):
        require("formats", library)
    if signature is None or (tiled and signature.startswith(_TIFF_SIGNATURES)):
        require("large", "dask", "zarr")
    with _reading(path):
        if signature is None:
            from typicalcut.io.ome_zarr import open_zarr

            image = open_zarr(path, index)
            if tiled is False:
                check_size(image.pixels.shape, image.pixels.dtype)
                image = replace(image, pixels=np.asarray(image.pixels))
        elif signature.startswith(_TIFF_SIGNATURES):
            from typicalcut.io.tiff import decode_tiff  # slow to import

            image = decode_tiff(path, index, stored_values=stored_values, tiled=bool(tiled))
        elif library == "h5py":
            from typicalcut.io.hdf5 import decode_hdf5

            inner = "/".join(path.relative_to(file).parts)
            image = decode_hdf5(file, inner, index, labels=stored_values)
        elif library:
            from typicalcut.io.microscopes import decode_microscope

            image = decode_microscope(path, library, index)
        elif signature == _NPY_SIGNATURE:
            image = chosen_image([Image(pixels=np.array(_mapped_npy(path)), axes="")], index)
        elif signature:
            image = chosen_image([decode_ordinary(path, stored_values=stored_values)], index)
        else:
            raise ValueError("the file is empty")

    pixels, axes = image.pixels, image.axes
    if not is_lazy(pixels):
        if "C" in axes and pixels.shape[-1] == 1:
            pixels, axes = pixels[..., 0], axes[:-1]
        pixels = np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("="))
    return replace(image, pixels=pixels, axes=axes, path=path)


def _library(path: Path, signature: bytes) -> str | None:
    # The oldest ND2 files begin as JPEG 2000 does.
    is_old_nd2 = path.suffix.lower() == ".nd2" and signature.startswith(b"\0\0\0\x0cjP")
    return "nd2" if is_old_nd2 else _LIBRARIES.get(signature[:4])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise out_of_memory(path) from None
    except Exception as error:
        # Decoders raise almost any type on bad data. A plain ValueError explains itself.
        cause = error if type(error) is ValueError else f"it is truncated or damaged ({error})"
        raise ValueError(f"cannot read {path}: {cause}") from error


def file_signature(path: Path) -> bytes:
    mode = path.stat().st_mode
    if stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):  # Opening a pipe can wait for ever.
        raise ValueError(f"cannot read {path}: it is a pipe or a device; save it as a file")
    with path.open("rb", buffering=0) as file:
        return file.read(len(_NPY_SIGNATURE))


def _mapped_npy(path: Path) -> np.ndarray:
    if path.stem.endswith("_seg") and is_pickle(path):
        raise ValueError(
            "Cellpose's _seg.npy is a pickle, and loading one can run any code. Export the masks "
            "from Cellpose: File > Save masks as PNG/tif, or --save_tif in its command"
        )
    try:
        # Mapping checks the header against the file's length without reading the pixels.
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"it is truncated, or not an array of numbers ({error})") from error
    if mapped.dtype.kind not in "buif" or not 2 <= mapped.ndim <= 5 or mapped.size == 0:
        raise ValueError(
            f"it holds {mapped.dtype} of shape {mapped.shape}, "
            "where a picture is real numbers on two to five axes"
        )
    check_size(mapped.shape, mapped.dtype)
    return mapped
