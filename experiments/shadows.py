"""Figures 7 and 8: learning to ignore shadows, or to follow them."""

import numpy as np
from scipy import ndimage

import typicalcut as tc
from experiments.pictures import outline, outlined, painted, panels, photo, save, show
from typicalcut.core.adjacency import connected_pieces

SIDE = 96
NOISE = 8
WAYS = ("ignore shadows", "follow shadows too", "follow shadows only")
TRAINING_SCENES, NEW_SCENES = 10, 10


def band(shape, angle, half_width):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    return np.abs(y * np.cos(angle) + x * np.sin(angle) + 0.04 * np.sin(12 * x)) < half_width


def scene(seed):
    """Cells of random colours under a shadow, and its labels for each of the WAYS."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((SIDE, SIDE)) / SIDE
    cells = np.argmin([np.hypot(y - a, x - b) for a, b in rng.random((6, 2))], axis=0)
    colors = []
    while len(colors) < 6:
        color = rng.uniform(50, 240, 3)
        if all(np.linalg.norm(unit(color) - unit(other)) > 0.2 for other in colors):
            colors.append(color)
    shadow = band(cells.shape, rng.uniform(0, np.pi), 0.16)
    image = np.array(colors)[cells] * np.where(shadow, rng.uniform(0.35, 0.6), 1)[..., None]
    image = (image + rng.normal(0, NOISE, image.shape)).clip(0, 255).round().astype(np.uint8)
    return image, [connected_pieces(labels)[0] for labels in (cells, 2 * cells + shadow, shadow)]


def unit(vector):
    return vector / np.linalg.norm(vector)


def figure7():
    (image, labellings), new = scene(0), scene(1000)[0]
    figure, rows = panels(3, 4, 2.5, 2.5)
    show(rows[0, 0], image, "the training image")
    for panel, way, labels in zip(rows[0, 1:], WAYS, labellings, strict=True):
        show(panel, painted(labels), f"its labels: {way}")
    for axes, basis in zip(rows[1:], ("channels", "color"), strict=True):
        show(axes[0], new, f'a new image, basis="{basis}"')
        for at, way in enumerate(WAYS):
            result = tc.segment(new, model=tc.learn(image, labellings[at], basis=basis))
            show(axes[1 + at], result.boundaries, "1 – p(i, j)", vmin=0, vmax=1)
            scores = coverings(basis, at)
            print(
                f"  {basis}, {way}: mean covering {scores.mean():.3f}; "
                f"{np.count_nonzero(scores >= 0.95)} of {len(scores)} reach 0.95"
            )
    save(figure, "figure7.jpg")


def coverings(basis, way):
    scores = []
    for seed in range(TRAINING_SCENES):
        image, labellings = scene(seed)
        model = tc.learn(image, labellings[way], basis=basis)
        for number in range(NEW_SCENES):
            image, labellings = scene(1000 + seed * NEW_SCENES + number)
            result = tc.segment(image, model=model)
            scores.append(tc.metrics.compare(result, labellings[way]).covering)
    return np.array(scores)


def shaded(name, angle):
    """A photograph with shading laid over it, its regions of one colour, and the shadow's edge."""
    image = photo(name)
    lifted = image + 10.0  # Black has no colour of its own.
    labels = tc.segment(lifted / lifted.max(axis=-1, keepdims=True), model="paper", min_size=600)
    shadow = band(image.shape[:2], angle, 0.14)
    light = ndimage.gaussian_filter(np.where(shadow, 0.45, 1), 0.5)[..., None]
    alone = outline(shadow) & ~ndimage.binary_dilation(outline(labels.labels), iterations=4)
    return (image * light).round().astype(np.uint8), labels.labels, alone


def figure8():
    image, labels, _ = shaded("coffee", 2.2)
    new, truth, shadow_edge = shaded("astronaut", 0.9)
    models = {"not learned": "paper"} | {
        f'basis="{basis}"': tc.learn(image, labels, basis=basis)
        for basis in ("saturated", "color", "chromaticity")
    }
    figure, rows = panels(2, 3, 3.7, 2.75)
    show(rows[0, 0], outlined(image, labels), "training: a shaded photograph and its labels")
    show(rows[0, 1], new, "a new photograph, shaded likewise")
    for panel, (name, model) in zip(rows.flat[2:], models.items(), strict=True):
        result = tc.segment(new, model=model)
        show(panel, outlined(new, result.labels), name)
        followed = ndimage.binary_dilation(outline(result.labels), iterations=2)[shadow_edge].mean()
        covering = tc.metrics.compare(result, truth).covering
        print(f"  {name}: follows {followed:.0%} of the shadow's edge; covering {covering:.3f}")
    save(figure, "figure8.jpg")
