"""COCO's JSON, which holds the objects of many pictures as polygons or run lengths."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from typicalcut.core.wording import counted, size_of
from typicalcut.io.names import folded, picture_name
from typicalcut.io.outlines.filling import Shape, as_ring, boxes


class Entry(NamedTuple):
    """One picture."""

    path: PureWindowsPath  # which splits at either kind of slash
    size: tuple[int, int] | None
    segmentations: list[Any]


class Coco:
    def __init__(self, document: dict[str, Any]) -> None:
        by_id = defaultdict(list)
        for annotation in document["annotations"]:
            by_id[annotation["image_id"]].append(annotation.get("segmentation"))
        self.entries: list[Entry] = []
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for image in document["images"]:
            size = (int(image["height"]), int(image["width"])) if image.get("height") else None
            entry = Entry(PureWindowsPath(image["file_name"]), size, by_id.pop(image["id"], []))
            self.entries.append(entry)
            self._by_name[picture_name(entry.path)].append(entry)
        if by_id:
            raise ValueError(
                f"its annotations name the image {next(iter(by_id))!r}, which it lacks"
            )

    def entry(self, picture: Path | None) -> Entry:
        """That of a picture or of its result, by name, and among namesakes by folder."""
        if picture is None:
            raise ValueError(
                f"it holds the labels of {counted(len(self.entries), 'picture')}; "
                "say which with image=open_image(...)"
            )
        entries = self._by_name.get(picture_name(picture), [])
        if len(entries) > 1:
            fits = [_fit(entry.path, picture.absolute()) for entry in entries]
            entries = [entry for entry, fit in zip(entries, fits, strict=True) if fit == max(fits)]
        if len(entries) != 1:
            raise ValueError(f"it lists {len(entries) or 'no'} pictures named like {picture.name}")
        return entries[0]


def _fit(listed: PureWindowsPath, picture: Path) -> tuple[int, bool]:
    folders = zip(listed.parent.parts[::-1], picture.parent.parts[::-1], strict=False)
    same = [folded(one) == folded(other) for one, other in folders]
    return [*same, False].index(False), folded(listed.name) == folded(picture.name)


def coco_shapes(entry: Entry, size: tuple[int, ...]) -> list[Shape]:
    return [
        Shape([[_run_lengths(given, size)]])
        if isinstance(given, dict)
        else Shape([[as_ring(np.reshape(polygon, (-1, 2)))] for polygon in given or ()])
        for given in entry.segmentations
    ]


def _run_lengths(mask: dict[str, Any], size: tuple[int, ...]) -> np.ndarray:
    """The counts go down the columns, and are by turns outside and inside."""
    height, width = size
    if tuple(mask["size"]) != size:
        raise ValueError(
            f"it has a mask of {size_of(mask['size'])} in a picture of {size_of(size)}"
        )
    counts = mask["counts"]
    counts = _unpacked(counts) if isinstance(counts, str) else counts
    if min(counts, default=0) < 0 or sum(counts) != height * width:
        raise ValueError("the run lengths of a mask do not add up to its size")
    ends = np.cumsum(counts)
    # Cut at the foot of each column that the mask reaches, so that every piece is a box.
    inner = ends[: len(ends) // 2 * 2]
    feet = np.arange(ends[0] // height + 1, inner.max(initial=0) // height + 1) * height
    cuts = np.union1d(inner, feet)
    is_inside = np.searchsorted(ends, cuts[:-1], side="right") % 2 == 1
    column, top = np.divmod(cuts[:-1][is_inside], height)
    return boxes(column, top, column + 1, top + np.diff(cuts)[is_inside])


def _unpacked(text: str) -> list[int]:
    """A character holds 5 bits of a signed number, the lowest first, and says if more follow.

    From the fourth on, a number is the change from the count two before.
    """
    counts: list[int] = []
    number = shift = 0
    for character in text:
        more, bits = divmod(ord(character) - ord("0"), 32)
        if more not in (0, 1) or shift > 60:
            raise ValueError("the run lengths of a mask are damaged")
        number, shift = number | bits << shift, shift + 5
        if not more:
            number -= (bits >= 16) << shift
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts
