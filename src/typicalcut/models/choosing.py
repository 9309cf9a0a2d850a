"""The choices of `segment` that follow from the image."""

from typicalcut.core.image import Image
from typicalcut.core.result import Segmentation
from typicalcut.models.graphics import cut_graphic
from typicalcut.models.loading import ModelLike, as_model
from typicalcut.models.model import Model, Options

OTHER_CUTS = ("normalized", "recursive", "minimum")
_NARROWEST_PHOTO = 24  # The contour network needs this much context.


def check_options(options: Options, shape: tuple[int, ...]) -> None:
    if options.sweeps and (len(shape) != 2 or options.method not in (None, "gbp")):
        raise ValueError("sweeps applies to the gbp method on 2D images")


def chosen_model(model: ModelLike | None, shape: tuple[int, ...], options: Options) -> Model:
    if model is None:
        model = "photo" if _suits_photos(shape, options) else "paper"
    return as_model(model)


def chosen_cut(model: ModelLike | None, picture: Image, options: Options) -> Segmentation:
    """The model's cut; by default a flat graphic needs none."""
    by_default = model is None and options.device == "cpu" and _suits_photos(picture.shape, options)
    graphic = cut_graphic(picture, options) if by_default else None
    return graphic or chosen_model(model, picture.shape, options)._segment(picture, options)


def _suits_photos(shape: tuple[int, ...], options: Options) -> bool:
    is_wide = len(shape) == 2 and min(shape) >= _NARROWEST_PHOTO
    return is_wide and not (options.method or options.sweeps)
