"""Between napari's layers and typicalcut's arrays."""

import colorsys
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import CyclicLabelColormap

import typicalcut as tc
from typicalcut.napari.cutting import Cutter

MADE_HERE = "typicalcut"  # a key in the metadata of the layers that show a result
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
# napari's own first colour is a dark brown, in which a stroke is hard to see.
_INKS = [(*colorsys.hsv_to_rgb((0.16 + 0.382 * k) % 1, 0.8, 1), 1) for k in range(34)]


def sample() -> list[tuple[np.ndarray, dict[str, str]]]:
    return [(tc.read_image(str(files("typicalcut") / "data" / "coffee.jpg")), {"name": "coffee"})]


def full_size(layer: Layer) -> Any:
    """The layer's data, which may be lazy: read it off the interface thread."""
    return layer.data[0] if layer.multiscale else layer.data


def layout(image: Image) -> dict[str, Any]:
    """The arguments of `segment` and `learn` that a layer knows."""
    if image.ndim > 3:
        raise ValueError(
            f"{image.name} has {image.ndim} axes, and the limit is 3; "
            "right-click the layer and choose Split Stack"
        )
    return {"channel_axis": -1 if image.rgb else None, "spacing": np.abs(image.scale).tolist()}


class ResultLayers:
    """One image's result, and the layers that show and correct it. A deleted one is made anew."""

    def __init__(self, viewer: Viewer, image: Image, on_stroke: Callable[[], None]) -> None:
        self._viewer, self.image, self._on_stroke = viewer, image, on_stroke
        self.cutter: Cutter
        self._boundaries: Image | None = None
        self._labels: Labels | None = None
        self.strokes: Labels | None = None

    def show_result(self, result: tc.Segmentation) -> None:
        self.cutter = Cutter(result)
        if self.strokes is not None and self.strokes.data.shape != result.labels.shape:
            self.strokes = None
        if self._boundaries is not None:
            self._boundaries.data = result.boundaries
            return
        self._boundaries = self._add(
            Image,
            result.boundaries,
            "boundaries",
            rgb=False,
            contrast_limits=(0, 1),
            blending="additive",
        )

    def show_labels(self, labels: np.ndarray) -> None:
        if self._labels is not None:
            if self._labels.data.shape == labels.shape:
                # New data would have napari lay out every layer again, which takes twice as long.
                self._labels.data[...] = labels
                self._labels.refresh(extent=False)
            else:
                self._labels.data = labels
            return
        self._labels = self._add(Labels, labels, "labels", opacity=0.45)
        self._labels.events.paint.connect(self._hand_over)
        self._raise_strokes()

    def start_stroke(self) -> None:
        """Hand the user a brush with a number that no stroke has."""
        if self.strokes is None:
            shape = self.cutter.shape
            self.strokes = self._add(Labels, np.zeros(shape, np.int32), "strokes", opacity=1)
            self.strokes.colormap = CyclicLabelColormap(colors=[(0, 0, 0, 0), *_INKS])
            self.strokes.brush_size = max(1, round(max(shape) / 80))
            # Undo and redo announce themselves only by redrawing.
            for event in (self.strokes.events.paint, self.strokes.events.set_data):
                event.connect(self._stroked)
        self._raise_strokes()
        self.strokes.selected_label = int(self.strokes.data.max()) + 1
        self.strokes.visible = True
        self.strokes.mode = "paint"

    def forget(self, layer: Layer) -> None:
        if layer is self._boundaries:
            self._boundaries = None
        elif layer is self._labels:
            self._labels = None
        elif layer is self.strokes:
            self.strokes = None
            self._on_stroke()

    def _stroked(self) -> None:
        self._on_stroke()

    def _hand_over(self, event: Any) -> None:
        """Labels that the user has painted on are theirs, and must not be overwritten."""
        if self._labels is not None and event.source is self._labels:
            self._labels.name = f"{self.image.name} edited"
            self._labels = None

    def _raise_strokes(self) -> None:
        layers = self._viewer.layers
        if self.strokes is not None:
            layers.move(layers.index(self.strokes), len(layers))
            layers.selection.active = self.strokes

    def _add(self, kind: type[Layer], data: np.ndarray, role: str, **options: Any) -> Layer:
        placement = {name: getattr(self.image, name) for name in _PLACEMENT}
        name = f"{self.image.name} {role}"
        layer = kind(data, name=name, metadata={MADE_HERE: role}, **placement, **options)
        self._viewer.add_layer(layer)  # A plugin's viewer returns a proxy, which `is` would miss.
        return layer
