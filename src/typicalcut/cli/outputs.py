"""Encoding the files that describe one segmentation."""

import base64
from collections.abc import Callable
from pathlib import Path

import numpy as np
import simplejpeg

import typicalcut
from typicalcut.cli.naming import GEOJSON_ENDING, ROIS_ENDING, TABLE_ENDING
from typicalcut.core import drawing
from typicalcut.core.image import Channels, Image, chosen_pixels, frames_of, per_frame, to_image
from typicalcut.core.saving import held_back
from typicalcut.io.labels import PNG_MAX_LABEL
from typicalcut.io.writing import PNG_MAX_SIDE, encode_png, encode_tiff
from typicalcut.measuring.columns import measure_frames
from typicalcut.measuring.tables import encode_table

_THUMBNAIL_SIDES = 128, 288
_THUMBNAIL_QUALITY = 70


def encode_results(
    image: Image,
    labels: np.ndarray,
    *,
    channels: Channels | None = None,
    boundaries: np.ndarray | None = None,
    mean_colors: bool = False,
    csv: bool = False,
    rois: bool = False,
    geojson: bool = False,
    confidence: np.ndarray | None = None,
    workers: int = 1,
) -> dict[str, bytes]:
    """Return the labels, the overlay and whatever else is asked for, by their endings."""
    fits_png = len(image.shape) == 2 and max(image.shape) <= PNG_MAX_SIDE
    is_placed = bool(image.unit or image._geo_tags)  # which only a TIFF can say
    suffix = ".png" if fits_png and not is_placed and labels.max() <= PNG_MAX_LABEL else ".tif"
    wanted = {f".labels{suffix}": True, ROIS_ENDING: rois, GEOJSON_ENDING: geojson}
    paths = {ending: Path(f"NAME{ending}") for ending in wanted if wanted[ending]}
    with held_back(*paths.values()) as written:
        for path in written:
            typicalcut.write_labels(path, labels, image=image)
    files = {ending: written[path] for ending, path in paths.items()}
    labels = np.ascontiguousarray(to_image(image, "labels", labels))
    frames = list(zip(frames_of(image), per_frame(image, labels), strict=True))

    def add_picture(kind: str, picture: np.ndarray) -> None:
        if fits_png:
            files[f".{kind}.png"] = encode_png(picture, image._orientation)
        else:
            files[f".{kind}.tif"] = encode_tiff(picture, image)

    def drawn(draw: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        pictures = [draw(chosen_pixels(frame, channels), own) for frame, own in frames]
        return np.stack(pictures) if "T" in image.axes else pictures[0]

    add_picture("overlay", drawn(drawing.overlay))
    if boundaries is not None:
        boundaries = to_image(image, "boundaries", boundaries)
        add_picture("boundaries", (boundaries * 255 + 0.5).astype(np.uint8, order="C"))
    if mean_colors:
        add_picture("mean-colors", drawn(drawing.mean_colors))
    if csv:
        table = measure_frames(labels, image, confidence=confidence, workers=workers)
        files[TABLE_ENDING] = encode_table(table)
    return files


def encode_thumbnail(image: Image, labels: np.ndarray, channels: Channels | None = None) -> str:
    """A small overlay as a JPEG in Base64, of the middle frame and slice."""
    frames = frames_of(image)
    middle = len(frames) // 2
    own = per_frame(image, to_image(image, "labels", labels))[middle]
    picture = drawing.preview(own, chosen_pixels(frames[middle], channels), _THUMBNAIL_SIDES)
    jpeg = simplejpeg.encode_jpeg(picture, _THUMBNAIL_QUALITY, colorsubsampling="420")
    return base64.b64encode(jpeg).decode()
