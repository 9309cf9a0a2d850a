"""Where a TIFF lies on a map, and where it has no data."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPage

from typicalcut.core.units import METRE

# Pixel scale, tie points, transformation, and the three that hold the coordinate system.
_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_PROJECTED, _PIXEL_IS_POINT, _METRES, _USER_DEFINED = 1, 2, 9001, 32767


def map_facts(tiff: TiffFile, page: TiffPage) -> dict[str, Any]:
    """The fields of an `Image` that a GeoTIFF gives, or none for another TIFF."""
    tags = [tag for code in _TAGS if (tag := page.tags.get(code)) is not None]
    if not tags:
        return {}
    keys = page.geotiff_tags or {}
    is_projected = keys.get("GTModelTypeGeoKey") == _PROJECTED or "ProjectedCSTypeGeoKey" in keys
    code = keys.get("ProjectedCSTypeGeoKey" if is_projected else "GeographicTypeGeoKey")
    transform = _transform(page, keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT)
    facts: dict[str, Any] = {
        "transform": transform,
        "crs": f"EPSG:{int(code)}" if isinstance(code, int) and 0 < code < _USER_DEFINED else None,
        "_geo_tags": tuple(_as_extra_tag(tag.code, tag.dtype, tag.value) for tag in tags),
    }
    # Degrees of latitude and longitude are not lengths, so they give no spacing.
    if transform and is_projected and page.imagedepth == 1 and len(tiff.series[0]) == 1:
        a, b, _, d, e, _ = transform
        spacing = math.hypot(b, e), math.hypot(a, d)
        if all(0 < size < math.inf for size in spacing):
            in_metres = keys.get("ProjLinearUnitsGeoKey") == _METRES
            facts |= {"spacing": spacing, "unit": METRE if in_metres else None}
    return facts


def nodata_test(page: TiffPage) -> Callable[[int, np.ndarray], np.ndarray] | None:
    """A function that says which pixels of a window hold data, given how many axes they have."""
    try:
        nodata = float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    except ValueError:
        return None
    return partial(_has_data, nodata)


def _has_data(nodata: float, ndim: int, samples: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        empty = np.isnan(samples) if math.isnan(nodata) else samples == nodata
    bands = tuple(range(ndim, samples.ndim))
    # Pure red has 0 in two bands, and is data. A -9999 or NaN in any band never is.
    is_ordinary = nodata == 0 or samples.dtype == np.uint8
    return ~(empty.all(axis=bands) if is_ordinary else empty.any(axis=bands))


def _transform(page: TiffPage, from_centre: bool) -> tuple[float, ...] | None:
    scale, ties, matrix = (page.tags.valueof(code, ()) for code in _TAGS[:3])
    if len(matrix) == 16:
        a, b, _, c, d, e, _, f = matrix[:8]
    elif len(scale) >= 2 and len(ties) == 6:
        column, row, _, x, y, _ = ties
        a, b, d, e = scale[0], 0, 0, -scale[1]
        c, f = x - a * column, y - e * row
    else:
        return None
    if from_centre:
        c, f = c - (a + b) / 2, f - (d + e) / 2
    return tuple(map(float, (a, b, c, d, e, f)))


def _as_extra_tag(code: int, dtype: int, value: Any) -> tuple[Any, ...]:
    """As `tifffile.imwrite` takes it."""
    if isinstance(value, str | bytes):
        return code, int(dtype), 0, value.encode() if isinstance(value, str) else value, True
    numbers = tuple(np.ravel(value).tolist())
    return code, int(dtype), len(numbers), numbers, True
