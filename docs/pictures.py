"""Draw the manual's pictures, for `make pictures`. The napari one needs a screen."""

import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy import ndimage, sparse, spatial

import typicalcut as tc
from typicalcut.core.drawing import label_colors, overlay
from typicalcut.models.loading import DATA
from typicalcut.segmenting import prepare

FOLDER = Path(__file__).parent / "images"
NUCLEI, TISSUE, COFFEE = (
    tc.read_image(DATA / n) for n in ("nuclei.png", "tissue.jpg", "coffee.jpg")
)
STROKES = tc.read_labels(DATA / "tissue-strokes.png")


def row(name, panels, height=3.3):
    """A panel is a picture, or a function that draws on its axes."""
    ratios = [1 if callable(x) else x.shape[1] / x.shape[0] for x in panels.values()]
    figure = Figure((height * sum(ratios), height + 0.45), layout="constrained")
    every = figure.subplots(1, len(panels), width_ratios=ratios)
    for axes, (title, panel) in zip(every, panels.items(), strict=True):
        axes.set_title(title, fontsize=13)
        if callable(panel):
            panel(axes)
        else:
            axes.imshow(panel, cmap="gray")
            axes.set_axis_off()
    figure.savefig(FOLDER / f"{name}.jpg", dpi=105, pil_kwargs={"quality": 82})


def outlined(image, box=np.s_[:], **options):
    return overlay(image[box], tc.segment(image, **options).labels[box])


def painted(image, strokes, colors):
    picture = overlay(image, 0 * strokes)
    picture[strokes > 0] = np.array(colors)[strokes[strokes > 0] - 1]
    return picture


def gallery():
    panels = {
        "Nuclei": outlined(NUCLEI, np.s_[100:400, :300]),
        "Cells in tissue": outlined(skimage.data.skin()[250:650, 300:700], np.s_[:260, 100:360]),
        "Grains": outlined(skimage.data.gravel(), np.s_[:230, :230]),
        "Particles": outlined(skimage.data.coins(), np.s_[:, :303]),
        "A photo": outlined(COFFEE, np.s_[:, 100:500]),
    }
    row("gallery", panels, 3)


def objects():
    result = tc.segment(NUCLEI)
    table = tc.measure(result)

    def confidence(axes):
        values = np.append(np.nan, result.confidence)[result.labels]
        shown = axes.imshow(values, colormaps["viridis"].with_extremes(bad="k"), vmin=0.4, vmax=1)
        axes.figure.colorbar(shown, ax=axes, shrink=0.8)
        axes.set_axis_off()

    def areas(axes):
        axes.hist(table["area"][~table["touches_frame"]], 16)
        axes.set(xlabel="Area, in pixels", ylabel="Nuclei")

    title = f"{result.n_segments} nuclei"
    row(
        "objects", {title: overlay(NUCLEI, result.labels), "Confidence": confidence, "Sizes": areas}
    )


def teaching():
    model = tc.learn(TISSUE, STROKES, labelled="strokes", background=1)
    panels = {
        "Untaught": outlined(TISSUE),
        "Dabs on nuclei, strokes on the rest": painted(TISSUE, STROKES, [(0, 160, 0), (255, 0, 0)]),
        "Taught": outlined(TISSUE, model=model),
    }
    row("teaching", panels, 4)


def correcting():
    result, seeds, box = tc.segment(NUCLEI), np.zeros(NUCLEI.shape, int), np.s_[215:305, 195:285]
    seeds[268:273, 228:233], seeds[252:257, 251:256] = 1, 2
    panels = {
        "Two nuclei as one": overlay(NUCLEI[box], result.labels[box]),
        "A dab in each": painted(NUCLEI[box], seeds[box], [(255, 0, 0), (0, 150, 255)]),
        "Corrected": overlay(NUCLEI[box], result.cut(seeds=seeds, level=0.5).labels[box]),
    }
    row("correcting", panels, 2.6)


