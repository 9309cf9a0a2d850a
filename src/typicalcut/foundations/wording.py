"""Phrases that messages share."""


def counted(number: int, noun: str) -> str:
    """Such as "1 edge" or "2,000 edges"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
