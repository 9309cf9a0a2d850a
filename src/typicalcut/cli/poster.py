"""The demo's picture: an image and three views of its segmentation."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from typicalcut.core import drawing
from typicalcut.core.display import to_rgb

_MARGIN, _CAPTION_HEIGHT, _FONT_SIZE = 12, 32, 19


def draw_poster(
    image: np.ndarray, labels: np.ndarray, boundaries: np.ndarray, title: str
) -> np.ndarray:
    """Return four captioned panels as one RGB picture."""
    panels = {
        title: to_rgb(image, labels),
        "Probability of a boundary": (255.5 - boundaries * 255).astype(np.uint8),
        f"{labels.max():,} segments": drawing.overlay(image, labels),
        "Their mean colours": drawing.mean_colors(image, labels),
    }
    cell_height, cell_width = labels.shape[0] + _CAPTION_HEIGHT, labels.shape[1] + _MARGIN
    poster = Image.new("RGB", (2 * cell_width + _MARGIN, 2 * cell_height + _MARGIN), "#1c1c1e")
    pen, font = ImageDraw.Draw(poster), ImageFont.load_default(_FONT_SIZE)
    for index, (caption, panel) in enumerate(panels.items()):
        left, top = _MARGIN + index % 2 * cell_width, index // 2 * cell_height
        pen.text((left, top + _CAPTION_HEIGHT // 2), caption, "white", font, anchor="lm")
        poster.paste(Image.fromarray(panel), (left, top + _CAPTION_HEIGHT))
    return np.asarray(poster)
