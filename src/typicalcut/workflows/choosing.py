"""The choices of `segment` that follow from an image's shape."""

from collections.abc import Sequence

from typicalcut.foundations.checks import relative_spacing
from typicalcut.workflows.models.loading import ModelLike, as_model
from typicalcut.workflows.models.model import Model, Request

OTHER_CUTS = ("normalized", "recursive", "minimum")
_NARROWEST_PHOTO = 24  # The contour network needs this much context.


def fitted(request: Request, shape: tuple[int, ...], spacing: Sequence[float] | None) -> Request:
    if request.sweeps and (len(shape) != 2 or request.method not in (None, "gbp")):
        raise ValueError("sweeps applies to the gbp method on 2D images")
    steps = None if spacing is None else relative_spacing(spacing, len(shape))
    return request._replace(spacing=steps)


def chosen_model(model: ModelLike | None, shape: tuple[int, ...], request: Request) -> Model:
    if model is None:
        is_photo = len(shape) == 2 and min(shape) >= _NARROWEST_PHOTO
        model = "photo" if is_photo and not (request.method or request.sweeps) else "paper"
    return as_model(model)
