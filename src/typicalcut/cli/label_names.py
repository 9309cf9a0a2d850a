"""What the name of a file says: whose labels it holds, and of what kind they are."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from typicalcut.cli.naming import RESULT_ENDINGS
from typicalcut.io.images import is_pickle
from typicalcut.io.labels import OUTLINE_SUFFIXES
from typicalcut.io.masks import MASKS_SUBFOLDER
from typicalcut.io.names import CELLPOSE_TAG, folded, picture_name, without_endings

_OUR_LABELS = tuple(ending for ending in RESULT_ENDINGS if ending.startswith(".labels."))
_LABEL_TAG = re.compile(r"[-_. ](masks?|labels?|gt|(ground_?)?truth|seg(mentation)?|annotations?)$")
_OUTLINE_TAG = re.compile(r"[-_. ](rois?|roiset)$")  # On a picture, this means a crop.
_OTHER_TAG = re.compile(r"[-_. ](img|image|raw|pred(iction)?|result)$")
_BY_PRODUCT = re.compile(r"_((flows(_\d)?|dp|cellprob)\.tif|(outlines|cp_output)\.png)$")
_NAME = "{name}"


class Kind(IntEnum):
    """Of a label file. Where a picture has several in one folder, the first kind counts."""

    IMAGE, CELLPOSE, OUTLINES, PICKLE = range(4)


def kind_of(path: Path) -> Kind:
    if path.suffix.lower() in OUTLINE_SUFFIXES:
        return Kind.OUTLINES
    if path.name.endswith("_seg.npy") and is_pickle(path):
        return Kind.PICKLE
    return Kind.CELLPOSE if folded(path.stem).endswith(CELLPOSE_TAG) else Kind.IMAGE


def is_ours(path: Path) -> bool:
    return path.name.endswith(_OUR_LABELS)


def is_result(path: Path) -> bool:
    return is_ours(path) or kind_of(path) == Kind.CELLPOSE


def is_tagged(path: Path) -> bool:
    """Whether its name alone says that it is no picture."""
    has_tag = _LABEL_TAG.search(picture_name(path)) is not None
    return has_tag or path.suffix.lower() == ".mat" or kind_of(path) != Kind.IMAGE


def bare(name: str) -> str:
    return _OTHER_TAG.sub("", without_endings(_LABEL_TAG.sub("", name)))


def _bare_label_name(name: str, path: Path) -> str:
    return bare(_OUTLINE_TAG.sub("", name) if kind_of(path) == Kind.OUTLINES else name)


def by_product_of(path: Path) -> str | None:
    """The bare name of the picture, if the file is named like Cellpose's flows or drawings."""
    name, count = _BY_PRODUCT.subn("", picture_name(path) + path.suffix)
    return bare(name) if count else None


class Pattern:
    """The end of a path, with {name} for what a pair shares and * for any text within a name."""

    def __init__(self, text: str) -> None:
        self.text = text
        cleaned = folded(text).replace("\\", "/").removeprefix("./").strip("/")
        if cleaned.count(_NAME) != 1 or ".." in cleaned.split("/"):
            raise ValueError(
                f"--pair needs {_NAME} once in a path within the folder, "
                f'as in "{_NAME}_masks.png", and {text!r} is not that'
            )
        before, after = (re.escape(s).replace(r"\*", "[^/]*?") for s in cleaned.split(_NAME))
        self._regex = re.compile(f"{before}([^/]+){after}")
        self._depth = cleaned.count("/") + 1

    def split(self, path: Path, top: Path) -> tuple[str, tuple[str, ...]] | None:
        """The name, and the folders between `top` and the match."""
        parts = path.relative_to(top).parts
        found = self._regex.fullmatch(folded("/".join(parts[-self._depth :])))
        return (found[1], parts[: -self._depth]) if found else None


def parse_pair(text: str) -> tuple[Pattern | None, Pattern]:
    """The patterns of the pictures, if one is given, and of the labels."""
    pictures, _, labels = text.partition("=") if text.count(_NAME) > 1 else ("", "", text)
    return (Pattern(pictures) if pictures else None), Pattern(labels)


class Finder:
    """Finds the pictures or results that a label file may belong to."""

    def __init__(
        self,
        subjects: Sequence[Path],
        first: Path,
        second: Path,
        subject_pattern: Pattern | None = None,
        label_pattern: Pattern | None = None,
    ) -> None:
        self.subjects, self._top, self._pattern = subjects, second, label_pattern
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_bare_name: dict[str, list[Path]] = defaultdict(list)
        self._places = {}
        for subject in subjects:
            name, self._places[subject] = _split(subject, top_of(first), subject_pattern)
            self._by_name[name].append(subject)
            self._by_bare_name[bare(name)].append(subject)

    def owners(self, labels: Path) -> list[Path]:
        """The best fits for a label file, or for a folder of masks."""
        name, place = _split(labels, self._top, self._pattern)
        plain = name if self._pattern else _bare_label_name(name, labels)
        for namesakes in (self._by_name[name], self._by_name[plain], self._by_bare_name[plain]):
            fits = {path: _fit(self._places[path], place) for path in namesakes}
            if best := max(fits.values(), default=0):
                return [path for path, fit in fits.items() if fit == best]
        return []


def _split(path: Path, top: Path, pattern: Pattern | None) -> tuple[str, tuple[str, ...]]:
    """The name that it shares with its partner, and the sub-folders that it lies in."""
    if pattern and (found := pattern.split(path, top)):
        return without_endings(found[0]), found[1]
    place = path.relative_to(top).parent.parts
    if path.is_dir():  # Its name has no extension, whatever dots it holds.
        return without_endings(path.name if path != top else _own_name(path)), place
    return picture_name(path), place


def top_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _fit(one: tuple[str, ...], other: tuple[str, ...]) -> float:
    """How well two chains of sub-folders agree: 0 unless one begins or ends with the other."""
    short, long = sorted((one, other), key=len)
    if short not in (long[: len(short)], long[len(long) - len(short) :]):
        return 0
    return (1 + len(short)) / (1 + len(long))


def _own_name(folder: Path) -> str:
    folder = folder.resolve()
    return folder.parent.name if folder.name == MASKS_SUBFOLDER else folder.name
