"""Teaching by painting: a layer of example strokes on each image, and a model from them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import CyclicLabelColormap

import typicalcut as tc
from typicalcut.io.images import as_image
from typicalcut.napari.jobs import Report
from typicalcut.napari.layers import add_on, full_size, layout

BACKGROUND, OBJECT = 1, 2
QUICK_STEPS = 200


class Examples:
    def __init__(self, viewer: Viewer, on_paint: Callable[[Image], None]) -> None:
        self._viewer, self._on_paint = viewer, on_paint
        self._layers: dict[Image, Labels] = {}

    def brush(self, image: Image, label: int) -> None:
        """Hand the user a brush for `image`."""
        if image not in self._layers:
            shape = full_size(image).shape[: image.ndim]
            layer = add_on(
                self._viewer, image, Labels, np.zeros(shape, np.uint8), "examples", opacity=1
            )
            layer.colormap = CyclicLabelColormap(colors=[(0, 0, 0, 0), "dodgerblue", "yellow"])
            layer.brush_size = 5
            layer.events.paint.connect(lambda _: self._on_paint(image))
            self._layers[image] = layer
        layer, layers = self._layers[image], self._viewer.layers
        layers.move(layers.index(layer), len(layers))
        layers.selection.active = layer
        layer.selected_label, layer.visible, layer.mode = label, True, "paint"

    def forget(self, gone: Layer) -> None:
        self._layers = {x: y for x, y in self._layers.items() if x is not gone and y is not gone}

    def learner(self) -> Callable[[Report], tc.Model | None]:
        """A job for another thread. It gives None while no object is marked."""
        given: list[tuple[Any, dict[str, Any], Any]] = [
            (full_size(image), layout(image, self._viewer), layer.data)
            for image, layer in self._layers.items()
        ]

        def learn(report: Report) -> tc.Model | None:
            painted = [(x, how, np.array(strokes)) for x, how, strokes in given if strokes.any()]
            if not any((strokes >= OBJECT).any() for *_, strokes in painted):
                return None
            return tc.learn(
                [
                    as_image(np.asarray(x), how["axes"], "auto", how["spacing"])
                    for x, how, _ in painted
                ],
                [strokes for *_, strokes in painted],
                labelled="strokes",
                background=BACKGROUND,
                steps=QUICK_STEPS,
                progress=lambda line: report(f"Learning: {line}"),
            )

        return learn
