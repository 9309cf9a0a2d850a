"""Phrases that messages share."""

from collections.abc import Callable

Report = Callable[[str], object]  # takes a line that says how the work is going


def counted(number: int, noun: str) -> str:
    """Such as "1 edge" or "2,000 edges"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(shape: tuple[int, ...]) -> str:
    """Such as "321×481"."""
    return "×".join(map(str, shape))
