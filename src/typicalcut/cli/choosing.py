"""One default model for a folder of like pictures."""

import argparse
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import typicalcut
from typicalcut.cli.naming import Source
from typicalcut.core.image import frames_of
from typicalcut.models.blocks import Blocks
from typicalcut.models.choosing import Automatic, lean_of
from typicalcut.segmenting import prepare

_LOOKED_AT = 7


class Defaults:
    """Reads a few pictures of a folder, the first time that one of them is in doubt."""

    def __init__(self, sources: Sequence[Source], options: argparse.Namespace) -> None:
        self._options, self._lock, self._lean = options, threading.Lock(), cache(self._measure)
        self._folders: dict[Path, list[Source]] = defaultdict(list)
        for source in sources:
            self._folders[source.path.parent].append(source)

    def __call__(self, source: Source) -> Automatic:
        return Automatic(lean=partial(self._lean_once, source.path.parent))

    def _lean_once(self, folder: Path) -> float:
        with self._lock:
            return self._lean(folder)

    def _measure(self, folder: Path) -> float:
        sources = self._folders[folder]
        return lean_of(self._read(sources[:: -(-len(sources) // _LOOKED_AT)])) if sources[2:] else 0

    def _read(self, sources: Sequence[Source]) -> Iterator[Blocks]:
        for source in sources:
            with suppress(Exception):  # It is reported when its own turn comes.
                image = typicalcut.open_image(
                    source.path, index=source.number, axes=self._options.axes
                )
                yield prepare(self._options.channels, None, frames_of(image)[0])
