"""The built-in model for cells, grains and particles, and choosing it by default."""

import io
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont
from scenes import field
from scipy import ndimage

import typicalcut as tc
from typicalcut.preprocessing.exposure import compressed
from typicalcut.preprocessing.multiscale import zoomed

DATA = Path(tc.__file__).parent / "data"
NUCLEI = tc.read_image(DATA / "nuclei.png")


def f1(labels, truth):
    return tc.metrics.compare(labels, truth, background=0).instance_f1


def balls(shape, radii, spacing=None):
    """Labels of balls that do not touch."""
    rng, steps = np.random.default_rng(0), np.array(spacing or [1] * len(shape))
    labels, placed, grid = np.zeros(shape, np.int32), [], np.indices(shape, sparse=True)
    for label, radius in enumerate(radii, 1):
        while True:
            centre = rng.uniform(radius + 2, shape * steps - radius - 2)
            if all(np.linalg.norm(centre - at) > radius + other + 4 for at, other in placed):
                break
        placed.append((centre, radius))
        starts = ((centre - radius) // steps).astype(int)
        box = tuple(map(slice, starts, starts + (2 * radius // steps + 2).astype(int)))
        lines = [
            x.ravel()[part] * by - at
            for x, part, by, at in zip(grid, box, steps, centre, strict=True)
        ]
        labels[box][sum(x**2 for x in np.ix_(*lines)) < radius**2] = label
    return labels


def noisy(truth, noise=15):
    return (np.random.default_rng(0).normal(60, noise, truth.shape) + 100 * (truth > 0)).clip(
        0, 255
    ).astype(np.uint8), truth


def mask_as_jpeg():
    truth, file = balls((400, 500), [5] * 60), io.BytesIO()
    Image.fromarray(np.uint8(255) * (truth > 0)).save(file, "JPEG")
    return np.array(Image.open(file)), truth


def page_of_text():
    page = Image.new("L", (620, 400), 255)
    for row in range(11):
        line = " ".join("Seven brown foxes march over a lazy hound 2468"[row:][:26])
        ImageDraw.Draw(page).text((12, 10 + 35 * row), line, 0, ImageFont.load_default(26))
    return np.array(page), ndimage.label(np.array(page) < 150, np.ones((3, 3)))[0]


def enlarged_nuclei():
    image, truth = field(1, shape=(128, 128), count=18)
    larger = Image.fromarray(image).resize((640, 640), Image.Resampling.BICUBIC)
    return np.array(larger), truth.repeat(5, 0).repeat(5, 1)


SCENES = {
    "sparse discs": lambda: noisy(balls((2048, 2048), [20] * 50)),
    "small spheres": lambda: noisy(balls((64, 128, 128), [4] * 20)),
    "a mask as JPEG": mask_as_jpeg,
    "text": page_of_text,
    "enlarged nuclei": enlarged_nuclei,
    "from 6 to 400 across": lambda: noisy(
        balls((900, 900), [200, 90, 40, 40, *[12] * 6, *[3] * 6]), 6
    ),
}


@pytest.mark.parametrize("in_tiles", [False, True], ids=["in memory", "in tiles"])
@pytest.mark.parametrize("name", SCENES)
def test_the_default_finds_the_objects(monkeypatch, name, in_tiles):
    image, truth = SCENES[name]()
    if in_tiles:
        image = pytest.importorskip("dask.array", reason="needs the large extra").from_array(image)
        from typicalcut.tiling.tiles import SIDES

        monkeypatch.setitem(SIDES, 2, 384 if len(image) < 2000 else 1024)
        monkeypatch.setitem(SIDES, 3, 96)
    result = tc.segment(image)
    least = 0.6 if name == "text" else 0.95  # Thin diagonal strokes break; see docs/limits.md.
    assert result.model == "objects" and f1(np.asarray(result.labels), truth) >= least


def test_the_paper_model_keeps_small_objects_in_a_large_frame():
    image, truth = noisy(balls((2048, 2048), [20] * 50), 5)
    assert tc.segment(image, model="paper").n_segments == truth.max() + 1


@pytest.mark.parametrize("blur", [0, 1, 3, 8])
@pytest.mark.parametrize("shape", [(300, 400), (24, 60, 60)])
def test_an_empty_field_has_no_objects(shape, blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(blur).normal(500, 30, shape), blur)
    result = tc.segment(noise)
    assert (result.model, result.n_segments, len(result.confidence)) == ("objects", 0, 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, _: 255 - x,
        lambda x, _: x * 13.0 + 900,
        lambda x, rng: np.dstack([rng.normal(9, 3, x.shape), x]),
        lambda x, rng: np.dstack([0 * x, x // 4, x]),
        lambda x, rng: np.dstack([x, *rng.normal(9, 3, (4, *x.shape))]),
        lambda x, _: x + np.linspace(0, 150, len(x)),
    ],
    ids=["dark", "deep", "two channels", "colour", "five channels", "glow"],
)
def test_polarity_depth_channels_and_glow_do_not_matter(change):
    image, truth = field(2, shape=(160, 160), count=25)
    assert f1(tc.segment(change(image, np.random.default_rng(0))), truth) >= 0.9


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 1, 1), (8, 1, 1), (2, 1)])
def test_any_spacing(spacing):
    shape = tuple(int(112 / step) for step in spacing)
    image, truth = noisy(balls(shape, [13] * 5, spacing), 8)
    assert f1(tc.segment(image, spacing=spacing), truth) == 1


def test_cells_that_fill_the_picture_leave_no_background():
    centres = np.random.default_rng(0).uniform(0, 200, (40, 2, 1, 1))
    truth = np.hypot(*(np.indices((200, 200)) - centres).swapaxes(0, 1)).argmin(axis=0) + 1
    walls = ndimage.gaussian_filter(1.0 * (ndimage.morphological_gradient(truth, 3) > 0), 1)
    labels = tc.segment(np.random.default_rng(0).normal(walls, 0.05)).labels
    assert (labels > 0).mean() > 0.99 and f1(labels, truth) > 0.9


def test_a_diameter_sets_the_scale():
    image, truth = enlarged_nuclei()
    assert f1(tc.segment(image, diameter=90), truth) >= 0.95
    assert f1(tc.segment(image, diameter=900), truth) < 0.5
    for options in ({"model": "photo", "diameter": 9}, {"diameter": 0.1}, {"diameter": np.nan}):
        with pytest.raises(ValueError, match="diameter"):
            tc.segment(image, **options)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (37, 1), (2, 30, 30), (30, 5, 3), (5, 6, 7)])
