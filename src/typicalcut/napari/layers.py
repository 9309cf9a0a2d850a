"""Between napari's layers and typicalcut's arrays."""

import colorsys
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import CyclicLabelColormap

import typicalcut as tc
from typicalcut.core.axes import UNNAMED, guess_axes, letters_of
from typicalcut.core.units import as_spacing
from typicalcut.napari.colors import Palette
from typicalcut.napari.cutting import Cutter

MADE_HERE = "typicalcut"  # a key in the metadata of the layers that show a result
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
# napari's own first colour is a dark brown, in which a stroke is hard to see.
_INKS = [(*colorsys.hsv_to_rgb((0.16 + 0.382 * k) % 1, 0.8, 1), 1) for k in range(34)]


def _sample(name: str, suffix: str) -> list[tuple[np.ndarray, dict[str, str]]]:
    return [(tc.read_image(str(files("typicalcut") / "data" / (name + suffix))), {"name": name})]


coffee, tissue = partial(_sample, "coffee", ".jpg"), partial(_sample, "tissue", ".jpg")


def full_size(layer: Layer) -> Any:
    """The layer's data, which may be lazy: read it off the interface thread."""
    return layer.data[0] if layer.multiscale else layer.data


def layout(image: Image, viewer: Viewer) -> dict[str, Any]:
    """The `axes` and `spacing` that a layer has now, for `segment` and `learn`."""
    shape = tuple(full_size(image).shape[: image.ndim])
    labels = (image.axis_labels, viewer.dims.axis_labels[-image.ndim :])
    named = [
        own if own != UNNAMED else shared
        for own, shared in zip(*map(letters_of, labels), strict=True)
    ]
    counted = [name for name, length in zip(named, shape, strict=True) if length > 1]
    if "C" in counted or len(counted) - counted.count("T") > 3 or counted.count("T") > 1:
        raise ValueError(
            f"{image.name} has {len(counted)} axes, and they must be of space or time; label the "
            "time axis t, or for channels right-click the layer and choose Split Stack"
        )
    # The axes of space are taken as they are shown, whatever their labels.
    still = tuple(1 if name == "T" else n for name, n in zip(named, shape, strict=True))
    guessed = guess_axes(still, None, None)
    axes = "".join("T" if name == "T" else own for name, own in zip(named, guessed, strict=True))
    steps = [
        (float(size), str(unit))
        for name, size, unit in zip(axes, image.scale, image.units, strict=True)
        if name in "ZYX"
    ]
    spacing, _ = as_spacing(steps)
    if spacing is None:
        units = ", ".join(unit for _, unit in steps)
        raise ValueError(f"the axes of {image.name} have units that do not compare: {units}")
    return {"axes": axes + "C" * image.rgb, "spacing": spacing}


class ResultLayers:
    """One image's result, and the layers that show and correct it. A deleted one is made anew."""

    def __init__(self, viewer: Viewer, image: Image, on_stroke: Callable[[], None]) -> None:
        self._viewer, self.image, self._on_stroke = viewer, image, on_stroke
        self.cutter: Cutter
        self._boundaries: Image | None = None
        self._labels: Labels | None = None
        self.strokes: Labels | None = None
        self._palette = Palette()
        self._edited: list[Labels] = []
        for name in _PLACEMENT:
            getattr(image.events, name).connect(self._follow)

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
        colormap = CyclicLabelColormap(colors=self._palette(labels))
        if self._labels is not None:
            if self._labels.data.shape == labels.shape:
                # New data would have napari lay out every layer again, which takes twice as long.
                self._labels.data[...] = labels
            else:
                self._labels.data = labels
            self._labels.colormap = colormap  # This redraws it.
            return
        self._labels = self._add(Labels, labels, "labels", opacity=0.45, colormap=colormap)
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
        self._edited = [other for other in self._edited if other is not layer]

    def _follow(self, event: Any) -> None:
        """The layers stay on the image when it is scaled or moved."""
        for layer in (self._boundaries, self._labels, self.strokes, *self._edited):
            if layer is not None:
                setattr(layer, event.type, getattr(self.image, event.type))

    def _stroked(self) -> None:
        self._on_stroke()

    def _hand_over(self, event: Any) -> None:
        """Labels that the user has painted on are theirs, and must not be overwritten."""
        if self._labels is not None and event.source is self._labels:
            self._labels.name = f"{self.image.name} edited"
            self._edited.append(self._labels)
            self._labels = None

    def _raise_strokes(self) -> None:
        layers = self._viewer.layers
        if self.strokes is not None:
            layers.move(layers.index(self.strokes), len(layers))
            layers.selection.active = self.strokes

    def _add(self, kind: type[Layer], data: np.ndarray, role: str, **options: Any) -> Layer:
        return add_on(self._viewer, self.image, kind, data, role, **options)


def add_on(
    viewer: Viewer, image: Image, kind: type[Layer], data: np.ndarray, role: str, **options: Any
) -> Layer:
    """A new layer that lies on `image`."""
    painting = viewer.layers.selection.active
    placement = {name: getattr(image, name) for name in _PLACEMENT}
    layer = kind(
        data, name=f"{image.name} {role}", metadata={MADE_HERE: role}, **placement, **options
    )
    viewer.add_layer(layer)  # A plugin's viewer returns a proxy, which `is` would miss.
    if getattr(painting, "mode", None) == "paint":  # A new result must not take the brush away.
        viewer.layers.move(viewer.layers.index(painting), len(viewer.layers))
        viewer.layers.selection.active = painting
    return layer
