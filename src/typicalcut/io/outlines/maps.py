"""Between an image's pixels and coordinates on its map."""

import re

import numpy as np

from typicalcut.core.extras import require
from typicalcut.core.image import Image
from typicalcut.io.writing import encode_tiff

LONGITUDE_LATITUDE = "urn:ogc:def:crs:OGC:1.3:CRS84"  # GeoJSON's own, where a file names none
_GEO_KEYS = 34735  # the TIFF tag


def to_map(points: np.ndarray, image: Image) -> np.ndarray:
    matrix = _matrix(image)
    return points[:, :1] * matrix[:, 0] + points[:, 1:] * matrix[:, 1] + matrix[:, 2]


def from_map(points: np.ndarray, crs: str, image: Image) -> np.ndarray:
    """Points in the system `crs`, as (x, y) in the image's pixels."""
    own = crs_name(image)
    if own and _as_urn(crs) != own and len(points):
        require("formats", "rasterio")
        import rasterio.warp

        try:
            with rasterio.Env():
                points = np.column_stack(rasterio.warp.transform(_as_urn(crs), own, *points.T))
        except Exception as error:  # GDAL's errors have no public type.
            raise ValueError(
                f"its coordinates cannot be taken from {crs} to the image's map ({error})"
            ) from None
    matrix = _matrix(image)
    return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T


def is_mirrored(image: Image) -> bool:
    """Whether rings change their sense on the way to the map, as they do where north is up."""
    return bool(np.linalg.det(_matrix(image)[:, :2]) < 0)


def crs_name(image: Image) -> str | None:
    """The image's coordinate system as GDAL, and so QGIS, reads it from GeoJSON."""
    if image.crs:
        return _as_urn(image.crs)
    if all(tag[0] != _GEO_KEYS for tag in image._geo_tags):
        return None
    # A system without a code is spelled out, which takes GDAL's knowledge of GeoTIFF's keys.
    require("formats", "rasterio")
    import rasterio

    pixel = np.zeros((1, 1), np.uint8)
    tiff = encode_tiff(pixel, Image(pixels=pixel, axes="YX", _geo_tags=image._geo_tags))
    with rasterio.MemoryFile(tiff) as memory, memory.open() as raster:
        return raster.crs.to_wkt() if raster.crs else None


def _as_urn(crs: str) -> str:
    if code := re.fullmatch(r"(?:urn:ogc:def:crs:)?EPSG:(?:[\d.]*:)?(\d+)", crs, re.IGNORECASE):
        return LONGITUDE_LATITUDE if code[1] == "4326" else f"urn:ogc:def:crs:EPSG::{code[1]}"
    if re.fullmatch(r"(urn:ogc:def:crs:)?OGC:([\d.]*:)?CRS84", crs, re.IGNORECASE):
        return LONGITUDE_LATITUDE
    # GDAL would also take the name of a file or a web address, and open it.
    if not re.match(r"[A-Z_]+\[", crs):
        raise ValueError(f"the coordinate system {crs!r} is neither an EPSG code nor WKT")
    return crs


def _matrix(image: Image) -> np.ndarray:
    return np.array(image.transform, float).reshape(2, 3)
