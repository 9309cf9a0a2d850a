"""Segment images, volumes and graphs, with a probability for every boundary."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typicalcut import metrics as metrics
    from typicalcut.algorithms.affinities import color_affinity as color_affinity
    from typicalcut.algorithms.affinities import shi_malik_affinity as shi_malik_affinity
    from typicalcut.algorithms.cuts.minimum import minimum_cut as minimum_cut
    from typicalcut.algorithms.cuts.normalized import normalized_cut as normalized_cut
    from typicalcut.algorithms.cuts.typical import typical_cut as typical_cut
    from typicalcut.foundations.files.images import read_image as read_image
    from typicalcut.foundations.files.images import read_spacing as read_spacing
    from typicalcut.foundations.files.labels import read_labellings as read_labellings
    from typicalcut.foundations.files.labels import read_labels as read_labels
    from typicalcut.foundations.files.labels import write_labels as write_labels
    from typicalcut.foundations.graph import Graph as Graph
    from typicalcut.foundations.segmentation import Segmentation as Segmentation
    from typicalcut.workflows.learning.learn import learn as learn
    from typicalcut.workflows.models.loading import load_model as load_model
    from typicalcut.workflows.models.model import Model as Model
    from typicalcut.workflows.segment import segment as segment

__version__ = "0.1.0.dev0"

# Names load on first use, so that the command starts without importing Numba.
# The API reference follows this order.
_HOMES = {
    "segment": "workflows.segment",
    "Segmentation": "foundations.segmentation",
    "learn": "workflows.learning.learn",
    "Model": "workflows.models.model",
    "load_model": "workflows.models.loading",
    "read_image": "foundations.files.images",
    "read_spacing": "foundations.files.images",
    "read_labels": "foundations.files.labels",
    "read_labellings": "foundations.files.labels",
    "write_labels": "foundations.files.labels",
    "Graph": "foundations.graph",
    "color_affinity": "algorithms.affinities",
    "shi_malik_affinity": "algorithms.affinities",
    "typical_cut": "algorithms.cuts.typical",
    "normalized_cut": "algorithms.cuts.normalized",
    "minimum_cut": "algorithms.cuts.minimum",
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
