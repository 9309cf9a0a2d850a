"""Finding each picture's or result's label files, by name."""

import errno
import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from typicalcut.cli import console
from typicalcut.cli import label_names as names
from typicalcut.cli.inputs import name_unread
from typicalcut.cli.label_names import Finder, Kind, Pattern
from typicalcut.cli.naming import RESULT_ENDINGS, file_identity
from typicalcut.core.image import Image, to_caller, to_image
from typicalcut.core.wording import counted, size_of
from typicalcut.io.images import is_zarr, outer_file
from typicalcut.io.labels import LABEL_SUFFIXES, OUTLINE_SUFFIXES, read_labellings
from typicalcut.io.masks import MASKS_SUBFOLDER, list_masks
from typicalcut.io.names import picture_name

_MAX_PROBLEMS_SHOWN = 10

Pairs = list[tuple[Path, list[Path]]]


def pair_files(
    first: Path, second: Path, *, results: bool = False, pattern: str | None = None
) -> Pairs:
    """Return each file of `first` with its label files in `second`, one per person.

    A folder with one mask per object stands in for a label file, and a COCO file for a folder.
    Where a picture and its result lie side by side in `first`, `results` says which is meant.
    Raises a ValueError that lists the files whose partner is missing or in doubt.
    """
    for path in (first, second):
        if not outer_file(path).exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not second.is_dir() or is_zarr(second):
        if pattern:
            raise ValueError(f"--pair looks in a folder, and {second} is a file")
        is_one = not first.is_dir() or is_zarr(first)
        return [(first, [second])] if is_one else _in_coco(first, second, results)
    if is_zarr(first):
        raise ValueError(
            f"{first} is one image, so name its labels in place of the folder {second}"
        )

    if pattern:
        finder, label_files = _list_by_pattern(first, second, results, *names.parse_pair(pattern))
    else:
        finder, label_files = _list_by_custom(first, second, results)
    if not finder.subjects:
        raise ValueError(f"{first}: no {'results' if results else 'pictures'} in this folder")
    partners: dict[Path, list[Path]] = {subject: [] for subject in finder.subjects}
    problems = []
    for path in label_files:
        owners = finder.owners(path)
        if len(owners) > 1:
            problems.append(f"{path}: could be the labels of {_either(owners)}")
        elif not owners and first.is_dir():
            problems.append(f"{path}: no {'result' if results else 'picture'} for it in {first}")
        for owner in owners:
            partners[owner].append(path)
    for subject, paths in partners.items():
        if not paths:
            problems.append(f"{subject}: no labels for it in {second}")
        elif len({path.parent for path in paths}) < len(paths):
            problems.append(
                f"{subject}: its labels could be {_either(paths)}; "
                "say which with --pair, or give each person a folder"
            )
    _raise_if_any(problems)
    if shared := next((paths for paths in partners.values() if len(paths) > 1), None):
        console.say(f"taking {', '.join(map(str, shared))} for different people's labels")
    return list(partners.items())


def read_partners(paths: Sequence[Path], subject: Path, image: Image) -> list[np.ndarray]:
    """Read every labelling in `paths`, in the shape of the labels of `image`, from `subject`."""
    shape = (image._layout or image).shape
    people = []
    for path in paths:
        if path.is_dir() and not is_zarr(path) and not list_masks(path):
            console.say(f"{path} holds no masks, so {subject} is taken to have no objects")
            people.append(np.zeros(shape, np.int32))
            continue
        for labels in read_labellings(path, image=image):
            try:
                people.append(to_caller(image, to_image(image, "labels", labels)))
            except ValueError:
                size, wanted = size_of(labels.shape), size_of(shape)
                raise ValueError(
                    f"{subject}: its size is {wanted}, but that of {path} is {size}"
                ) from None
    return people


def _in_coco(first: Path, second: Path, results: bool) -> Pairs:
    from typicalcut.io.outlines.reading import read_coco

    coco = read_coco(second) if second.suffix.lower() == ".json" else None
    if coco is None:
        raise ValueError(f"{first} is a folder, so {second} must be a folder too, or a COCO file")
    subjects, problems = _one_of_each(_subjects(_search(first, None)[0], results), results), []
    if not subjects:
        raise ValueError(f"{first}: no {'results' if results else 'pictures'} in this folder")
    for subject in subjects:
        try:
            coco.entry(subject)
        except ValueError as error:
            problems.append(f"{second}: {error}")
    _raise_if_any(problems)
    if (more := len(coco.entries) - len(subjects)) > 0:
        console.say(f"{second} lists {counted(more, 'more picture')} than {first} has")
    return [(subject, [second]) for subject in subjects]


def _list_by_pattern(
    first: Path, second: Path, results: bool, subject_pattern: Pattern | None, pattern: Pattern
) -> tuple[Finder, list[Path]]:
    files, leaves = _search(second, skip=file_identity(first) if first.is_dir() else None)
    label_files = [path for path in [*files, *leaves] if pattern.split(path, second)]
    # A bare {name} fits anything, and means a folder of masks where there are any.
    if folders := [path for path in label_files if path in leaves]:
        label_files = folders
    if not label_files:
        raise ValueError(f"{second}: nothing in this folder is named like {pattern.text}")
    subjects = _search(first, skip=file_identity(second))[0] if first.is_dir() else [first]
    if subject_pattern:
        subjects = [path for path in subjects if subject_pattern.split(path, names.top_of(first))]
    elif file_identity(first) == file_identity(second):
        labels = {first / path.relative_to(second) for path in label_files}
        subjects = [path for path in _outside(subjects, labels) if path not in labels]
        subjects = [path for path in subjects if not _is_labels(path, results)]
    subjects = _one_of_each(_subjects(subjects, results), results)
    finder = Finder(subjects, first, second, subject_pattern, pattern)
    # {name}_masks.png also fits a_cp_masks.png, which is just another kind of labels for a.
    usual = Finder(subjects, first, second)
    return finder, [path for path in label_files if finder.owners(path) or not usual.owners(path)]


def _list_by_custom(first: Path, second: Path, results: bool) -> tuple[Finder, list[Path]]:
    identity = file_identity(first)
    label_files, leaves = _search(second, skip=identity)
    subjects = _search(first, file_identity(second))[0] if first.is_dir() else [first]
    subjects = _subjects(subjects, results)

    if folders := _mask_folders(leaves, subjects, first, second):
        # Beside its masks, such a folder may hold the picture, which is no label file.
        label_files = _outside(label_files, set(folders.values())) if first.is_dir() else []
        subjects = [path for path in subjects if path.parent not in folders]
    if identity == file_identity(second):
        # In one folder, only the tag tells labels from pictures.
        label_files = [path for path in label_files if _is_labels(path, results)]
        subjects = [path for path in subjects if not _is_labels(path, results)]
    finder = Finder(_one_of_each(subjects, results), first, second)
    chosen = _of_the_first_kind(label_files, finder) + list(folders.values())
    if finder.subjects and not chosen:
        others = [path for path in label_files if path.suffix.lower() == ".json"]
        hint = f"; if {others[0]} is a COCO file, name it in place of the folder" if others else ""
        raise ValueError(f"{second}: no label files in this folder{hint}")
    return finder, chosen


def _of_the_first_kind(paths: list[Path], finder: Finder) -> list[Path]:
    """Programs save the same labels in several ways, and their guesses beside the truth."""
    kinds = {path: names.kind_of(path) for path in paths}
    rivals = defaultdict(list)
    for path in paths:
        owners = finder.owners(path)
        if owners or kinds[path] != Kind.OUTLINES:  # Any other zip or JSON is no labels.
            rivals[path.parent, *(owners or [path])].append(path)
    kept = []
    beaten: dict[Kind, tuple[Path, Path]] = {}
    for group in rivals.values():
        best = min(group, key=kinds.__getitem__)
        kept += [path for path in group if kinds[path] == kinds[best]]
        beaten |= {kinds[path]: (best, path) for path in group if kinds[path] > kinds[best]}
    beaten.pop(Kind.PICKLE, None)
    for best, path in beaten.values():
        console.say(f"taking {best} and not {path.name}; --pair can say otherwise")
    # What is passed over once is so throughout, or a guess would stand in for missing truth.
    return [path for path in kept if kinds[path] not in beaten]


