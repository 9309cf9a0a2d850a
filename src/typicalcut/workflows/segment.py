"""`segment`: from pixels to labels with nothing to tune."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from ..algorithms.affinities import ColorGraph, neighbourhood
from ..algorithms.preparing import well_exposed
from ..foundations.checks import relative_spacing, whole_number
from ..foundations.devices import require_device
from ..foundations.parallel import resolve_workers
from ..foundations.pixels import ChannelAxis, as_picture
from ..foundations.seeds import checked_seeds
from ..foundations.segmentation import Segmentation
from .loading import ModelLike, as_model
from .model import Request

_NARROWEST_PHOTO = 24  # The contour network needs this much context.
_OTHER_CUTS = ("normalized", "recursive", "minimum")
METHODS = ("typical", "gbp", "mcmc", "regions", "exact", *_OTHER_CUTS)


def segment(
    image: ArrayLike,
    *,
    model: ModelLike | None = None,
    method: str = "typical",
    n_segments: int | None = None,
    min_size: int | None = None,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    workers: int | None = None,
    device: str = "cpu",
) -> Segmentation:
    """Split a picture or volume into segments.

    Parameters
    ----------
    image : array
        Two or three axes, and perhaps one of channels; of any real type and bit depth.
    model : Model, name or path, optional
        A model from `learn` or `load_model`, a model's file, or a built-in one: "photo", the
        default in 2D, or "paper", the paper's colour affinity and the default for volumes
        and for pictures under 24 pixels across. "photo-deep" is better and slower than "photo",
        and needs the `torch` extra.
    method : str
        "typical" is the typical cut. "gbp", "mcmc", "regions" and "exact" say how a model on
        pixels finds p(i, j), and make "paper" the default.
        "normalized" (k-way), "recursive" (two-way, repeated) and "minimum" are the other cuts,
        on `color_affinity`; they give two segments by default.
    n_segments : int, optional
        The exact number of segments. By default the image decides.
    min_size : int, optional
        Segments with fewer pixels join a neighbour. The default scales with the image.
    mask : array, optional
        Only pixels where it is true are segmented. The others get label 0 and may be NaN.
    seeds : array of whole numbers, optional
        Strokes, with 0 for unmarked. Every pixel goes to one, and each number gives one segment,
        unless `n_segments` asks for more. To correct a result only where the strokes are, or to
        try other strokes quickly, use `Segmentation.cut`.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    device : str
        "cuda" or "cuda:N" runs the sweeps of "paper" or a single-level model on a GPU, in 2D.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if n_segments is not None:
        n_segments = whole_number("n_segments", n_segments, minimum=1)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0)
    picture = as_picture(image, mask, channel_axis)
    if seeds is not None:
        seeds = checked_seeds(seeds, picture.shape)
    steps = None if spacing is None else relative_spacing(spacing, len(picture.shape))
    workers = resolve_workers(workers)
    require_device(device)
    if method not in _OTHER_CUTS:
        inference = None if method == "typical" else method
        if model is None:
            is_photo = len(picture.shape) == 2 and min(picture.shape) >= _NARROWEST_PHOTO
            model = "photo" if is_photo and inference is None else "paper"
        request = Request(steps, inference, n_segments, min_size, workers, device)
        result = as_model(model)._segment(picture, request)
        if result._image is None:
            result = replace(result, _image=well_exposed(picture).pixels)
        return result if seeds is None else result.cut(seeds=seeds, n_segments=n_segments)

    if seeds is not None:
        raise ValueError(f"seeds apply to typical cuts, not to the {method} method")
    if device != "cpu":
        raise ValueError(f"device applies to typical cuts, not to the {method} method")
    if min_size is not None:
        raise ValueError(f"min_size applies to typical cuts, not to the {method} method")
    if model is not None and as_model(model)._kind != "paper":
        raise ValueError(f"a learned model applies to typical cuts, not to the {method} method")
    picture = well_exposed(picture)
    graph = ColorGraph(picture, neighbourhood(picture.shape, 1, steps), epsilon=1)
    return replace(_other_cut(graph, method, n_segments or 2, workers), _image=picture.pixels)


def _other_cut(graph: ColorGraph, method: str, n_segments: int, workers: int) -> Segmentation:
    # These need SciPy, which is slow to import.
    from ..algorithms.cuts.minimum import minimum_cut
    from ..algorithms.cuts.normalized import normalized_cut

    if method != "minimum":
        way = "recursive" if method == "recursive" else None
        return normalized_cut(graph, n_segments=n_segments, method=way, workers=workers)
    if n_segments != 2:
        raise ValueError(f"the minimum cut gives 2 segments, not {n_segments}")
    return minimum_cut(graph)
