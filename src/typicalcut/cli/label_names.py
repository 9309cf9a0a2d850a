"""What the name of a file says: whose labels it holds, and of what kind they are."""

import re
from enum import IntEnum
from pathlib import Path

from typicalcut.cli.naming import RESULT_ENDINGS
from typicalcut.io.images import is_pickle
from typicalcut.io.labels import OUTLINE_SUFFIXES
from typicalcut.io.names import CELLPOSE_TAG, folded, picture_name, without_endings

_OUR_LABELS = tuple(ending for ending in RESULT_ENDINGS if ending.startswith(".labels."))
_LABEL_TAG = re.compile(
    r"[-_. ](masks?|labels?|gt|(ground_?)?truth|seg(mentation)?|annotations?|rois?|roiset)$"
)
_OTHER_TAG = re.compile(r"[-_. ](img|image|raw|pred(iction)?|result)$")
_BY_PRODUCT = re.compile(r"_(flows(_\d)?|dp|cellprob|outlines|cp_output)$")  # of Cellpose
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


def by_product_of(path: Path) -> str | None:
    """The bare name of the picture, if the file is named like Cellpose's flows or drawings."""
    name, count = _BY_PRODUCT.subn("", picture_name(path))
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
