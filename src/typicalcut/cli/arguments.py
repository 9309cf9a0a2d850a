"""Kinds of value that options take, and the options that subcommands share."""

import argparse
import math
from collections.abc import Callable


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def spacing(text: str) -> tuple[float, ...]:
    sizes = _numbers(text)
    if len(sizes) not in (2, 3) or not all(0 < size < math.inf for size in sizes):
        raise argparse.ArgumentTypeError(
            f"must be 2 or 3 positive numbers like 4,1,1, not {text!r}"
        )
    return sizes


def pixels(text: str) -> int:
    if len(text.lstrip("0")) > 14:  # more than any image has
        raise argparse.ArgumentTypeError("is too large: it can have at most 14 digits")
    return positive(text)


def length(text: str) -> float:
    values = _numbers(text)
    if len(values) != 1 or not 0 < values[0] < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text!r}")
    return values[0]


def channels(text: str) -> list[int | str]:
    names = [name.strip() for name in text.split(",")]
    if not all(names):
        raise argparse.ArgumentTypeError(f"must be numbers or names like 0,2 or DAPI, not {text!r}")
    return [int(name) if name.isdecimal() else name for name in names]


def probability(text: str) -> float:
    values = _numbers(text)
    if len(values) != 1 or not 0 <= values[0] <= 1:
        raise argparse.ArgumentTypeError(f"must be a number from 0 to 1, not {text!r}")
    return values[0]


def levels(text: str) -> tuple[float, ...]:
    values = _numbers(text)
    if not values or not all(0 <= level <= 1 for level in values):
        raise argparse.ArgumentTypeError(f"must be numbers from 0 to 1 like 0.3,0.5, not {text!r}")
    return values


def _numbers(text: str) -> tuple[float, ...]:
    """Those between commas, or none if any is not a number."""
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        return ()


def add_axes(add: Callable[..., object]) -> None:
    add(
        "--axes",
        type=str.upper,
        metavar="LETTERS",
        help="T, C, Z, Y or X for each axis, such as `CYX`, where a file does not name them or "
        "has them wrong",
    )


def add_reading(add: Callable[..., object]) -> None:
    """The options that say what a file's axes are, and which of its channels count."""
    add_axes(add)
    add(
        "--channels",
        type=channels,
        metavar="A,B,...",
        help="use just these channels, by number from 0 or by name (default: all)",
    )


def add_pairing(add: Callable[..., object]) -> None:
    add(
        "--pair",
        metavar="PATTERN",
        help="what the label files are called, such as `{name}_masks.png` or `*/{name}.zip`; "
        "or both sides, such as `t{name}.tif=seg{name}.tif` (default: the usual names)",
    )


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        type=positive,
        metavar="N",
        help="threads to use; results do not depend on it (default: one per core)",
    )
