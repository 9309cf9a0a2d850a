"""Finding a model by its name or its file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .model import Model, field, read_fields
from .paper import PaperModel

ModelLike = Model | str | os.PathLike[str]

_BUILT_IN: dict[str, Callable[[], Model]] = {"paper": PaperModel}
_DEFAULT = "paper"


def load_model(
    path: str | os.PathLike[str], *, basis: Sequence[str | Callable[..., Any]] = ()
) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever run.

    Parameters
    ----------
    path : path
    basis : list of functions
        A file holds only the names of your own basis functions, so give them again here.
        The list that `learn` was given will do.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer version.
    """
    if not isinstance(basis, list | tuple):
        raise TypeError(f"basis must be a list of functions, not {type(basis).__name__}")
    try:
        fields = read_fields(Path(path))
        kind = _kind_named(field(fields, "kind", str))
        return kind._from_fields(fields, [item for item in basis if callable(item)])
    except ValueError as error:
        raise ValueError(f"cannot read {path} as a model: {error}") from None


def _kind_named(name: str) -> type[Model]:
    from .single_level import SingleLevelModel  # Brings the learner, which `segment` seldom needs.

    for kind in (PaperModel, SingleLevelModel):
        if kind._kind == name:
            return kind
    raise ValueError(f"its kind {name!r} is unknown here; a newer typicalcut may read it")


def as_model(model: ModelLike | None) -> Model:
    """The model that a user means. A built-in name wins over a file of that name."""
    if model is None:
        model = _DEFAULT
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model must be a Model, a name or a path, not {type(model).__name__}")
    if isinstance(model, str) and model in _BUILT_IN:
        return _BUILT_IN[model]()
    try:
        return load_model(model)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"{model}: no such file, and no such built-in model ({', '.join(_BUILT_IN)})"
        ) from None
