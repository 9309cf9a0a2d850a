"""Segment images, volumes and graphs, with a probability for every boundary."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typicalcut import metrics as metrics
    from typicalcut.core.affinities import color_affinity as color_affinity
    from typicalcut.core.affinities import shi_malik_affinity as shi_malik_affinity
    from typicalcut.core.graph import Graph as Graph
    from typicalcut.core.image import Image as Image
    from typicalcut.core.result import Segmentation as Segmentation
    from typicalcut.cuts.minimum import minimum_cut as minimum_cut
    from typicalcut.cuts.normalized import normalized_cut as normalized_cut
    from typicalcut.cuts.typical import typical_cut as typical_cut
    from typicalcut.io.images import open_image as open_image
    from typicalcut.io.images import read_image as read_image
    from typicalcut.io.images import read_spacing as read_spacing
    from typicalcut.io.labels import read_labellings as read_labellings
    from typicalcut.io.labels import read_labels as read_labels
    from typicalcut.io.labels import write_labels as write_labels
    from typicalcut.measuring.measure import measure as measure
    from typicalcut.models.loading import load_model as load_model
    from typicalcut.models.model import Model as Model
    from typicalcut.segmenting import segment as segment
    from typicalcut.training.learn import learn as learn

__version__ = "0.2.0"

# Names load on first use, so that the command starts without importing Numba.
# The API reference follows this order.
_HOMES = {
    "segment": "segmenting",
    "Segmentation": "core.result",
    "measure": "measuring.measure",
    "learn": "training.learn",
    "Model": "models.model",
    "load_model": "models.loading",
    "open_image": "io.images",
    "Image": "core.image",
    "read_image": "io.images",
    "read_spacing": "io.images",
    "read_labels": "io.labels",
    "read_labellings": "io.labels",
    "write_labels": "io.labels",
    "Graph": "core.graph",
    "color_affinity": "core.affinities",
    "shi_malik_affinity": "core.affinities",
    "typical_cut": "cuts.typical",
    "normalized_cut": "cuts.normalized",
    "minimum_cut": "cuts.minimum",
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
