"""Comparing the names of pictures, results and labels."""

import re
import unicodedata
from pathlib import PurePath

CELLPOSE_TAG = "_cp_masks"
_ENDINGS = re.compile(rf"(\.ome)?(\.labels|\.rois|{CELLPOSE_TAG})?(\.ome)?$")


def folded(name: str) -> str:
    """The same for names that some file system would confuse."""
    return unicodedata.normalize("NFD", name).casefold()


def without_endings(stem: str) -> str:
    return _ENDINGS.sub("", folded(stem), count=1)


def picture_name(path: PurePath) -> str:
    """What a picture shares with its results: `a` for a.ome.tif, a.labels.png or a_cp_masks.png."""
    return without_endings(path.stem)
