"""Naming results so that they replace neither an input nor each other."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

TABLE_ENDING = ".segments.csv"
# The endings by which a file is known for a result.
RESULT_ENDINGS = (
    *(
        f".{kind}.{suffix}"
        for kind in ("labels", "overlay", "boundaries", "mean-colors")
        for suffix in ("png", "tif")
    ),
    TABLE_ENDING,
    ".demo.png",
)
OUTLINE_ENDINGS = ROIS_ENDING, GEOJSON_ENDING = ".rois.zip", ".geojson"  # users' own may end so too
# Names are reserved for every ending, so a picture's name does not depend on the options.
ALL_ENDINGS = (*RESULT_ENDINGS, *OUTLINE_ENDINGS)

TILED_ENDING = ".labels.ome.zarr"
TILED_BOUNDARIES_ENDING = ".boundaries.ome.zarr"
RECORDS_FOLDER = ".typicalcut"

# From plainest to most telling.
_NAMINGS: tuple[Callable[[Path], str], ...] = (
    lambda path: path.stem,
    lambda path: path.name,
    lambda path: f"{path.parent.resolve().name}-{path.stem}",
    lambda path: f"{path.parent.resolve().name}-{path.name}",
)


class Source(NamedTuple):
    """A picture to segment."""

    path: Path
    subfolder: Path = Path()  # where it lies below the folder that the user named
    number: int | None = None  # which it is, where its file holds several

    @property
    def name(self) -> Path:
        """What messages and the summary call it."""
        return self.path if self.number is None else Path(f"{self.path}[{self.number}]")

    def numbered(self, name: str) -> str:
        return name if self.number is None else f"{name}-{self.number}"


def name_results(sources: Sequence[Source], folder: Path, protected: Iterable[Path]) -> list[Path]:
    """Return for each source the path to which the endings of its results are added."""
    untouchable = {file_identity(path) for path in protected} - {None}
    wishes = _wished_names(sources)
    taken: set[str] = set()
    bases: dict[Source, Path] = {}
    # A picture whose stem is unique chooses first, so that it keeps its plain name.
    for source in sorted(sources, key=lambda source: wishes[source] != source.path.stem):
        wish = wishes[source]
        for name in itertools.chain([wish], (f"{wish}-{number}" for number in itertools.count(2))):
            base = folder / source.subfolder / name
            if _fold(base) not in taken and untouchable.isdisjoint(
                file_identity(f"{base}{ending}") for ending in ALL_ENDINGS
            ):
                break
        taken.add(_fold(base))
        bases[source] = base
    return [bases[source] for source in sources]


def with_ending(base: Path, ending: str) -> Path:
    """Return the path of one result."""
    return Path(f"{base}{ending}")


def file_identity(path: Path | str) -> Hashable | None:
    """Return what every name and link of one file share, or None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return None
    if status.st_ino == 0:  # which some network and cloud drives give for every file
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _wished_names(sources: Sequence[Source]) -> dict[Source, str]:
    namesakes = defaultdict(list)
    for source in sources:
        namesakes[_fold(source.subfolder / source.numbered(source.path.stem))].append(source)
    wishes: dict[Source, str] = {}
    for group in namesakes.values():
        namings = _NAMINGS if len(group) > 1 else _NAMINGS[:1]
        choices = ([source.numbered(naming(source.path)) for source in group] for naming in namings)
        names = max(choices, key=lambda names: len({_fold(name) for name in names}))
        wishes.update(zip(group, names, strict=True))
    return wishes


def _fold(name: Path | str) -> str:
    """Map names that some file system would confuse to the same text."""
    return unicodedata.normalize("NFD", str(name)).casefold()
