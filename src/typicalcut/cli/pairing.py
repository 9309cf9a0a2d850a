"""Finding each picture's or result's label files, by name."""

import errno
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from typicalcut.cli import console
from typicalcut.cli.inputs import name_unread
from typicalcut.cli.naming import RESULT_ENDINGS, file_identity
from typicalcut.core.image import Image, to_caller, to_image
from typicalcut.core.wording import size_of
from typicalcut.io.labels import LABEL_SUFFIXES, read_labellings
from typicalcut.io.masks import MASKS_SUBFOLDER, list_masks, read_object

_OUR_LABELS = tuple(ending for ending in RESULT_ENDINGS if ending.startswith(".labels."))
_LABEL_TAG = re.compile(r"[-_. ](masks?|labels?|gt|(ground_?)?truth|seg(mentation)?|annotations?)$")
_OTHER_TAG = re.compile(r"[-_. ](img|image|raw|pred(iction)?|result)$")
_MAX_PROBLEMS_SHOWN = 10


def pair_files(
    first: Path, second: Path, *, results: bool = False
) -> list[tuple[Path, list[Path]]]:
    """Return each file of `first` with its label files in `second`, one per person.

    A folder with one mask per object stands in for a label file.
    Where a picture and its result lie side by side in `first`, `results` says which is meant.
    Raises a ValueError that lists the files whose partner is missing or in doubt.
    """
    for path in (first, second):
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not second.is_dir():
        if first.is_dir():
            raise ValueError(f"{first} is a folder, so {second} must be a folder too")
        return [(first, [second])]

    subjects, label_files = _list_both(first, second, results)
    finder = _Finder(subjects, first, second)
    partners: dict[Path, list[Path]] = {subject: [] for subject in subjects}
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
                "keep one, or give each person a folder"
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
        if path.is_dir() and not list_masks(path):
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


class _Finder:
    """Finds the pictures or results that a label file may belong to."""

    def __init__(self, subjects: Sequence[Path], first: Path, second: Path) -> None:
        self._top, self._labels_top = first if first.is_dir() else first.parent, second
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_bare_name: dict[str, list[Path]] = defaultdict(list)
        for subject in subjects:
            self._by_name[_name(subject)].append(subject)
            self._by_bare_name[_bare(_name(subject))].append(subject)

    def owners(self, labels: Path) -> list[Path]:
        """The best fits for a label file, or for a folder of masks."""
        place = labels.relative_to(self._labels_top).parent.parts
        name = _name(labels)
        if labels.is_dir():  # Its name has no extension, whatever dots it holds.
            name = _folded(labels.name if labels != self._labels_top else _own_name(labels))
        bare = _bare(name)
        for namesakes in (self._by_name[name], self._by_name[bare], self._by_bare_name[bare]):
            fits = {
                path: _fit(path.parent.relative_to(self._top).parts, place) for path in namesakes
            }
            if best := max(fits.values(), default=0):
                return [path for path, fit in fits.items() if fit == best]
        return []


def _fit(one: tuple[str, ...], other: tuple[str, ...]) -> float:
    """How well two chains of sub-folders agree: 0 unless one begins or ends with the other."""
    short, long = sorted((one, other), key=len)
    if short not in (long[: len(short)], long[len(long) - len(short) :]):
        return 0
    return (1 + len(short)) / (1 + len(long))


def _list_both(first: Path, second: Path, results: bool) -> tuple[list[Path], list[Path]]:
    identity = file_identity(first)
    is_one_folder = identity == file_identity(second)
    label_files, leaves = _search(second, skip=identity)
    subjects = _search(first, skip=file_identity(second))[0] if first.is_dir() else [first]

    if folders := _mask_folders(leaves, subjects, first, second):
        # Beside its masks, such a folder may hold the picture, which is no label file.
        label_files = _outside(label_files, set(folders.values())) if first.is_dir() else []
        subjects = [path for path in subjects if path.parent not in folders]
    if is_one_folder:
        # In one folder, only the tag tells labels from pictures.
        label_files = [path for path in label_files if _is_tagged(path)]
        subjects = [path for path in subjects if not _is_tagged(path)]
    label_files += folders.values()
    subjects = _one_of_each(subjects, results)
    if not subjects:
        raise ValueError(f"{first}: no {'results' if results else 'pictures'} in this folder")
    if not label_files:
        raise ValueError(f"{second}: no label files in this folder")
    return subjects, label_files