def slide():
    import dask.array as da

    image = np.pad(NUCLEI, (150, 1386), "symmetric")
    labels, box = tc.segment(da.from_array(image)).labels.compute(), np.s_[1436:1636, 1436:1636]

    def with_seams(picture, at):
        def draw(axes):
            axes.imshow(picture)
            axes.axhline(at, color="w", ls="--")
            axes.axvline(at, color="w", ls="--")
            axes.set_axis_off()

        return draw

    panels = {
        "Four tiles": with_seams(label_colors(labels), 1536),
        "Where they meet": with_seams(label_colors(labels[box]), 100),
    }
    row("slide", panels)


def photos():
    result = tc.segment(COFFEE)
    panels = {"Probability of a boundary": 1 - ndimage.maximum_filter(result.boundaries, 2)}
    for title, cut in {
        "The default level, 0.5": result,
        "Level 0.25": result.cut(level=0.25),
    }.items():
        panels[title] = overlay(COFFEE, cut.labels)
    row("photos", panels, 2.7)


def graphs():
    rng = np.random.default_rng(0)
    angles, radii = rng.uniform(0, 2 * np.pi, 1500), rng.normal([1, 2, 3] * 500, 0.12)
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]
    nearest = spatial.KDTree(points).query(points, 16)[1][:, 1:].ravel()
    matrix = sparse.csr_array((np.ones(len(nearest)), (np.arange(1500).repeat(15), nearest)))
    rings = tc.normalized_cut(tc.Graph.from_sparse(matrix + matrix.T), n_segments=3).labels
    graph = tc.color_affinity(COFFEE)

    def scatter(axes):
        axes.scatter(*points.T, 4, rings, cmap="brg")
        axes.set_axis_off()

    panels = {
        "A graph of points": scatter,
        "A graph of pixels": overlay(COFFEE, tc.normalized_cut(graph, n_segments=15).labels),
    }
    row("graphs", panels)


def stages():
    model, image = tc.load_model("objects"), NUCLEI[390:490, 110:210]
    blocks = prepare(None, None, tc.Image(pixels=image, axes="YX"))
    prediction = model.predictor(
        model.normalizer.measure(blocks.sample())(blocks.middle()), None, 1
    )
    leaves, _ = model.oversegmentation(prediction, None, model.classifier.groups, 1)
    result = tc.segment(image, model=model)
    panels = {
        "1. Normalize": image,
        "→ 2. U-Net": prediction.maps[[0, 0, 3], 0].transpose(1, 2, 0).clip(0, 1) * [1, 1, 0.7],
        "→ 3. Watershed": label_colors(leaves),
        "→ 4. Weigh edges": result.boundaries**0.3,
        "→ 5. Agglomerate": label_colors(result.labels),
    }
    row("stages", panels, 2.4)


def plugin():
    import napari
    from napari.settings import get_settings
    from PIL import Image
    from qtpy.QtWidgets import QApplication

    get_settings(Path(tempfile.mkdtemp(), "settings.yaml"))
    viewer = napari.Viewer()
    viewer.window.resize(1400, 880)
    viewer.open_sample("typicalcut", "tissue")
    _, panel = viewer.window.add_plugin_dock_widget("typicalcut")
    panel.object_button.native.click()
    examples = viewer.layers["tissue examples"]
    examples.data = STROKES.astype(np.uint8)
    examples.paint((252, 298), 2)
    settled = time.monotonic() + 2
    while panel.busy or time.monotonic() < settled:
        QApplication.processEvents()
        time.sleep(0.01)
    viewer.reset_view()
    shot = viewer.screenshot(canvas_only=False, flash=False)
    Image.fromarray(shot[..., :3]).save(FOLDER / "napari.jpg", quality=82)
    viewer.close()


if __name__ == "__main__":
    for draw in (gallery, objects, teaching, correcting, slide, photos, graphs, stages, plugin):
        draw()
