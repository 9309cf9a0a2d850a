"""Telling whether what a result was made from has changed."""

import hashlib
from functools import cache
from pathlib import Path

_DIGEST_LENGTH = 32


def digest(*parts: bytes | str) -> str:
    """Tell apart any two sequences of parts. Of a single one, it is `file_digest` of its bytes."""
    if len(parts) != 1:
        return digest("".join(map(digest, parts)))
    data = parts[0].encode() if isinstance(parts[0], str) else parts[0]
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


class RunningDigest:
    """The `file_digest` of a file that is still being written."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def passed(self, chunk: bytes) -> bytes:
        self._hash.update(chunk)
        return chunk

    def value(self) -> str:
        return self._hash.hexdigest()[:_DIGEST_LENGTH]


@cache
def program_digest() -> str:
    """Code and built-in models can change while the version number stays."""
    package = Path(__file__).parent.parent
    paths = [*package.rglob("*.py"), *package.glob("data/*.*")]
    return digest(*map(file_digest, sorted(paths)))
