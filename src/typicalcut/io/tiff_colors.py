"""The many meanings that the samples of a TIFF can have."""

from typing import NamedTuple

import numpy as np
import PIL.Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from typicalcut.io.label_pixels import palette_labels
from typicalcut.io.raster import is_display_table, with_alpha

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


class Colors(NamedTuple):
    """Turns any window of samples, which come last, into grey, RGB, RGBA or plain channels."""

    photometric: int = PHOTOMETRIC.MINISBLACK
    bits: int | None = None
    palette: np.ndarray | None = None  # a row for each index
    has_alpha: bool = False
    keeps_alpha: bool = False

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        if not self.has_alpha:
            return self._convert(samples)
        color = self._convert(samples[..., :-1])
        return with_alpha(color, samples[..., -1:]) if self.keeps_alpha else color

    def for_labels(self, indices: np.ndarray) -> "Colors":
        """The stored values, unless they index a palette whose order means nothing."""
        if self.palette is None:
            return Colors()
        table = np.full((len(self.palette), 4), 255, np.uint8)
        table[:, :3] = self.palette
        used = np.unique(indices).astype(np.intp)
        return Colors() if palette_labels(used, table).ndim == 1 else self

    def _convert(self, samples: np.ndarray) -> np.ndarray:
        if self.palette is not None:
            return self.palette.take(samples[..., 0], axis=0)
        bits = self.bits
        if samples.dtype.kind in "bu" and bits and bits < 8:
            samples = (samples.astype(np.uint16) * 255 // (2**bits - 1)).astype(np.uint8)
            bits = 8
        full = 2**bits - 1 if samples.dtype.kind == "u" and bits else 1

        match self.photometric:
            case PHOTOMETRIC.MINISWHITE:
                return ~samples if samples.dtype.kind == "i" else full - samples
            case PHOTOMETRIC.SEPARATED if samples.shape[-1] == 4:
                paper = (full - samples).astype(np.float32)
                rgb = paper[..., :3] * (paper[..., 3:] / full)
                return (rgb if samples.dtype.kind == "f" else rgb.round()).astype(samples.dtype)
            case PHOTOMETRIC.YCBCR:
                return _to_rgb(samples, "YCbCr")
            case PHOTOMETRIC.CIELAB:
                return _to_rgb(samples, "LAB")
        return samples


def colors_of(page: TiffPage, is_stack_of_channels: bool) -> Colors:
    photometric, palette = page.photometric, None
    if photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG:
        photometric = PHOTOMETRIC.RGB  # which JPEG's decoder gives
    elif photometric == PHOTOMETRIC.MINISWHITE and page.parent.is_imagej:
        photometric = PHOTOMETRIC.MINISBLACK  # ImageJ inverts only what it shows.
    elif photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # The standard asks for 16-bit entries, but some programs write 8-bit ones.
        table = (page.colormap >> 8 if page.colormap.max() > 255 else page.colormap).T
        if not (is_stack_of_channels or is_display_table(table)):
            is_grey = (table == table[:, :1]).all()
            palette = table[:, : 1 if is_grey else 3].astype(np.uint8)
    bits = page.bitspersample if isinstance(page.bitspersample, int) else None
    has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in _ALPHA
    return Colors(photometric, bits, palette, has_alpha)


def _to_rgb(samples: np.ndarray, mode: str) -> np.ndarray:
    if samples.dtype != np.uint8 or samples.shape[-1] != 3:
        raise ValueError("Lab and YCbCr are read at 8 bits only; save it as RGB")
    width = samples.shape[-2]
    picture = PIL.Image.frombytes(mode, (width, samples.size // (3 * width)), samples.tobytes())
    return np.array(picture.convert("RGB")).reshape(samples.shape)
