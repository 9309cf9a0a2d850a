"""Working arrays for kernels. On small images, fresh pages cost more than the arithmetic."""

import ctypes
import math

import numpy as np

from typicalcut._numba.simd import LANES

_MIB = 1 << 20

# Once glibc has freed a block of this size it reuses smaller ones, instead of returning their
# pages to the system after every call. The block is never touched, so it costs nothing.
np.empty(12 * _MIB, np.uint8)


def aligned_floats(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line. A load may overrun its end."""
    size = math.prod(shape)
    # Only blocks of over 32 MiB are sure to go back to the system when they are freed.
    reserved = size if 4 * size < 16 * _MIB else max(size, 8 * _MIB)
    spare = np.empty(reserved + 2 * LANES, np.float32)
    # `spare.ctypes` gives the same, several times as slowly.
    address = ctypes.addressof(ctypes.c_char.from_buffer(spare))  # type: ignore[arg-type]
    return np.ndarray(shape, np.float32, spare, -address % (4 * LANES))
