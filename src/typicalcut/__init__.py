"""Segment images, volumes and graphs, with a probability for every boundary."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import metrics as metrics
    from .algorithms.affinities import color_affinity as color_affinity
    from .algorithms.affinities import shi_malik_affinity as shi_malik_affinity
    from .algorithms.cuts.minimum import minimum_cut as minimum_cut
    from .algorithms.cuts.normalized import normalized_cut as normalized_cut
    from .algorithms.cuts.typical import typical_cut as typical_cut
    from .foundations.files import read_image as read_image
    from .foundations.files import read_labellings as read_labellings
    from .foundations.files import read_labels as read_labels
    from .foundations.files import read_spacing as read_spacing
    from .foundations.files import write_labels as write_labels
    from .foundations.graph import Graph as Graph
    from .foundations.segmentation import Segmentation as Segmentation
    from .workflows.learn import learn as learn
    from .workflows.loading import load_model as load_model
    from .workflows.model import Model as Model
    from .workflows.segment import segment as segment

__version__ = "0.1.0.dev0"

# Names load on first use, so that the command starts without importing Numba.
_HOMES = {
    "Graph": "foundations.graph",
    "Model": "workflows.model",
    "Segmentation": "foundations.segmentation",
    "color_affinity": "algorithms.affinities",
    "learn": "workflows.learn",
    "load_model": "workflows.loading",
    "minimum_cut": "algorithms.cuts.minimum",
    "normalized_cut": "algorithms.cuts.normalized",
    "read_image": "foundations.files",
    "read_labellings": "foundations.files",
    "read_labels": "foundations.files",
    "read_spacing": "foundations.files",
    "segment": "workflows.segment",
    "shi_malik_affinity": "algorithms.affinities",
    "typical_cut": "algorithms.cuts.typical",
    "write_labels": "foundations.files",
}
__all__ = [*_HOMES, "metrics"]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module(".metrics", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
