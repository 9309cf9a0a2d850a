"""The photographs that the experiments read, and the figures that they write."""

import io
from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

import typicalcut as tc

HERE = Path(__file__).parent
OUTPUT = HERE.parent / "docs" / "images" / "paper"


def photo(name, size=(360, 240)):
    folder = files("typicalcut") / "data" if name == "coffee" else HERE / "photos"
    image = Image.fromarray(tc.read_image(folder / f"{name}.jpg"))
    return np.array(image.resize(size, Image.Resampling.LANCZOS))


def panels(rows, columns, width=2.6, height=2.6):
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns)


def show(axes, picture, title="", **options):
    axes.imshow(picture, cmap="gray", **options)
    axes.set_title(title, fontsize=10)
    axes.set(xticks=[], yticks=[])


def outline(labels):
    edges = np.zeros(labels.shape, bool)
    edges[:-1] = labels[:-1] != labels[1:]
    edges[:, :-1] |= labels[:, :-1] != labels[:, 1:]
    return edges


def outlined(image, labels):
    return np.where(outline(labels)[..., None], np.uint8([0, 255, 255]), image)


def painted(labels):
    """A colour per segment, and black for label 0."""
    colors = colormaps["tab20"]((2 * labels - 2) % 20 + (labels - 1) // 10 % 2)[..., :3]
    return colors * (labels > 0)[..., None]


def save(figure, name):
    """A .jpg suits photographs, and a .png with a palette suits the rest."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    picture = Image.open(buffer).convert("RGB")
    OUTPUT.mkdir(parents=True, exist_ok=True)
    if name.endswith(".jpg"):
        picture.save(OUTPUT / name, quality=75, subsampling=0, optimize=True)
    else:
        picture.quantize(128, Image.Quantize.FASTOCTREE).save(OUTPUT / name, optimize=True)
    print(f"  wrote {OUTPUT / name}")
