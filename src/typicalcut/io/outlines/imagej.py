"""ImageJ's regions of interest: .roi files, and the zips of its ROI Manager."""

import io
import zipfile

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from typicalcut.io.outlines.tracing import planes, trace

_MAX_SHORT = 2**15 - 1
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
