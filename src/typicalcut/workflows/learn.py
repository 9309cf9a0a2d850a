"""`learn`: from labelled images to a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..foundations.parallel import resolve_workers
from ..foundations.pixels import ChannelAxis
from .examples import Example, Images, as_examples
from .model import Model
from .single_level import Basis, learn_single_level

Progress = bool | Callable[[str], object]


def learn(
    images: Images,
    labels: Images,
    *,
    basis: Basis | None = None,
    ignore: int | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = False,
    workers: int | None = None,
) -> Model:
    """Learn to segment images as these were labelled.

    Parameters
    ----------
    images : array, or list of arrays
        One picture or volume, or several of any sizes with the same channels.
    labels : array, or list
        Whole numbers, of the image's shape without channels; for a list of images, a list.
        In place of any one array, a list of several people's.
    basis : name, function, or list of those, optional
        The affinity is a weighted sum of these and a constant. The names are "color" (the
        default), "chromaticity", "log-brightness", "shading", "context", "channels", "saturated".
        A function takes an image with white at 1 and its channels last. It returns a value or
        a vector per pixel, whose differences are used, or a value per edge, as a grid `Graph`
        or the list that `Graph.from_grid` takes.
    ignore : int, optional
        The label that means "not labelled".
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    channel_axis : int, None or "auto"
        The axis of channels. "auto" takes a third axis of up to four entries for channels.
    progress : bool or function
        True shows each step on stderr. A function is called with a line of text at each step.
    workers : int, optional
        Threads to use; by default one per core. The result does not depend on it.

    Returns
    -------
    Model
        For `segment(image, model=...)`, with `alpha`, `converged` and `save`.
    """
    if not (isinstance(progress, bool) or callable(progress)):
        raise TypeError(f"progress must be True, False or a function, not {progress!r}")
    examples = as_examples(images, labels, ignore, channel_axis)
    return learn_from(examples, basis, spacing, progress, resolve_workers(workers))


def learn_from(
    examples: Sequence[Example],
    basis: Basis | None,
    spacing: Sequence[float] | None,
    progress: Progress,
    workers: int,
) -> Model:
    with _reporting(progress) as report:
        basis = "color" if basis is None else basis
        return learn_single_level(examples, basis, spacing, workers, report)


@contextmanager
def _reporting(progress: Progress) -> Iterator[Callable[[str], object]]:
    if progress is not True:
        yield progress or (lambda line: None)
        return
    from tqdm import tqdm

    with tqdm(bar_format="{elapsed} {desc}", leave=False) as status:
        yield status.set_description_str
