"""The dock widget: segment an image, correct the result, and learn from labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Image, Labels
from napari.utils.notifications import show_error
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

import typicalcut as tc
from typicalcut.core.wording import counted
from typicalcut.napari.jobs import Jobs, Report
from typicalcut.napari.layers import MADE_HERE, ResultLayers, full_size, layout
from typicalcut.napari.painting import BACKGROUND, OBJECT, Examples

_PAINTED = "painted"
_MODEL_FILES = "Models (*.json)"
_ZERO_MEANS: dict[str, dict[str, Any]] = {
    "background": {"background": 0},
    "not labelled": {"ignore": 0},
    "objects that are not outlined": {"labelled": "some"},
    "a segment": {"background": None},
}


class Panel(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._models: dict[str, tc.Model | str | None] = {
            "automatic": None,
            "objects": "objects",
            "photo": "photo",
            "paper": "paper",
        }
        self._results: dict[Image, ResultLayers] = {}
        self._painted = Examples(napari_viewer, self._learn_from_paint)
        self._tasks, self._cuts = Jobs(), Jobs()  # The slider stays live while a model learns.
        self._build()
        for jobs in (self._tasks, self._cuts):
            jobs.failed.connect(self._complain)
        self._tasks.reported.connect(self._say)
        self._tasks.idle.connect(self._update_controls)
        for control in (self.image, self.level, self.share_out):
            control.changed.connect(self._cut_chosen)
        for control in (self.image, self.model, self.examples, self.share_out):
            control.changed.connect(self._update_controls)
        napari_viewer.layers.events.removed.connect(self._forget)
        self.native_parent_changed.connect(self._let_go_if_closed)
        self._update_controls()

    @property
    def busy(self) -> bool:
        return self._tasks.busy or self._cuts.busy

    def reset_choices(self, *_: Any) -> None:
        """napari calls this when its layers change. A list that empties sends no signal."""
        super().reset_choices()
        self._update_controls()

    def _build(self) -> None:
        self.image = widgets.ComboBox(label="Image", choices=self._image_layers)
        self.model = widgets.ComboBox(label="Model", choices=lambda _: list(self._models))
        self.open_button = self._button("Open model…", self._open)
        self.save_button = self._button("Save model…", self._save)
        self.segment_button = self._button("Segment", self._segment)
        self.level = widgets.FloatSlider(label="Level", value=0.5, min=0, max=1, step=0.01)
        self.level.tooltip = "Keep the boundaries whose probability is above this"
        self.stroke_button = self._button("New stroke", self._start_stroke)
        self.share_out = widgets.CheckBox(text="Every pixel goes to a stroke")
        self.count = _text("")
        self.examples = widgets.ComboBox(label="Labels", choices=self._label_layers)
        self.zero = widgets.ComboBox(label="Label 0 is", choices=list(_ZERO_MEANS))
        self.learn_button = self._button("Learn", self._learn)
        self.object_button = self._button("Paint objects", partial(self._paint, OBJECT))
        self.background_button = self._button("Paint background", partial(self._paint, BACKGROUND))
        self.progress = widgets.ProgressBar(min=0, max=0)
        self.stop_button = self._button("Stop", self._stop)
        self.status = _text("Open an image, and press Segment.")
        self._working = _row(self.progress, self.stop_button)
        self.labels = False
        self.extend(
            [
                _text("<b>Segment</b>"),
                _form(self.image, self.model),
                _row(self.open_button, self.save_button),
                self.segment_button,
                _text("<b>Correct</b>"),
                _form(self.level),
                _text("Paint one number across segments to merge them, or two in one to split it."),
                self.stroke_button,
                self.share_out,
                self.count,
                _text("<b>Learn</b>"),
                _text("Dab on some objects and on the background, in any of your images."),
                _row(self.object_button, self.background_button),
                _text("Or learn from a layer of labels:"),
                _form(self.examples, self.zero),
                self.learn_button,
                self._working,
                self.status,
            ]
        )
        self.status.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.layout().addStretch()

    def _button(self, text: str, action: Callable[[], None]) -> widgets.PushButton:
        def press() -> None:
            try:
                action()
            except (OSError, ValueError) as error:
                self._complain(error)
            self._update_controls()

        button = widgets.PushButton(text=text)
        button.clicked.connect(press)
        return button

    def _image_layers(self, _: object) -> list[tuple[str, Image]]:
        images = (layer for layer in self._viewer.layers if isinstance(layer, Image))
        return [(layer.name, layer) for layer in images if MADE_HERE not in layer.metadata]

    def _label_layers(self, _: object) -> list[tuple[str, Labels]]:
        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, Labels)]

    def _update_controls(self) -> None:
        working, image = self._tasks.busy, self.image.value
        self._working.visible = working
        self.segment_button.enabled = not working and image is not None
        self.learn_button.enabled = self.segment_button.enabled and self.examples.value is not None
        self.object_button.enabled = self.background_button.enabled = image is not None
        self.save_button.enabled = isinstance(self._models[self.model.value], tc.Model)
        self.stroke_button.enabled = self.share_out.enabled = image in self._results
        self.level.enabled = image in self._results and not self.share_out.value
        if image not in self._results:
            self.count.value = ""

    def _say(self, line: str) -> None:
        self.status.value = line

    def _complain(self, error: Exception) -> None:
        message = str(error) or type(error).__name__
        self._say(f"Error: {message}")
        show_error(message)

    def _stop(self) -> None:
        self._tasks.stop()
        self._say("Stopping…")

    def _let_go_if_closed(self) -> None:
        if self.native.parent() is None:
            self._results.clear()
            self._tasks.stop()

    def _forget(self, event: Any) -> None:
        self._results.pop(event.value, None)
        self._painted.forget(event.value)
        for shown in self._results.values():
            shown.forget(event.value)

    def _segment(self) -> None:
        image, name = self.image.value, self.model.value
        data, options, model = full_size(image), layout(image, self._viewer), self._models[name]

        def work(report: Report) -> tc.Segmentation:
            report(f"Segmenting {image.name}… The first run also compiles, for up to a minute.")
            return _segmented(data, model, options)

        self._tasks.submit(
            work, lambda result: self._show(image, result, name if model else result.model)
        )

    def _show(self, image: Image, result: tc.Segmentation, model_name: str) -> None:
        self._say(f"Segmented {image.name} with the {model_name} model.")
        if image in self._viewer.layers:
            if image not in self._results:
                on_stroke = partial(self._cut, image)
                self._results[image] = ResultLayers(self._viewer, image, on_stroke)
            self._results[image].show_result(result)
            self._cut(image)

    def _paint(self, label: int) -> None:
        self._painted.brush(self.image.value, label)

    def _learn_from_paint(self, image: Image) -> None:
        learn, data, options = (
            self._painted.learner(),
            full_size(image),
            layout(image, self._viewer),
        )

        def work(report: Report) -> tuple[tc.Model, tc.Segmentation] | None:
            model = learn(report)
            return None if model is None else (model, _segmented(data, model, options))

        def finish(found: tuple[tc.Model, tc.Segmentation] | None) -> None:
            if found is None:
                self._say("Now paint on some objects.")
                return
            self._models.pop(_PAINTED, None)
            self._choose(found[0], _PAINTED)
            self._show(image, found[1], _PAINTED)

        self._tasks.submit(work, finish)
        self._update_controls()

    def _start_stroke(self) -> None:
        if self._viewer.dims.ndisplay == 3:
            raise ValueError("strokes are painted on slices; switch to the 2D view")
        self._results[self.image.value].start_stroke()

    def _cut_chosen(self) -> None:
        self._cut(self.image.value)

    def _cut(self, image: Image) -> None:
        if (shown := self._results.get(image)) is None:
            return
        level, share_out = self.level.value, self.share_out.value
        strokes = None if shown.strokes is None else shown.strokes.data

        def finish(cut: tc.Segmentation) -> None:
            if self._results.get(image) is shown:
                shown.show_labels(cut.labels)
            if image == self.image.value:
                self.count.value = counted(cut.n_segments, "segment")

        self._cuts.submit(lambda _: shown.cutter(strokes, level, share_out), finish)

    def _learn(self) -> None:
        image, examples, zero = self.image.value, self.examples.value, _ZERO_MEANS[self.zero.value]
        data, drawn, options = full_size(image), full_size(examples), layout(image, self._viewer)

        def work(report: Report) -> tc.Model:
            report(f"Learning from {examples.name}…")
            labels = np.array(drawn)
            meaning: dict[str, Any] = {} if labels.all() else zero
            return tc.learn(
                np.asarray(data),
                labels,
                progress=lambda line: report(f"Learning: {line}"),
                **options | meaning,
            )

        def finish(model: tc.Model) -> None:
            self._choose(model, "learned")
            scores = model.held_out.items()
            notes = "".join(f" Held-out {name}: {score:.2f}." for name, score in scores)
            notes = notes.replace("_f1", " F1")
            self._say(f"Learned a model.{notes} Press Segment to try it, or save it.")

        self._tasks.submit(work, finish)

    def _choose(self, model: tc.Model, stem: str) -> None:
        name, copies = stem, 1
        while name in self._models:
            copies += 1
            name = f"{stem} {copies}"
        self._models[name] = model
        self.model.reset_choices()
        self.model.value = name

    def _open(self) -> None:
        if path := QFileDialog.getOpenFileName(self.native, "Open model", "", _MODEL_FILES)[0]:
            self._choose(tc.load_model(Path(path)), Path(path).stem)
            self._say(f"Opened {Path(path).name}. Press Segment to use it.")

    def _save(self) -> None:
        model, name = self._models[self.model.value], f"{self.model.value}.json"
        assert isinstance(model, tc.Model)
        if path := QFileDialog.getSaveFileName(self.native, "Save model", name, _MODEL_FILES)[0]:
            model.save(path)
            self._say(f"Saved {Path(path).name}, for typicalcut segment --model.")


def _segmented(data: Any, model: tc.Model | str | None, options: dict[str, Any]) -> tc.Segmentation:
    # This cut builds the hierarchy, so that the slider does not wait for it.
    result = tc.segment(np.asarray(data), model=model, **options).cut(level=0.5)
    _ = result.boundaries
    return result


def _text(text: str) -> widgets.Label:
    label = widgets.Label(value=text)
    label.native.setWordWrap(True)
    return label


def _form(*controls: widgets.Widget, **options: Any) -> widgets.Container:
    form = widgets.Container(widgets=controls, **options)
    form.margins = (0, 0, 0, 0)
    return form


def _row(*controls: widgets.Widget) -> widgets.Container:
    return _form(*controls, layout="horizontal", labels=False)