def _mask_folders(
    leaves: dict[Path, list[Path]], subjects: list[Path], first: Path, second: Path
) -> dict[Path, Path]:
    """Find where masks lie, each place with its folder that is named like a picture."""
    finder = Finder(subjects, first, second)
    folders = {}
    for leaf, found in leaves.items():
        is_inner = leaf.name == MASKS_SUBFOLDER and leaf != second
        folder = leaf.parent if is_inner else leaf
        files = [file for file in found if file.suffix.lower() not in OUTLINE_SUFFIXES]
        if (folder == second and first.is_dir()) or (found and not files):
            continue
        owners = [owner for owner in finder.owners(folder) if owner.parent != leaf]
        # NAME/NAME.png is an ordinary label file.
        if owners and not (files and all(finder.owners(file) == owners for file in files)):
            folders[leaf] = folder

    finder = Finder([path for path in subjects if path.parent not in folders], first, second)
    files = [file for leaf, folder in folders.items() if leaf == folder for file in leaves[leaf]]
    if files and all(map(finder.owners, files)):
        raise ValueError(
            f"{files[0].parent} could hold the masks of one picture, or one person's labels; "
            f'say which with --pair "{{name}}" or --pair "*/{{name}}{files[0].suffix}"'
        )
    return folders


def _outside(paths: list[Path], folders: set[Path]) -> list[Path]:
    return [path for path in paths if folders.isdisjoint(path.parents)]


def _search(top: Path, skip: Hashable | None) -> tuple[list[Path], dict[Path, list[Path]]]:
    """Return all the files, and those of each folder that has no sub-folders."""

    def fail(error: OSError) -> None:
        raise error

    def visible(folder: str, entries: list[str]) -> list[Path]:
        paths = (Path(folder, name) for name in sorted(entries) if not name.startswith("."))
        return [path for path in paths if file_identity(path) != skip]

    found, leaves = [], {}
    for folder, subfolders, entries in os.walk(top, onerror=fail):
        subfolders[:] = [path.name for path in visible(folder, subfolders)]
        paths = visible(folder, entries)
        name_unread(paths)
        present = {names.bare(picture_name(path)) for path in paths}
        files = [
            path
            for path in paths
            if path.suffix.lower() in OUTLINE_SUFFIXES
            or (
                path.suffix.lower() in LABEL_SUFFIXES
                and (names.is_ours(path) or not path.name.endswith(RESULT_ENDINGS))
                and names.by_product_of(path) not in present
            )
        ]
        found += files
        if not subfolders:
            leaves[Path(folder)] = files
    return found, leaves


def _subjects(paths: list[Path], results: bool) -> list[Path]:
    """Outlines are never pictures, and are results only where there is nothing else."""
    images = [path for path in paths if names.kind_of(path) < Kind.OUTLINES]
    return images or (paths if results else [])


def _is_labels(path: Path, results: bool) -> bool:
    return names.is_tagged(path) and not (results and names.is_result(path))


def _one_of_each(paths: list[Path], results: bool) -> list[Path]:
    """Of a picture and its results, those that are meant."""
    is_meant = {path: names.is_result(path) == results for path in paths}
    meant = {(path.parent, picture_name(path)) for path in paths if is_meant[path]}
    return [p for p in paths if is_meant[p] or (p.parent, picture_name(p)) not in meant]


def _either(paths: Sequence[Path]) -> str:
    return " or ".join(map(str, paths))


def _raise_if_any(problems: list[str]) -> None:
    if len(problems) == 1:
        raise ValueError(problems[0])
    if problems:
        lines = ["cannot pair the files by name:", *problems[:_MAX_PROBLEMS_SHOWN]]
        if (more := len(problems) - _MAX_PROBLEMS_SHOWN) > 0:
            lines.append(f"and {more:,} more")
        raise ValueError("\n  ".join(lines))
