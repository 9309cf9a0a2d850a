"""Reading TIFF, whole or a window at a time."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage

from typicalcut.core.checks import node_shape
from typicalcut.core.image import Image, with_mask
from typicalcut.core.lazy import Box, LazyArray, mapped, view
from typicalcut.io.geotiff import map_facts, nodata_test
from typicalcut.io.ordinary import is_irreversible
from typicalcut.io.raster import check_size, chosen_image, turned_upright
from typicalcut.io.spacing import channel_names, stated_spacing
from typicalcut.io.tiff_colors import JPEG, Colors, colors_of
from typicalcut.io.tiff_contents import StoredImage, images_in, mask_of

_SCANNED_ROWS = 512
_JPEG2000 = (33003, 33004, 33005, 34712)  # Aperio's and the standard's numbers for it


def count_images(path: Path) -> int:
    with TiffFile(path) as tiff:
        return len(images_in(tiff))


def check_tiff_size(path: Path, index: int | None) -> None:
    """Refuse what is too large to segment in memory, from the header alone."""
    with TiffFile(path) as tiff:
        stored = chosen_image(images_in(tiff), index)
    check_size(stored.shape, stored.parts[0].dtype)
    lengths = zip(stored.axes, stored.shape, strict=True)
    node_shape("image", tuple(length for name, length in lengths if name not in "SCT"))


def decode_tiff(path: Path, index: int | None, *, stored_values: bool, tiled: bool) -> Image:
    """`stored_values` keeps palette indices and a Z of one slice, and changes no value."""
    with TiffFile(path) as tiff:
        stored = chosen_image(images_in(tiff), index)
        if any(page is None for series in stored.parts for page in series):
            raise ValueError(
                "it is incomplete: planes that it lists are missing, or their files are"
            )
        page = stored.parts[0].keyframe
        samples = _samples(tiff, stored, tiled)
        colors = colors_of(page, "C" in stored.axes)
        if stored_values and page.samplesperpixel == 1:
            colors = colors.for_labels(samples)
        lossy_format = _lossy_format(page) if stored_values else None
        orientation = page.tags.valueof("Orientation", 1)

        # Q is tifffile's letter for the axes of an array that was saved without their names.
        if "Q" in stored.axes and page.samplesperpixel == 1 and colors.palette is None:
            kept = [axis for axis, length in enumerate(stored.shape) if length > 1]
            if stored_values or len(kept) < 2:
                kept = list(range(len(stored.parts) == 1, len(stored.shape)))
            pixels = mapped(partial(_of_one_sample, colors), view(samples, kept))
            image = Image(pixels=pixels, axes="", _lossy_format=lossy_format)
            return turned_upright(image, orientation)

        axes, order = _axes(stored, keeps_one_slice=stored_values)
        samples = view(samples, order, stored.position)
        image = _colored(samples, axes, colors)
        facts = map_facts(tiff, page)
        image = replace(
            image,
            _lossy_format=lossy_format,
            channel_names=channel_names(tiff, stored.parts[0], image),
            **stated_spacing(tiff, stored.parts[0], image) | facts,
        )
        if has_data := nodata_test(page):
            valid = mapped(partial(has_data, len(image.shape)), samples, len(image.shape))
            image = with_mask(image, valid)
        if (mask := mask_of(tiff, stored)) and len(image.shape) == 2:
            image = with_mask(image, view(_samples(tiff, mask, tiled), [1, 2]))
        if isinstance(image.mask, np.ndarray) and image.mask.all():
            image = replace(image, mask=None)
        # On a map, the transform says which way is up.
        return image if facts else turned_upright(image, orientation)


def _lossy_format(page: TiffPage) -> str | None:
    if page.compression in JPEG:
        return "JPEG-compressed TIFF"
    if page.compression not in (*_JPEG2000, COMPRESSION.WEBP):
        return None
    # These two can be lossless, which only their own data tells.
    largest = int(np.argmax(page.databytecounts))
    page.parent.filehandle.seek(page.dataoffsets[largest])
    data = page.parent.filehandle.read(page.databytecounts[largest])
    if page.compression == COMPRESSION.WEBP:
        return None if b"VP8L" in data else "lossy WebP in a TIFF"
    return "lossy JPEG 2000 in a TIFF" if is_irreversible(data) else None


def _samples(tiff: TiffFile, stored: StoredImage, tiled: bool) -> Any:
    """What is stored, with the axes of `stored`."""
    first = stored.parts[0]
    if not tiled:
        check_size(stored.shape, first.dtype)
        arrays = [part.asarray() for part in stored.parts]
        return np.stack(arrays) if len(arrays) > 1 else arrays[0][None]
    import zarr

    places = {
        id(level): (number, depth)
        for number, series in enumerate(tiff.series)
        for depth, level in enumerate(series.levels)
    }
    path = Path(tiff.filehandle.path).resolve()
    read = partial(_read_window, path, [places[id(part)] for part in stored.parts])
    with first.aszarr(level=0) as store:
        return LazyArray(
            read, stored.shape, first.dtype, (1, *zarr.open_array(store, mode="r").chunks)
        )


def _read_window(path: Path, places: list[tuple[int, int]], box: Box) -> np.ndarray:
    """The file is opened for each read, so that any process can do it."""
    import zarr

    windows = []
    with TiffFile(path) as tiff:
        for number, depth in places[box[0]]:
            with tiff.series[number].aszarr(level=depth) as store:
                windows.append(zarr.open_array(store, mode="r")[box[1:]])
    return np.stack(windows)


def _axes(stored: StoredImage, keeps_one_slice: bool) -> tuple[str, list[int]]:
    """Those of "TZYXCS" that count, and where each is in the file."""
    if not set("YX") <= set(stored.axes):
        raise ValueError("it has one axis, where a picture has two")
    always = "YXSZ" if keeps_one_slice and stored.axes in ("IZYX", "IZYXS") else "YXS"
    kept = {
        axis: name
        for axis, (name, length) in enumerate(zip(stored.axes, stored.shape, strict=True))
        if (name in always or length > 1) and axis not in stored.position
    }
    stacking = [axis for axis, name in kept.items() if name not in "YXCS"]
    if len(stacking) == 1 and kept[stacking[0]] != "T":
        kept[stacking[0]] = "Z"  # Pages that do not say what they are make a volume.
    if len(set(kept.values()) & set("TZYXCS")) < len(kept):
        raise ValueError(
            f"its axes {''.join(kept.values())} are not all time, depth and channels; "
            "save it from Fiji as a hyperstack"
        )
    order = sorted(kept, key=lambda axis: "TZYXCS".index(kept[axis]))
    return "".join(kept[axis] for axis in order), order


def _colored(samples: Any, axes: str, colors: Colors) -> Image:
    """Channels and samples become one last axis, which a grey image does not have."""
    names = axes.rstrip("CS")
    if colors.has_alpha:
        first, rows = samples[(0,) * (len(axes) - 1)], axes.index("Y")
        is_empty_layer = first[-1] == 0 and _is_constant(samples, rows, first)
        keeps_alpha = is_empty_layer or not _is_constant(samples, rows, first[-1:])
        colors = colors._replace(keeps_alpha=bool(keeps_alpha))
    pixels = mapped(partial(_to_channels, colors, axes), samples, len(names))
    return Image(pixels=pixels, axes=names + "C" * (len(pixels.shape) > len(names)))


def _to_channels(colors: Colors, axes: str, samples: np.ndarray) -> np.ndarray:
    shape = samples.shape[: len(axes.rstrip("CS"))]
    pixels = colors(samples if "S" in axes else samples[..., None])
    return pixels.reshape(shape if pixels.size == math.prod(shape) else (*shape, -1))


def _of_one_sample(colors: Colors, samples: np.ndarray) -> np.ndarray:
    return colors(samples[..., None])[..., 0]


def _is_constant(samples: Any, row_axis: int, last: np.ndarray) -> bool:
    """Whether each pixel's samples end with `last`. It reads a band of rows at a time."""
    return all(
        (samples[*plane, top : top + _SCANNED_ROWS, ..., -len(last) :] == last).all()
        for plane in np.ndindex(samples.shape[:row_axis])
        for top in range(0, samples.shape[row_axis], _SCANNED_ROWS)
    )
