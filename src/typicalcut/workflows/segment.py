"""`segment`: from pixels to labels with nothing to tune."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from ..algorithms.affinities import ColorGraph, neighbourhood
from ..algorithms.preparing import well_exposed
from ..foundations.checks import whole_number
from ..foundations.parallel import resolve_workers
from ..foundations.pixels import ChannelAxis, as_picture
from ..foundations.segmentation import Segmentation
from .paper import paper_cut

_OTHER_CUTS = ("normalized", "recursive", "minimum")
METHODS = ("typical", "gbp", "mcmc", "exact", *_OTHER_CUTS)


def segment(
    image: ArrayLike,
    *,
    method: str = "typical",
    n_segments: int | None = None,
    min_size: int | None = None,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    workers: int | None = None,
) -> Segmentation:
    """Split a picture or volume into segments.

    Parameters
    ----------
    image : array
        Two or three axes, and perhaps one of channels; of any real type and bit depth.
    method : str
        "typical" is the typical cut. "gbp", "mcmc" and "exact" also say how it finds p(i, j).
        "normalized" (k-way), "recursive" (two-way, repeated) and "minimum" are the other cuts,
        on `color_affinity`; they give two segments by default.
    n_segments : int, optional
        The exact number of segments. By default the image decides.
    min_size : int, optional
        Segments with fewer pixels join a neighbour. The default scales with the image.
    mask : array, optional
        Only pixels where it is true are segmented. The others get label 0 and may be NaN.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if n_segments is not None:
        n_segments = whole_number("n_segments", n_segments, minimum=1)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0)
    picture = well_exposed(as_picture(image, mask, channel_axis))
    near = neighbourhood(picture.shape, 1, spacing)
    workers = resolve_workers(workers)
    if method in _OTHER_CUTS:
        if min_size is not None:
            raise ValueError(f"min_size applies to typical cuts, not to the {method} method")
        result = _other_cut(ColorGraph(picture, near, epsilon=1), method, n_segments or 2, workers)
    else:
        inference = None if method == "typical" else method
        result = paper_cut(picture, near, inference, n_segments, min_size, workers)
    return replace(result, _image=picture.pixels)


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
