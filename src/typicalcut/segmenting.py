"""`segment`: from pixels to labels with nothing to tune."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from typicalcut._numba.threads import resolve_workers
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.checks import is_lazy, relative_spacing, whole_number
from typicalcut.core.devices import require_device
from typicalcut.core.extras import require
from typicalcut.core.pixels import ChannelAxis, as_picture
from typicalcut.core.result import Segmentation
from typicalcut.core.seeds import checked_seeds
from typicalcut.models.choosing import OTHER_CUTS, check_options, chosen_cut
from typicalcut.models.loading import ModelLike, as_model
from typicalcut.models.model import Options
from typicalcut.models.paper import PaperModel
from typicalcut.preprocessing.normalization import well_exposed

METHODS = ("typical", "gbp", "mcmc", "regions", "exact", *OTHER_CUTS)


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
    sweeps: int | None = None,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    device: str = "cpu",
) -> Segmentation:
    """Split a picture or volume into segments.

    Parameters
    ----------
    image : array
        Two or three axes, and perhaps one of channels; of any real type and bit depth.
        A Dask or Zarr array is segmented in tiles, and gives `labels` as a Dask array.
    model : Model, name or path, optional
        A model from `learn` or `load_model`, a model's file, or a built-in one: "photo", the
        default in 2D, or "paper", the paper's colour affinity and the default for volumes
        and for pictures under 24 pixels across. "photo-deep" is better and slower than "photo",
        and needs the `torch` extra. By default, a flat graphic in memory is cut by its colours.
    method : str
        "typical" is the typical cut. "gbp", "mcmc", "regions" and "exact" say how a model on
        pixels finds p(i, j), and make "paper" the default.
        "normalized", "recursive" (the two-way one, repeated) and "minimum" are the other cuts,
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
    sweeps : int, optional
        Run just this many sweeps of GBP, as the paper does with 10. For 2D models on pixels;
        it makes "paper" the default.
    output : path, optional
        For a Dask or Zarr image, where to store the labels as OME-Zarr. A run that was
        interrupted goes on from where it stopped. By default they are in a temporary folder.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    device : str
        "cuda" or "cuda:N" runs the sweeps of "paper" or a single-level model on a GPU, in 2D.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> image = np.full((32, 48), 40)
    >>> image[:, 24:] = 200
    >>> tc.segment(image).labels[0, [0, -1]].tolist()
    [1, 2]
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if n_segments is not None:
        n_segments = whole_number("n_segments", n_segments, minimum=1)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0)
    if sweeps is not None:
        sweeps = whole_number("sweeps", sweeps, minimum=1)
    inference = None if method == "typical" else method
    require_device(device)
    if device != "cpu" and (sweeps or is_lazy(image)):
        raise ValueError("device cannot be used with sweeps, or on an image in tiles")
    workers = resolve_workers(workers)
    options = Options(inference, n_segments, min_size, workers, sweeps, device)
    if is_lazy(image):
        if seeds is not None:
            raise ValueError("seeds cannot be used on an image in tiles")
        require("large", "dask", "zarr")
        from typicalcut.tiling.segment import segment_in_tiles

        return segment_in_tiles(image, model, options, mask, spacing, channel_axis, output)
    if output is not None:
        raise ValueError("output applies to a Dask or Zarr image; save others with write_labels")
    model = None if model is None else as_model(model)
    picture = as_picture(image, mask, channel_axis, None if model is None else model._channels())
    if seeds is not None:
        seeds = checked_seeds(seeds, picture.shape)
    check_options(options, picture.shape)
    if spacing is not None:
        picture = replace(picture, spacing=relative_spacing(spacing, len(picture.shape)))
    if method not in OTHER_CUTS:
        result = chosen_cut(model, picture, options)
        if result._image is None:
            result = replace(result, _image=well_exposed(picture).pixels)
        return result if seeds is None else result.cut(seeds=seeds, n_segments=n_segments)

    for option, given in {
        "seeds apply": seeds is not None,
        "device applies": device != "cpu",
        "min_size applies": min_size is not None,
        "a learned model applies": not (model is None or isinstance(model, PaperModel)),
    }.items():
        if given:
            raise ValueError(f"{option} to typical cuts, not to the {method} method")
    picture = well_exposed(picture)
    graph = ColorGraph(picture, neighbourhood(picture.shape, 1, picture.spacing), epsilon=1)
    return replace(_other_cut(graph, method, n_segments or 2, workers), _image=picture.pixels)


def _other_cut(graph: ColorGraph, method: str, n_segments: int, workers: int) -> Segmentation:
    # These need SciPy, which is slow to import.
    from typicalcut.cuts.minimum import minimum_cut
    from typicalcut.cuts.normalized import normalized_cut

    if method != "minimum":
        way = "recursive" if method == "recursive" else None
        return normalized_cut(graph, n_segments=n_segments, method=way, workers=workers)
    if n_segments != 2:
        raise ValueError(f"the minimum cut gives 2 segments, not {n_segments}")
    return minimum_cut(graph)
