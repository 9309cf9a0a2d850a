"""A model's file: its JSON envelope, and the checks on each field that is read from it."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from typicalcut.core.saving import write_whole
from typicalcut.core.wording import size_of

FORMAT = "typicalcut model"
VERSION = 2
MAX_FILE_BYTES = 16 << 20

Fields = dict[str, Any]
Value = TypeVar("Value")


def write_fields(path: Path, kind: str, fields: Fields) -> None:
    document = {"format": FORMAT, "version": VERSION, "kind": kind, **fields}
    data = (_readable(document, "") + "\n").encode()
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"cannot write {path}: a model may take {MAX_FILE_BYTES >> 20} MiB")
    write_whole(path, data)


def read_fields(path: Path) -> Fields:
    """A model file's contents, once its envelope has been checked."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB, which no model is")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in data:
            raise ValueError(f"it is damaged: {error}") from None
        raise ValueError("it is not JSON, as a typicalcut model is") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise ValueError("it is JSON, but not a typicalcut model")
    version = whole_field(fields, "version", 1)
    if version > VERSION:
        raise ValueError(
            f"its format has version {version}, and this typicalcut reads up to {VERSION}; "
            "upgrade typicalcut"
        )
    return fields


def field(fields: Fields, name: str, kind: type) -> Any:
    """A field that must be there, and be of exactly this type."""
    if name not in fields:
        raise ValueError(f"it is damaged: {name!r} is missing")
    if type(fields[name]) is not kind:
        raise ValueError(f"it is damaged: {name!r} must be of type {kind.__name__}")
    return fields[name]


def optional(read: Callable[..., Value], fields: Fields, name: str, *limits: Any) -> Value | None:
    """`read` the field, unless it is null."""
    return None if fields.get(name, "missing") is None else read(fields, name, *limits)


def whole_field(fields: Fields, name: str, lowest: int, highest: float = math.inf) -> int:
    value = field(fields, name, int)
    if not lowest <= value <= highest:
        raise ValueError(f"it is damaged: {name!r} cannot be {value}")
    return value


def number_field(fields: Fields, name: str, shape: tuple[int, ...] = ()) -> np.ndarray:
    """A number or nested lists of them, as float64 that also fit in float32."""
    if name not in fields:
        raise ValueError(f"it is damaged: {name!r} is missing")
    try:
        array = np.asarray(fields[name])
    except ValueError:  # The lists are ragged.
        array = np.asarray(None)
    if array.dtype.kind not in "if" or array.shape != shape:
        wanted = f"{size_of(shape)} numbers" if shape else "a number"
        raise ValueError(f"it is damaged: {name!r} must be {wanted}")
    if not (np.abs(array) < 1e30).all():
        raise ValueError(f"it is damaged: {name!r} is NaN, infinite or far too large")
    return array.astype(np.float64)


def _readable(value: Any, indent: str) -> str:
    """JSON with a line for each field, and one for each row of numbers."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{json.dumps(name)}: {_readable(item, inner)}" for name, item in value.items()]
        opening, closing = "{", "}"
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        lines = [_readable(item, inner) for item in value]
        opening, closing = "[", "]"
    else:
        return json.dumps(value, allow_nan=False)
    return f"{opening}\n" + ",\n".join(inner + line for line in lines) + f"\n{indent}{closing}"
