"""Opening Zarr, OME-Zarr and tiled TIFF without reading their pixels."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
import zarr

from typicalcut.core.checks import guess_channel_axis
from typicalcut.io.spacing import in_one_unit, read_tiff_spacing
from typicalcut.io.tiff import check_complete


class LazyRaster(NamedTuple):
    pixels: Any
    channel_axis: int | None
    spacing: dict[str, Any]


class _Windows:
    """A file's array less its axes of length 1. It is opened for each read, so it pickles."""

    def __init__(self, path: Path, array: Any, kept: list[int]) -> None:
        self._path, self._kept, self._ndim, self.dtype = path, kept, array.ndim, array.dtype
        self.shape = tuple(array.shape[axis] for axis in kept)
        self.chunks = tuple(array.chunks[axis] for axis in kept)

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray:
        parts = dict(zip(self._kept, box, strict=True))
        index = tuple(parts.get(axis, 0) for axis in range(self._ndim))
        if self._path.is_dir():
            return zarr.open_array(self._path, mode="r")[index]
        with tifffile.imread(self._path, aszarr=True, series=0, level=0) as store:
            return zarr.open_array(store, mode="r")[index]


def open_lazy(path: Path) -> LazyRaster:
    path.stat()
    try:
        return (_open_zarr if path.is_dir() else _open_tiff)(path.resolve())
    except Exception as error:  # Decoders raise almost any type on bad data.
        raise ValueError(f"cannot read {path} in tiles: {error}") from error


def _open_zarr(path: Path) -> LazyRaster:
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return LazyRaster(node, guess_channel_axis(node.shape), {})
    scales = node.attrs.get("ome", node.attrs).get("multiscales")
    if not scales:
        raise ValueError("it is a Zarr group but not an OME-Zarr image; name an array within it")
    finest = scales[0]["datasets"][0]
    axes = [a if isinstance(a, dict) else {"name": a} for a in scales[0].get("axes", "tczyx")]
    names = "".join(axis["name"][0].upper() for axis in axes)
    sizes = np.ones(len(axes))
    for holder in (finest, scales[0]):
        for change in holder.get("coordinateTransformations", []):
            sizes = sizes * change.get("scale", 1)
    raster, spatial = _arranged(path / finest["path"], node[finest["path"]], names)
    units = (axis.get("unit", "pixel") for axis in axes)
    lengths = dict(zip(names, zip(sizes.tolist(), units, strict=True), strict=True))
    return raster._replace(spacing=in_one_unit(lengths, spatial))


def _open_tiff(path: Path) -> LazyRaster:
    with tifffile.TiffFile(path) as tiff:
        check_complete(tiff)
        series = tiff.series[0]
        page = series.keyframe
        is_jpeg = page.compression == tifffile.COMPRESSION.JPEG
        is_plain = page.photometric in (1, 2) or (page.photometric == 6 and is_jpeg)
        if not is_plain or page.tags.valueof("Orientation", 1) != 1:
            raise ValueError("only upright grey and RGB TIFFs are read this way")
        if sum(other.shape == series.shape for other in tiff.series) > 1:
            raise ValueError("it holds several images; save them as one stack")
        names = series.axes.replace("S", "C").replace("I", "Z").replace("Q", "Z")
        with series.aszarr(level=0) as store:
            raster, spatial = _arranged(path, zarr.open_array(store, mode="r"), names)
        return raster._replace(spacing=read_tiff_spacing(tiff, spatial))


def _arranged(path: Path, array: Any, names: str) -> tuple[LazyRaster, str]:
    kept = [axis for axis, name in enumerate(names) if name in "YX" or array.shape[axis] > 1]
    axes = "".join(names[axis] for axis in kept)
    spatial = axes.replace("C", "", 1)
    if spatial not in ("YX", "ZYX"):
        raise ValueError(f"its axes are {axes}; save each time point as an image of its own")
    channel_axis = axes.index("C") if "C" in axes else None
    return LazyRaster(_Windows(path, array, kept), channel_axis, {}), spatial
