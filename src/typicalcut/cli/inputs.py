"""Finding the pictures among the files and folders that the user named."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from typicalcut.cli import console
from typicalcut.cli.naming import RESULT_ENDINGS, TILED_ENDING, Source, file_identity
from typicalcut.io.images import IMAGE_SUFFIXES
from typicalcut.io.writing import is_signed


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
    return list(sources.values()), problems


def is_zarr(path: Path) -> bool:
    marks = "zarr.json", ".zarray", ".zgroup"
    return os.path.isdir(path) and any(file_identity(f"{path}/{name}") for name in marks)  # noqa: PTH112


def _search(top: Path, errors: list[OSError]) -> Iterator[Source]:
    for folder, subfolders, names in os.walk(top, onerror=errors.append):
        passed_over = TILED_ENDING, f"{TILED_ENDING}.partial"
        visible = sorted(n for n in subfolders if n[0] != "." and not n.endswith(passed_over))
        subfolders.clear()
        here = Path(folder)
        below = here.relative_to(top)
        for name in visible:
            if is_zarr(path := here / name):
                yield Source(path, below)
            else:
                subfolders.append(name)
        for name in sorted(names):
            path = here / name
            is_picture = path.suffix.lower() in IMAGE_SUFFIXES and not name.startswith(".")
            if is_picture and not _is_earlier_result(path):
                yield Source(path, below)


def _is_earlier_result(path: Path) -> bool:
    try:
        return path.name.endswith(RESULT_ENDINGS) and path.is_file() and is_signed(path)
    except OSError:
        return False  # reading it as a picture will report the cause