def test_any_shape_will_do(shape):
    image = np.random.default_rng(0).random(shape)
    result = tc.segment(image, model="objects", axes="ZYX"[-len(shape) :])
    assert result.labels.shape == shape and np.isfinite(result.boundaries).all()


def test_threads_do_not_change_the_result():
    for image in (NUCLEI, noisy(balls((40, 120, 120), [7] * 12))[0]):
        one, three = (tc.segment(image, workers=count) for count in (1, 3))
        assert_array_equal(one.boundaries, three.boundaries)
        assert_array_equal(one.confidence, three.confidence)


def test_confidence_falls_for_wrong_merges_and_out_of_focus():
    result = tc.segment(NUCLEI)
    merged = result.cut(level=1)
    parts = np.bincount(np.unique([merged.labels.ravel(), result.labels.ravel()], axis=1)[0])[1:]
    assert merged.confidence[parts > 2].mean() < 0.6 < 0.8 < result.confidence.mean()
    assert (
        tc.segment(ndimage.gaussian_filter(NUCLEI, 4)).confidence.mean() < result.confidence.mean()
    )


def test_the_default_follows_the_image():
    photo = tc.read_image(DATA / "coffee.jpg")
    images = {"objects": NUCLEI, "photo": photo, "graphic": np.eye(4).repeat(9, 0).repeat(9, 1)}
    assert {tc.segment(image).model: 0 for image in images.values()}.keys() == images.keys()
    assert tc.segment(balls((30, 40, 40), [6, 8])).model == "graphic"
    assert tc.segment(NUCLEI, n_segments=3).n_segments == 3


def test_most_photos_go_to_the_photo_model_in_colour_and_in_grey(shared_data):
    photos = [tc.read_image(x) for x in sorted(shared_data.glob("bsds500/images/val/*.jpg"))[:30]]
    for images in (photos, [photo[..., 1] for photo in photos]):
        assert np.mean([tc.segment(image).model == "photo" for image in images]) >= 0.85


def test_a_mask_does_not_make_a_photo_look_like_a_micrograph():
    photo = tc.read_image(DATA / "coffee.jpg")
    y, x = np.indices(photo.shape[:2]) // 40
    assert tc.segment(photo, mask=(y + x) % 3 > 0).model == "photo"


@pytest.mark.parametrize("depth", [23, 24])
def test_sections_in_pairs_find_the_same_balls(depth):
    truth = balls((depth, 47, 48), [5, 6, 7])
    noise = np.random.default_rng(0).normal(0, 0.1, truth.shape)
    image, model = ndimage.gaussian_filter(1.0 * (truth > 0), 1) + noise, tc.load_model("objects")
    singly = replace(model, predictor=replace(model.predictor, slab=1))
    paired, single = (tc.segment(image, model=way).labels for way in (model, singly))
    assert f1(paired, truth) == f1(paired, single) == 1


def test_boundaries_above_one_half_are_the_outlines_against_the_background_too():
    result = tc.segment(NUCLEI[:200, :200])
    labels, outlines = result.labels, np.zeros((200, 200), bool)
    outlines[:-1] = labels[:-1] != labels[1:]
    outlines[:, :-1] |= labels[:, :-1] != labels[:, 1:]
    assert_array_equal(result.boundaries > 0.5, outlines)


def test_compression_is_arcsinh():
    scores = np.float32([-1e15, -300, -1, -1e-3, 0, 1e-3, 0.5, 40, 1e15])
    assert_allclose(compressed(scores), 1.5 * np.arcsinh(scores / 1.5), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("zoom", [(2, 2), (1.3, 0.7), (1, 1)])
def test_zooming_is_scipys(zoom):
    planes = np.random.default_rng(0).random((2, 10, 20), np.float32)
    expected = ndimage.zoom(planes, (1, *zoom), order=1, grid_mode=True, mode="nearest")
    assert_allclose(zoomed(planes, expected.shape[1:], zoom), expected, atol=1e-6)


@pytest.mark.parametrize(("name", "least"), [("dsb_mixed", 0.8), ("vnc_em", 0.7), ("monuseg", 0.6)])
def test_scores_on_public_sets(shared_data, name, least):
    suite, folder = runpy.run_path(shared_data / "objects/suite.py"), shared_data / "objects" / name
    zero, pairs = suite["about"](folder)["zero"], suite["pairs"](folder / "val")[:6]
    counts = [suite["counts"](tc.segment(image).labels, truth, zero) for image, truth in pairs]
    assert suite["f1"](counts)[0] >= least
