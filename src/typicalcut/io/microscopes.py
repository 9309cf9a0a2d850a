"""The files of Zeiss (CZI), Nikon (ND2) and Leica (LIF) microscopes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np

from typicalcut.core.arrays import from_array
from typicalcut.core.axes import spatial_axes
from typicalcut.core.image import Image
from typicalcut.core.units import METRE, MICROMETRE, Length, as_spacing
from typicalcut.io.raster import check_size, chosen_image

_AXES = "TZYXCS"  # S is the red, green and blue of a colour camera.
_MAX_SCENES = 2**17
_CZI_LOSSY = {1: "JPEG", 4: "JPEG XR"}
_CZI_ZSTD, _CZI_ZSTD_WITH_HEADER = 5, 6


class _Scene(NamedTuple):
    """One image, of which only the header has been read."""

    sizes: Mapping[str, int]  # along some of _AXES, in the order of `read`
    dtype: np.dtype
    read: Callable[[], np.ndarray]
    steps: Mapping[str, Length]
    channel_names: Sequence[str]
    lossy_format: str | None = None


def count_images(path: Path, library: str) -> int:
    with _READERS[library](path) as scenes:
        return len(scenes)


def decode_microscope(path: Path, library: str, index: int | None) -> Image:
    with _READERS[library](path) as scenes:
        if not scenes:
            raise ValueError("it holds no image")
        scene = chosen_image(scenes, index)
        check_size(tuple(scene.sizes.values()), scene.dtype)
        stored = scene.read().reshape(tuple(scene.sizes.values()))
        order = np.argsort([_AXES.index(axis) for axis in scene.sizes])
        pixels = np.array(stored.transpose(order), order="C")  # a copy, as the file is closing
    pixels = pixels.reshape(*(scene.sizes.get(axis, 1) for axis in "TZYX"), -1)
    image = from_array(pixels, "TZYXC")
    spacing, unit = as_spacing(
        [scene.steps.get(axis, (0, "")) for axis in spatial_axes(image.axes)]
    )
    names = tuple(scene.channel_names)
    return replace(
        image,
        spacing=spacing,
        unit=unit,
        channel_names=names if len(names) == pixels.shape[-1] and any(names) else None,
        _layout=None,
        _lossy_format=scene.lossy_format,
    )


def _each_scene(whole: _Scene, read: Callable[[tuple[Any, ...]], np.ndarray]) -> list[_Scene]:
    """One for each index along the other axes, such as stage positions."""
    others = {axis: size for axis, size in whole.sizes.items() if axis not in _AXES}
    if math.prod(others.values()) > _MAX_SCENES:
        raise ValueError(f"it claims more than {_MAX_SCENES:,} images")
    sizes = {axis: size for axis, size in whole.sizes.items() if axis in _AXES}
    places = (dict(zip(others, at, strict=True)) for at in np.ndindex(*others.values()))
    indices = (tuple(place.get(axis, slice(None)) for axis in whole.sizes) for place in places)
    return [whole._replace(sizes=sizes, read=partial(read, index)) for index in indices]


@contextmanager
def _nd2(path: Path) -> Iterator[list[_Scene]]:
    import nd2

    with nd2.ND2File(path) as file:
        try:
            channels = file.metadata.channels or []
        except ValueError as error:  # Its list of contents comes last.
            raise ValueError("it is truncated or damaged") from error
        volume = channels[0].volume if channels else None
        sizes = (
            zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True) if volume else ()
        )
        steps = {axis: (size, MICROMETRE) for axis, size, is_known in sizes if is_known}
        names = [channel.channel.name for channel in channels]
        whole = _Scene(file.sizes, file.dtype, file.asarray, steps, names)
        yield _each_scene(whole, lambda at: np.asarray(file.to_dask(wrapper=False)[at]))


@contextmanager
def _lif(path: Path) -> Iterator[list[_Scene]]:
    import liffile

    with liffile.LifFile(path) as file:
        ends = [block.offset + block.size for block in file.memory_blocks.values()]
        if max(ends, default=0) > path.stat().st_size:
            raise ValueError("it is truncated")
        yield [scene for image in file.images if not image.is_flim for scene in _lif_scenes(image)]


def _lif_scenes(image: Any) -> list[_Scene]:
    sizes = dict(image.sizes)
    if "C" not in sizes:  # The steps of a spectral scan are its channels.
        sizes = {"C" if axis == "λ" else axis: size for axis, size in sizes.items()}
    described = image.xml_element.find("Data/Image/ImageDescription")
    steps = {
        "XYZ"[int(axis.get("DimID")) - 1]: (float(axis.get("Length")) / gaps, axis.get("Unit"))
        for axis in described.findall("Dimensions/DimensionDescription")
        if axis.get("DimID") in ("1", "2", "3") and (gaps := int(axis.get("NumberOfElements")) - 1)
    }
    names = [c.get("LUTName", "") for c in described.findall("Channels/ChannelDescription")]
    whole = _Scene(sizes, image.dtype, image.asarray, steps, names if "S" not in sizes else [])
    return _each_scene(whole, lambda at: image.asarray(out="memmap", mode="c")[at])


@contextmanager
def _czi(path: Path) -> Iterator[list[_Scene]]:
    import czifile

    with czifile.CziFile(path) as file:
        if not 0 < file.header.directory_position < path.stat().st_size:
            raise ValueError("it is truncated, or was not saved to its end")
        stated = ElementTree.fromstring(file.metadata() or "<none/>")
        steps = {
            axis: (float(size), METRE)
            for axis in "ZYX"
            if (size := stated.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"))
        }
        channels = stated.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
        names = [channel.get("Name", "") for channel in channels]
        scenes = defaultdict(list)
        # Later tiles of a mosaic lie on top. The blocks of a pyramid are stored smaller.
        for block in sorted(file.subblock_directory, key=lambda block: block.mosaic_index or 0):
            if block.file_part:
                raise ValueError("it is one of several parts; save them as one file")
            if not block.pyramid_type and np.greater_equal(block.stored_shape, block.shape).all():
                place = zip(block.axes, block.start, strict=True)
                scenes[tuple(at for axis, at in place if axis not in "TZYXC0")].append(block)
        yield [_czi_scene(scenes[place], steps, names) for place in sorted(scenes)]


def _czi_scene(blocks: list[Any], steps: Mapping[str, Length], names: list[str]) -> _Scene:
    """Each block is put in its place, since czifile would draw all scenes on one vast canvas."""
    first = blocks[0]
    kept = [at for at, axis in enumerate(first.axes) if axis in "TZYXC0"]
    starts = np.array([block.start for block in blocks])[:, kept]
    lengths = np.array([block.stored_shape for block in blocks])[:, kept]
    starts -= starts.min(axis=0)
    shape = (starts + lengths).max(axis=0).tolist()
    dtype = np.result_type(*{np.dtype(block.dtype).base for block in blocks})

    def read() -> np.ndarray:
        pixels = np.zeros(shape, dtype)
        for block, start, length in zip(blocks, starts, lengths, strict=True):
            pixels[tuple(map(slice, start, start + length))] = _czi_block(block).reshape(length)
        return pixels[..., :3]

    sizes = {first.axes[at]: size for at, size in zip(kept, shape, strict=True)}
    sizes["S"] = min(sizes.pop("0"), 3)  # A fourth is alpha, which is always opaque.
    # Some scans store more pixels than their nominal size, to which the scaling refers.
    zoom = dict(zip(first.axes, np.divide(first.stored_shape, first.shape), strict=True))
    steps = {axis: (size / zoom.get(axis, 1), unit) for axis, (size, unit) in steps.items()}
    return _Scene(sizes, dtype, read, steps, names, _CZI_LOSSY.get(first.compression))


def _czi_block(block: Any) -> np.ndarray:
    if block.compression not in (_CZI_ZSTD, _CZI_ZSTD_WITH_HEADER):
        if block.compression and block.compression not in _CZI_LOSSY:
            raise ValueError(f"its compression, number {block.compression}, is not read")
        return block.data_segment().data(resize=False)
    # This is ZEN's default, but czifile decodes it only in versions that need Python 3.12.
    data, dtype = block.data_segment().data(raw=True), np.dtype(block.dtype).base
    header = data[: data[0]] if block.compression == _CZI_ZSTD_WITH_HEADER else b""
    size = math.prod(block.stored_shape) * dtype.itemsize
    raw = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :], out=size), np.uint8)
    if header[1:] == b"\1\1" and dtype.itemsize == 2:  # All low bytes come first.
        raw = raw.reshape(2, -1).T.ravel()
    pixels = raw.view(dtype).reshape(block.stored_shape)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[-1]]] if pixels.shape[-1] > 1 else pixels


_READERS = {"czifile": _czi, "liffile": _lif, "nd2": _nd2}
