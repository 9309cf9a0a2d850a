"""`segment`: from pixels to labels with nothing to tune."""

from dataclasses import replace

from numpy.typing import ArrayLike

from ..algorithms.preparing import well_exposed
from ..foundations.checks import whole_number
from ..foundations.parallel import resolve_workers
from ..foundations.pixels import ChannelAxis, as_picture
from ..foundations.segmentation import Segmentation
from .paper import paper_cut


def segment(
    image: ArrayLike,
    *,
    n_segments: int | None = None,
    min_size: int | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    workers: int | None = None,
) -> Segmentation:
    """Split an image into segments.

    Parameters
    ----------
    image : array
        (H, W) or (H, W, channels), of any real type and bit depth.
    n_segments : int, optional
        The exact number of segments. By default the image decides.
    min_size : int, optional
        Segments with fewer pixels join a neighbour. The default scales with the image.
    mask : array, optional
        Only pixels where it is true are segmented. The others get label 0 and may be NaN.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    """
    if n_segments is not None:
        n_segments = whole_number("n_segments", n_segments, minimum=1)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0)
    picture = well_exposed(as_picture(image, mask, channel_axis))
    result = paper_cut(picture, n_segments, min_size, resolve_workers(workers))
    return replace(result, _image=picture.pixels)
