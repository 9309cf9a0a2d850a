"""Finding a model by its name or its file."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from typicalcut.core.checks import blaming
from typicalcut.models.files.encoder import feature_source
from typicalcut.models.files.fields import Fields, field, read_fields
from typicalcut.models.files.migration import migrated
from typicalcut.models.files.stages import read_stages
from typicalcut.models.graphic import GraphicModel
from typicalcut.models.model import Model
from typicalcut.models.paper import PaperModel
from typicalcut.models.staged import StagedModel

ModelLike = Model | str | os.PathLike[str]

DATA = Path(__file__).parents[1] / "data"
_UNLEARNED: dict[str, type[Model]] = {"paper": PaperModel, "graphic": GraphicModel}
BUILT_IN = ("objects", "photo", "photo-deep", *_UNLEARNED)


@cache
def _built_in(name: str) -> Model:
    model = _UNLEARNED[name]() if name in _UNLEARNED else load_model(DATA / f"{name}.json")
    return replace(model, _name=name)


def load_model(
    path: str | os.PathLike[str],
    *,
    basis: Sequence[str | Callable[..., Any]] = (),
    features: str | os.PathLike[str] | None = None,
) -> Model:
    """Read a model that `Model.save` wrote, in this or any earlier version. No code in it is run.

    Parameters
    ----------
    path : path
        A model's file, or the name of a built-in one, as for `segment`.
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
        if not (isinstance(model, StagedModel) and model.predictor.encoder):
            raise ValueError(f"{path} uses no pretrained features")
        encoder = model.predictor.encoder._replace(source=feature_source(features))
        return replace(model, predictor=replace(model.predictor, encoder=encoder))
    if isinstance(path, str) and path in BUILT_IN:
        return _built_in(path)
    with blaming(f"cannot read {path} as a model"):
        model = _from_fields(migrated(read_fields(Path(path))), list(filter(callable, basis)))
    return replace(model, _name=Path(path).name)


def _from_fields(fields: Fields, functions: list[Any]) -> Model:
    kind = field(fields, "kind", str)
    if kind in _UNLEARNED:
        return _UNLEARNED[kind]()
    if kind == StagedModel._kind:
        return StagedModel(**read_stages(fields))
    from typicalcut.models.single_level import SingleLevelModel  # slow to import

    if kind == SingleLevelModel._kind:
        return SingleLevelModel.from_fields(fields, functions)
    raise ValueError(f"its kind {kind!r} is unknown here; a newer typicalcut may read it")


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
            f"{model}: no such file, and no such built-in model ({', '.join(BUILT_IN)})"
        ) from None
