"""ImageJ's regions of interest: .roi files, and the zips of its ROI Manager."""

import io
import math
import re
import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from typicalcut.io.outlines.filling import Part, Shape, as_ring, boxes
from typicalcut.io.outlines.tracing import planes, trace

_MAX_SHORT = 2**15 - 1
_FLATNESS, _MAX_HALVINGS = 0.01, 10  # of curves, as in ImageJ
_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)  # the steps of a composite's path


def encode_rois(labels: np.ndarray, axes: str) -> bytes:
    """A zip with a ROI for each label in each plane, named like "12" or "12 z3"."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for place, plane in planes(labels, axes):
            numbers = {axis.lower(): at + 1 for axis, at in place.items()}
            ending = "".join(f" {axis}{number}" for axis, number in numbers.items())
            outlines = trace(plane)
            for label, parts in outlines.objects():
                roi = _roi([outlines.points[ring][:-1] for part in parts for ring in part])
                roi.name = f"{label}{ending}"
                if len(numbers) == 2:
                    roi.t_position, roi.z_position = numbers.values()
                elif numbers:
                    (roi.position,) = numbers.values()
                # An entry of our own has no date, so that equal labels give equal files.
                archive.writestr(zipfile.ZipInfo(f"{roi.name}.roi"), roi.tobytes())
    return buffer.getvalue()


def _roi(rings: list[np.ndarray]) -> ImagejRoi:
    """A traced outline where that can hold the object, or else a composite."""
    roi, points = ImagejRoi(), np.concatenate(rings)
    low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    roi.left, roi.top, roi.right, roi.bottom = (min(side, _MAX_SHORT) for side in low + high)
    if len(rings) == 1 and max(*high, len(points)) <= _MAX_SHORT:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(points)
        roi.integer_coordinates = points - low
        return roi
    path = np.full((len(points), 3), _LINE, np.float32)
    stops = np.cumsum([len(ring) for ring in rings])
    path[:, 1:], path[0, 0], path[stops[:-1], 0] = points, _MOVE, _MOVE
    roi.multi_coordinates = np.insert(path.ravel(), 3 * stops, _CLOSE)
    roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi


def roi_shapes(path: Path, channels: int, max_bytes: int) -> list[Shape]:
    """`channels` are those of a picture, whose ROIs have a position though it has no slices."""
    if path.suffix.lower() == ".roi":
        return [_shape(path.read_bytes(), "", channels)]
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden file for each one that it zips.
        files = [file for file in archive.infolist() if Path(file.filename).name[:1] != "."]
        rois = [file for file in files if file.filename.lower().endswith(".roi")]
        if files and not rois:
            raise ValueError("it is a zip without ImageJ's .roi files; unpack it")
        if sum(file.file_size for file in rois) > max_bytes:
            raise ValueError(f"it unpacks to more than the limit of {max_bytes >> 20} MiB")
        return [_shape(archive.read(file), Path(file.filename).stem, channels) for file in rois]


def _shape(data: bytes, name: str, channels: int) -> Shape:
    roi = ImagejRoi.frombytes(data)
    name = name or roi.name
    number = re.fullmatch(r"(-?\d{1,18})( t\d+)?( z\d+)?", name)
    # The ROI Manager's own names are slice-y-x, and in older files that is the only record.
    named = re.fullmatch(r"(\d{4,5})-\d{4,}-\d{4,}(-\d+)?", name)
    position = roi.position or (int(named[1]) if named else 0)
    place = None
    if roi.c_position or roi.z_position or roi.t_position:
        if roi.z_position or roi.t_position:
            place = max(roi.t_position - 1, 0), max(roi.z_position - 1, 0)
    elif position > channels:
        place = 0, position - 1
    rings = _rings(roi)
    return Shape([rings] if rings else [], int(number[1]) if number else None, place)


def _rings(roi: ImagejRoi) -> Part:
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    if roi.multi_coordinates is not None:
        return _composite(roi.multi_coordinates)
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        ring = as_ring(roi.coordinates())
        return [_spline(ring) if roi.options & ROI_OPTIONS.SPLINE_FIT else ring]
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return []
    # ImageJ fills these two within their bounds in whole pixels, even if they have finer ones.
    left, top, width, height = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    if roi.subpixelrect:
        left, top = int(roi.xd), int(roi.yd)
        width, height = (min(math.ceil(side), 2**16) for side in (roi.widthd, roi.heightd))
    arc = max(width, height) if roi.roitype == ROI_TYPE.OVAL else roi.rounded_rect_arc_size
    if min(arc, width, height) <= 0:
        return [boxes(*np.array([left, top, left + width, top + height]))]
    across, down, rows = min(arc, width) / 2, min(arc, height) / 2, np.arange(height)
    rise = np.maximum(np.abs(rows + 0.5 - height / 2) - (height / 2 - down), 0) / down
    inset = across * (1 - np.sqrt(1 - rise**2))
    return [boxes(left + inset, top + rows, left + width - inset, top + rows + 1)]


def _composite(path: np.ndarray) -> Part:
    """The rings of a path. roifile's own reading stops at curves, which ovals leave in it."""
    rings: list[list[complex]] = []
    numbers, at = path.tolist(), 0
    while at < len(numbers):
        step = int(numbers[at])
        if not _MOVE <= step <= _CLOSE:
            raise ValueError("the path of a composite ROI is damaged")
        stop = at + 1 + 2 * (1, 1, 2, 3, 0)[step]
        points = [complex(numbers[x], numbers[x + 1]) for x in range(at + 1, stop, 2)]
        if step == _MOVE:
            rings.append([])
        is_curve = step in (_QUADRATIC, _CUBIC)
        rings[-1] += _flattened([rings[-1][-1], *points], _MAX_HALVINGS) if is_curve else points
        at = stop
    return [np.array(ring).view(np.float64).reshape(-1, 2) for ring in rings]


def _flattened(controls: list[complex], halvings: int) -> list[complex]:
    """Halve a Bézier curve until its pieces are straight, and give the end of each."""
    start, chord = controls[0], controls[-1] - controls[0]
    bulges = (abs(((point - start) / chord).imag * chord) for point in controls[1:-1])
    if not halvings or (chord and max(bulges) < _FLATNESS):
        return controls[-1:]
    rows = [controls]
    while len(rows[-1]) > 1:
        rows.append([(a + b) / 2 for a, b in pairwise(rows[-1])])
    halves = [row[0] for row in rows], [row[-1] for row in reversed(rows)]
    return [end for half in halves for end in _flattened(half, halvings - 1)]


def _spline(nodes: np.ndarray) -> np.ndarray:
    """The curve of Fit Spline, of which a file keeps only the nodes."""
    from scipy.interpolate import CubicSpline  # slow to import

    closed = np.concatenate([nodes, nodes[:1]])
    steps = np.sqrt(np.hypot(*np.diff(closed, axis=0).T))
    knots = np.append(0, np.cumsum(np.maximum(steps, 1e-3)))
    count = int(np.clip((steps**2).sum() / 2, 100, _MAX_SHORT))
    return CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], count))
