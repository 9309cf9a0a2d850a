"""Finding a model by its name or its file."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from typicalcut.core.checks import blaming
from typicalcut.models.encoder_fields import feature_source
from typicalcut.models.fields import field, read_fields
from typicalcut.models.model import Model
from typicalcut.models.paper import PaperModel
from typicalcut.models.staged import StagedModel

ModelLike = Model | str | os.PathLike[str]


@cache
def _shipped(name: str) -> Model:
    return load_model(Path(__file__).parents[1] / "data" / f"{name}.json")


_BUILT_IN: dict[str, Callable[[], Model]] = {
    "photo": partial(_shipped, "photo"),
    "photo-deep": partial(_shipped, "photo-deep"),
    "paper": PaperModel,
}


def load_model(
    path: str | os.PathLike[str],
    *,
    basis: Sequence[str | Callable[..., Any]] = (),
    features: str | os.PathLike[str] | None = None,
) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever run.

    Parameters
    ----------
    path : path
        A model's file, or the name of a built-in one: "photo", "photo-deep" or "paper".
    basis : list of functions
        A file holds only the names of your own basis functions, so give them again here.
        The list that `learn` was given will do.
    features : name or folder, optional
        Where the model's pretrained network is now, if not where it was when the model learned.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer version.
    """
    if not isinstance(basis, list | tuple):
        raise TypeError(f"basis must be a list of functions, not {type(basis).__name__}")
    if features is not None:
        model = load_model(path, basis=basis)
        if not (isinstance(model, StagedModel) and model.encoder):
            raise ValueError(f"{path} uses no pretrained features")
        return replace(model, encoder=model.encoder._replace(source=feature_source(features)))
    if isinstance(path, str) and path in _BUILT_IN:
        return _BUILT_IN[path]()
    with blaming(f"cannot read {path} as a model"):
        fields = read_fields(Path(path))
        kind = _kind_named(field(fields, "kind", str))
        return kind._from_fields(fields, [item for item in basis if callable(item)])


def _kind_named(name: str) -> type[Model]:
    for kind in (PaperModel, StagedModel):
        if kind._kind == name:
            return kind
    from typicalcut.models.single_level import (
        SingleLevelModel,  # Brings the learner, which `segment` seldom needs.
    )

    if SingleLevelModel._kind == name:
        return SingleLevelModel
    raise ValueError(f"its kind {name!r} is unknown here; a newer typicalcut may read it")


def as_model(model: ModelLike) -> Model:
    """The model that a user means. A built-in name wins over a file of that name."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model must be a Model, a name or a path, not {type(model).__name__}")
    try:
        return load_model(model)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"{model}: no such file, and no such built-in model ({', '.join(_BUILT_IN)})"
        ) from None