def _mask_folders(
    leaves: dict[Path, list[Path]], subjects: list[Path], first: Path, second: Path
) -> dict[Path, Path]:
    """Find where masks lie, each place with its folder that is named like a picture."""
    finder = _Finder(subjects, first, second)
    folders = {}
    for leaf, files in leaves.items():
        is_inner = leaf.name == MASKS_SUBFOLDER and leaf != second
        folder = leaf.parent if is_inner else leaf
        if folder == second and first.is_dir():
            continue
        owners = [owner for owner in finder.owners(folder) if owner.parent != leaf]
        # NAME/NAME.png is an ordinary label file.
        if owners and not (files and all(finder.owners(file) == owners for file in files)):
            folders[leaf] = folder

    pictures = [path for path in subjects if path.parent not in folders]
    finder = _Finder(pictures, first, second)
    plain = [leaf for leaf, folder in folders.items() if leaf == folder]
    files = [file for leaf in plain for file in leaves[leaf]]
    if not files or not all(map(finder.owners, files)):
        return folders
    # Where all names are numbers, 1/2.png may be an object of picture 1, or person 1's labels.
    if not all(map(_is_one_object, files)):
        return {leaf: folder for leaf, folder in folders.items() if leaf != folder}
    if all(len(leaves[leaf]) == len(pictures) for leaf in plain):
        raise ValueError(
            f"{plain[0]} could hold the masks of one picture, or one person's labels; move masks "
            f"into {plain[0] / MASKS_SUBFOLDER}, or give people names that no picture has"
        )
    return folders


def _is_one_object(path: Path) -> bool:
    try:
        read_object(path)
    except ValueError:
        return False
    return True


def _outside(paths: list[Path], folders: set[Path]) -> list[Path]:
    return [path for path in paths if folders.isdisjoint(path.parents)]


def _own_name(folder: Path) -> str:
    folder = folder.resolve()
    return folder.parent.name if folder.name == MASKS_SUBFOLDER else folder.name


def _search(top: Path, skip: Hashable | None) -> tuple[list[Path], dict[Path, list[Path]]]:
    """Return all the files, and those of each folder that has no sub-folders."""

    def fail(error: OSError) -> None:
        raise error

    def visible(folder: str, names: list[str]) -> list[Path]:
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        return [path for path in paths if file_identity(path) != skip]

    found, leaves = [], {}
    for folder, subfolders, names in os.walk(top, onerror=fail):
        subfolders[:] = [path.name for path in visible(folder, subfolders)]
        files = [
            path
            for path in visible(folder, names)
            if path.suffix.lower() in LABEL_SUFFIXES
            and (_is_ours(path) or not path.name.endswith(RESULT_ENDINGS))
        ]
        found += files
        name_unread(visible(folder, names))
        if not subfolders:
            leaves[Path(folder)] = files
    return found, leaves


def _one_of_each(paths: list[Path], results: bool) -> list[Path]:
    wanted = {(path.parent, _name(path)) for path in paths if _is_ours(path) == results}
    return [p for p in paths if _is_ours(p) == results or (p.parent, _name(p)) not in wanted]


def _is_ours(path: Path) -> bool:
    return path.name.endswith(_OUR_LABELS)


def _is_tagged(path: Path) -> bool:
    return path.suffix.lower() == ".mat" or _LABEL_TAG.search(_name(path)) is not None


def _name(path: Path) -> str:
    return _folded(path.stem)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold().removesuffix(".labels")


def _bare(name: str) -> str:
    return _OTHER_TAG.sub("", _LABEL_TAG.sub("", name))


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
