"""Finding the pictures among the files and folders that the user named."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from typicalcut.cli import console
from typicalcut.cli.naming import (
    RESULT_ENDINGS,
    TILED_BOUNDARIES_ENDING,
    TILED_ENDING,
    Source,
    file_identity,
)
from typicalcut.io.images import IMAGE_SUFFIXES, count_images, is_zarr
from typicalcut.io.writing import is_signed

_UNREAD_SUFFIXES = {
    f".{suffix}"
    for suffixes in (
        "avif heic heif hif jxl jxr j2k jpx exr hdr tga psd xcf pcx apng ecw sid",
        "arw cr2 cr3 dng nef orf raf rw2",  # cameras
        "bif dm3 dm4 dv emd ims mrc mrxs ndpi oib oif oir scn vsi zvi",  # microscopes
        "dcm fits mha nii nrrd",
    )
    for suffix in suffixes.split()
}
_MAX_NAMED = 10


def find_sources(paths: Sequence[Path], *aids: Path | None) -> tuple[list[Source], list[str]]:
    """Return each picture once, in a stable order, and the problems met on the way.

    A search passes over `aids`, such as the mask.
    """
    sources: dict[Path, Source] = {}
    problems = []
    real_folder = cache(lambda folder: Path(os.path.realpath(folder)))
    passed_over = {file_identity(aid) for aid in aids if aid} - {None}
    for path in paths:
        # Path.is_dir raises where access is denied.
        if os.path.isdir(path) and not is_zarr(path):  # noqa: PTH112
            errors: list[OSError] = []
            found = [
                source
                for source in _search(path, errors)
                if not passed_over or file_identity(source.path) not in passed_over
            ]
            problems += [console.describe(error) for error in errors]
            if not found and not errors:
                problems.append(f"{path}: no pictures in this folder")
        else:
            found = [Source(path)]
        for source in found:
            sources.setdefault(real_folder(source.path.parent) / source.path.name, source)
    return [image for source in sources.values() for image in _each_image(source)], problems


def _each_image(source: Source) -> list[Source]:
    count = count_images(source.path)
    return [source._replace(number=number) for number in range(count)] if count > 1 else [source]


def name_unread(paths: Iterable[Path]) -> None:
    """Say which of a folder's files look like pictures, but are in a format that is not read."""
    by_suffix = defaultdict(list)
    for path in paths:
        by_suffix[path.suffix.lower()].append(path)
    for suffix in sorted(by_suffix.keys() & _UNREAD_SUFFIXES):
        unread = by_suffix[suffix]
        names = ", ".join(map(str, unread[:_MAX_NAMED]))
        more = f" and {len(unread) - _MAX_NAMED:,} more" if len(unread) > _MAX_NAMED else ""
        console.say(f"warning: {suffix} is not read; export as TIFF or PNG: {names}{more}")


def _search(top: Path, errors: list[OSError]) -> Iterator[Source]:
    for folder, subfolders, names in os.walk(top, onerror=errors.append):
        stores = TILED_ENDING, TILED_BOUNDARIES_ENDING
        passed_over = (*stores, *(f"{ending}.partial" for ending in stores))
        visible = sorted(n for n in subfolders if n[0] != "." and not n.endswith(passed_over))
        subfolders.clear()
        here = Path(folder)
        below = here.relative_to(top)
        for name in visible:
            if is_zarr(path := here / name):
                yield Source(path, below)
            else:
                subfolders.append(name)
        paths = [here / name for name in sorted(names) if not name.startswith(".")]
        name_unread(paths)
        for path in paths:
            if path.suffix.lower() in IMAGE_SUFFIXES and not _is_earlier_result(path):
                yield Source(path, below)


def _is_earlier_result(path: Path) -> bool:
    try:
        return path.name.endswith(RESULT_ENDINGS) and path.is_file() and is_signed(path)
    except OSError:
        return False  # reading it as a picture will report the cause
