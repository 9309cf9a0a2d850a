"""Which images a TIFF holds, as against its thumbnails, pyramid levels and masks."""

import math
import struct
from typing import NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from typicalcut.core.wording import counted

_POSITIONS = "PRM"  # tifffile's letters for the stage positions of Zeiss and Micro-Manager
_SLIDE_EXTRAS = ("thumbnail", "label", "macro", "overview", "map")
_LARGEST_COMPARED = 2**27  # samples
_ALIKE = 0.7  # the correlation of a thumbnail with its picture


class StoredImage(NamedTuple):
    parts: list[TiffPageSeries]  # several where a stack was saved one page at a time
    position: dict[int, int]  # the index along each axis of stage positions

    @property
    def axes(self) -> str:
        return "I" + self.parts[0].axes

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.parts), *self.parts[0].shape)


def images_in(tiff: TiffFile) -> list[StoredImage]:
    check_complete(tiff)
    # tifffile takes any page of half the size for a pyramid level, which it need not be.
    every = [
        level
        for series in tiff.series
        for level in (series.levels if series.kind == "generic" else [series])
        if not level.keyframe.is_mask and _lies_in(level, tiff)
    ]
    groups: dict[object, list[TiffPageSeries]] = {}
    for series in every:
        is_page = series.kind in ("generic", "shaped") and not series.name
        is_page = is_page and series.shape == series.keyframe.shape
        key = series.shape, series.dtype, series.keyframe.is_reduced
        groups.setdefault(key if is_page else id(series), []).append(series)
    stacks = list(groups.values())
    sizes = {_plane(parts[0]): parts[0] for parts in reversed(stacks)}
    images = [
        StoredImage(parts, position)
        for parts in stacks
        if not any(_is_preview(parts[0], other) for other in sizes.values())
        for position in _positions("I" + parts[0].axes, (len(parts), *parts[0].shape))
    ]
    if not images:
        raise ValueError("it holds no image")
    return images


def mask_of(tiff: TiffFile, image: StoredImage) -> StoredImage | None:
    """The page that says which pixels are valid, as GDAL writes it."""
    masks = (series for series in tiff.series if series.keyframe.is_mask)
    return next((StoredImage([m], {}) for m in masks if m.shape == _plane(image.parts[0])), None)


def check_complete(tiff: TiffFile) -> None:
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
    # ImageJ may list only the first page of a stack, and count the rest in its description.
    claimed = (tiff.imagej_metadata or {}).get("images", 1)
    if tiff.series[0].kind == "generic" and claimed > len(tiff.pages):
        raise ValueError(f"it is truncated: it claims {counted(claimed, 'slice')}, and lacks some")


def _lies_in(series: TiffPageSeries, tiff: TiffFile) -> bool:
    """Each file of an OME set lists the images of all the others too."""
    return series.kind != "ome" or any(page and page.parent is tiff for page in series)


def _positions(axes: str, shape: tuple[int, ...]) -> list[dict[int, int]]:
    along = [axis for axis, name in enumerate(axes) if name in _POSITIONS]
    return [dict(zip(along, at, strict=True)) for at in np.ndindex(*(shape[a] for a in along))]


def _plane(series: TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _is_preview(small: TiffPageSeries, large: TiffPageSeries) -> bool:
    """Whether `small` is only a thumbnail, a pyramid level or the photo of a slide's label."""
    (height, width), (full_height, full_width) = _plane(small), _plane(large)
    if height * width >= full_height * full_width:
        return False
    name = small.name.casefold().removesuffix(" image")
    if small.keyframe.is_reduced or name in _SLIDE_EXTRAS:
        return True
    # Many programs do not mark them. A small image of the same proportions may be a scene too.
    if small.kind == "ome" or abs(height * full_width - width * full_height) > max(_plane(large)):
        return False
    if large.keyframe.size > _LARGEST_COMPARED:
        return True
    rows, columns = (
        np.arange(height) * full_height // height,
        np.arange(width) * full_width // width,
    )
    shrunk = _grey(large)[np.ix_(rows, columns)]
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(shrunk.ravel(), _grey(small).ravel())[0, 1] > _ALIKE)


def _grey(series: TiffPageSeries) -> np.ndarray:
    page = series.keyframe
    return page.asarray().reshape(page.shaped).mean(axis=(0, 1, 4), dtype=np.float32)
