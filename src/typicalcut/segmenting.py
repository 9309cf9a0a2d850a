"""`segment`: from pixels to labels with nothing to tune."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from typicalcut._numba.threads import resolve_workers
from typicalcut.core.affinities import ColorGraph, neighbourhood
from typicalcut.core.axes import ChannelAxis
from typicalcut.core.checks import MAX_SIZE, positive_number, relative_spacing, whole_number
from typicalcut.core.devices import require_device
from typicalcut.core.extras import require
from typicalcut.core.frames import assembled, seeds_per_frame
from typicalcut.core.image import Channels, Image, chosen_pixels, frames_of, with_mask
from typicalcut.core.lazy import is_lazy
from typicalcut.core.pixels import as_picture
from typicalcut.core.result import Segmentation
from typicalcut.io.images import as_image
from typicalcut.models.blocks import InMemory, Options
from typicalcut.models.choosing import Automatic
from typicalcut.models.loading import ModelLike, as_model
from typicalcut.models.model import Model
from typicalcut.models.paper import PaperModel
from typicalcut.preprocessing.normalization import well_exposed

OTHER_CUTS = ("normalized", "recursive", "minimum")
_LEAST_DIAMETER = 3
_FRAMES_SEEN = 8
METHODS = ("typical", "gbp", "mcmc", "regions", "exact", *OTHER_CUTS)


def segment(
    image: Image | str | os.PathLike[str] | ArrayLike,
    *,
    model: ModelLike | None = None,
    method: str = "typical",
    diameter: float | None = None,
    n_segments: int | None = None,
    min_size: int | None = None,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    axes: str | None = None,
    channels: Channels | None = None,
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
    image : Image, path, array or xarray
        A picture or volume, perhaps with channels and time; of any real type and bit depth.
        Frames along T are segmented one by one, with one model.
        A Dask or Zarr array is segmented in tiles, and gives `labels` as a Dask array.
    model : Model, name or path, optional
        A model from `learn` or `load_model`, a model's file, or a built-in one: "objects" for
        cells, grains and particles in 2D and 3D; "photo"; "photo-deep", which is better and slower
        and needs the `torch` extra; "graphic" for flat colours; or "paper", the paper's colour
        affinity. By default the image decides, and `result.model` says which ran.
    method : str
        "typical" is the typical cut. "gbp", "mcmc", "regions" and "exact" say how a model on
        pixels finds p(i, j), and make "paper" the default.
        "normalized", "recursive" (the two-way one, repeated) and "minimum" are the other cuts,
        on `color_affinity`; they give two segments by default.
    diameter : float, optional
        How wide the objects are, in pixels of the finest axis, for "objects" or a model taught
        from it. By default the model finds the scale itself, for each part of the image.
    n_segments : int, optional
        The exact number of segments. By default the image decides. With T, it is per frame.
    min_size : int, optional
        Segments with fewer pixels join a neighbour. The default scales with the image.
    mask : array, optional
        Only pixels where it is true are segmented. The others get label 0 and may be NaN.
    seeds : array of whole numbers, optional
        Strokes, with 0 for unmarked. Every pixel goes to one, and each number gives one segment,
        unless `n_segments` asks for more. To correct a result only where the strokes are, or to
        try other strokes quickly, use `Segmentation.cut`.
    axes : str, optional
        A letter of T, C, Z, Y and X for each axis, in any order, such as "CYX". By default a file's
        or an xarray's own. Of a bare array, a short last axis is taken for channels.
    channels : list of int or str, optional
        Segment on just these, by number from 0 or by name.
    spacing : sequence of float, optional
        The size of a pixel along each axis of space. By default the image's own.
    channel_axis : int, None or "auto"
        In place of `axes`: the axis of channels, where all the others are of space.
    sweeps : int, optional
        Run just this many sweeps of GBP, as the paper does with 10. For 2D models on pixels;
        it makes "paper" the default.
    output : path, optional
        For an image in tiles, where to store the labels as OME-Zarr. A run that was
        interrupted goes on from where it stopped. By default they are in a temporary folder.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.
    device : str
        "cuda" or "cuda:N" runs the sweeps of "paper" or a single-level model on a GPU, in 2D.

    Returns
    -------
    Segmentation
        Its `labels` have the shape of the image without its channels.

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
        n_segments = whole_number("n_segments", n_segments, minimum=1, maximum=MAX_SIZE)
    if min_size is not None:
        min_size = whole_number("min_size", min_size, minimum=0, maximum=MAX_SIZE)
    if sweeps is not None:
        sweeps = whole_number("sweeps", sweeps, minimum=1)
    if diameter is not None:
        diameter = positive_number("diameter", diameter)
        if not _LEAST_DIAMETER <= diameter <= MAX_SIZE:
            raise ValueError(f"diameter must be from {_LEAST_DIAMETER} pixels up, not {diameter}")
    inference = None if method == "typical" else method
    require_device(device)
    options = Options(
        inference, n_segments, min_size, resolve_workers(workers), sweeps, device, diameter
    )
    whole = as_image(image, axes, channel_axis, spacing, tiled=None if output is None else True)
    if device != "cpu" and (sweeps or is_lazy(whole.pixels)):
        raise ValueError("device cannot be used with sweeps, or on an image in tiles")
    model = Automatic() if model is None else as_model(model)
    masked = with_mask(whole, mask)
    if is_lazy(whole.pixels):
        if seeds is not None:
            raise ValueError("seeds cannot be used on an image in tiles")
        require("large", "dask", "zarr")
        from typicalcut.tiling.segment import segment_in_tiles

        return replace(segment_in_tiles(masked, channels, model, options, output), image=whole)
    if output is not None:
        raise ValueError("output applies to an image in tiles; save others with write_labels")

    frames, strokes = frames_of(masked), seeds_per_frame(whole, seeds)
    prepared = partial(prepare, channels, model._channels())
    if method in OTHER_CUTS:
        _check_other_cut(model, options, seeds)
        return assembled(whole, [_other_cut(prepared(frame).middle(), options) for frame in frames])
    # A few frames are enough to choose a model, and the rest need not all be held at once.
    step = -(-len(frames) // _FRAMES_SEEN)
    seen = {at: prepared(frames[at]) for at in range(0, len(frames), step)}
    cut = partial(_typical_cut, model._for(list(seen.values()), options), options)
    images = (seen.pop(at) if at in seen else prepared(frame) for at, frame in enumerate(frames))
    return assembled(whole, list(map(cut, images, strokes)))


def prepare(channels: Channels | None, wanted: int | None, frame: Image) -> InMemory:
    """One frame as a model takes it."""
    picture = as_picture(chosen_pixels(frame, channels), frame.mask, -1, wanted)
    spacing = frame.spacing and relative_spacing(frame.spacing, len(picture.shape))
    return InMemory(replace(picture, spacing=spacing))


def _typical_cut(
    model: Model, options: Options, image: InMemory, seeds: np.ndarray | None
) -> Segmentation:
    result = model._segment(image, options)
    if result._image is None:
        result = replace(result, _image=well_exposed(image.middle()).pixels)
    return result if seeds is None else result.cut(seeds=seeds, n_segments=options.n_segments)


def _check_other_cut(model: Model, options: Options, seeds: object) -> None:
    for option, given in {
        "seeds apply": seeds is not None,
        "device applies": options.device != "cpu",
        "min_size applies": options.min_size is not None,
        "sweeps applies": options.sweeps is not None,
        "diameter applies": options.diameter is not None,
        "a learned model applies": not isinstance(model, Automatic | PaperModel),
    }.items():
        if given:
            raise ValueError(f"{option} to typical cuts, not to the {options.method} method")


def _other_cut(picture: Image, options: Options) -> Segmentation:
    # These need SciPy, which is slow to import.
    from typicalcut.cuts.minimum import minimum_cut
    from typicalcut.cuts.normalized import normalized_cut

    picture, n_segments = well_exposed(picture), options.n_segments or 2
    graph = ColorGraph(picture, neighbourhood(picture.shape, 1, picture.spacing), epsilon=1)
    if options.method != "minimum":
        way = "recursive" if options.method == "recursive" else None
        result = normalized_cut(graph, n_segments=n_segments, method=way, workers=options.workers)
    elif n_segments == 2:
        result = minimum_cut(graph)
    else:
        raise ValueError(f"the minimum cut gives 2 segments, not {n_segments}")
    return replace(result, _image=picture.pixels)
