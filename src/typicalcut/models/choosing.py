"""The choices of `segment` that follow from the image."""

from collections.abc import Sequence

from typicalcut.core.checks import relative_spacing
from typicalcut.core.pixels import Picture
from typicalcut.core.result import Segmentation
from typicalcut.models.graphics import cut_graphic
from typicalcut.models.loading import ModelLike, as_model
from typicalcut.models.model import Model, Request

OTHER_CUTS = ("normalized", "recursive", "minimum")
_NARROWEST_PHOTO = 24  # The contour network needs this much context.


def fitted(request: Request, shape: tuple[int, ...], spacing: Sequence[float] | None) -> Request:
    if request.sweeps and (len(shape) != 2 or request.method not in (None, "gbp")):
        raise ValueError("sweeps applies to the gbp method on 2D images")
    steps = None if spacing is None else relative_spacing(spacing, len(shape))
    return request._replace(spacing=steps)


def chosen_model(model: ModelLike | None, shape: tuple[int, ...], request: Request) -> Model:
    if model is None:
        model = "photo" if _suits_photos(shape, request) else "paper"
    return as_model(model)


def chosen_cut(model: ModelLike | None, picture: Picture, request: Request) -> Segmentation:
    """The model's cut; by default a flat graphic needs none."""
    by_default = model is None and request.device == "cpu" and _suits_photos(picture.shape, request)
    graphic = cut_graphic(picture, request) if by_default else None
    return graphic or chosen_model(model, picture.shape, request)._segment(picture, request)


def _suits_photos(shape: tuple[int, ...], request: Request) -> bool:
    is_wide = len(shape) == 2 and min(shape) >= _NARROWEST_PHOTO
    return is_wide and not (request.method or request.sweeps)
