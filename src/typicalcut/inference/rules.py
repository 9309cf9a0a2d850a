"""The rules of inference, as plain arithmetic that serves scalars, arrays and vector lanes.

An edge or a message is one number, g: the weight of its ends differing, relative to their
agreeing. For an edge, g = exp(-W / T). Every term below is positive, so nothing cancels
and no rule can reach 0/0, whatever the sign of W.
"""

import math
from typing import Any

import numpy as np

from typicalcut._numba.cache import helper

_FROZEN = 1e6
_STRONGEST = 1e11


@helper
def series(a: Any, b: Any, q: Any) -> Any:
    """Two edges end to end, with the node between them summed out."""
    both = a * b
    return (a + b + (q - 2) * both) / (1 + (q - 1) * both)


@helper
def parallel(a: Any, b: Any) -> Any:
    """Two edges between the same nodes."""
    return a * b


@helper
def same_segment(g: Any, q: Any) -> Any:
    """The probability that the ends of an edge agree, given all that joins them."""
    return 1 / (1 + (q - 1) * g)


def strongest_coupling(q: int) -> float:
    """The cap on |W / T| under which `series` of two `parallel` pairs fits in float32."""
    return min(20.0, (88 - math.log(q)) / 4)


def clipped_couplings(weights: np.ndarray, temperature: float, limit: float) -> np.ndarray:
    """W / T within ±`limit`, in float32 where that cannot go wrong."""
    narrow = weights.dtype == np.float32 and 1e-30 < temperature < 1e30
    with np.errstate(over="ignore"):
        couplings = np.divide(weights, temperature, dtype=np.float32 if narrow else np.float64)
    return couplings.clip(-limit, limit, out=couplings)


def precise_couplings(weights: np.ndarray, temperature: float) -> np.ndarray:
    """W / T in float64. Strong edges keep their ratios, which decide between rival edges."""
    weakest = float(np.abs(weights).min(initial=np.inf, where=weights != 0))
    if weakest < np.inf:
        temperature = max(
            temperature, weakest / _FROZEN
        )  # A lower temperature would change nothing.
    return clipped_couplings(weights.astype(np.float64, copy=False), temperature, _STRONGEST)


def edge_ratios(weights: np.ndarray, temperature: float, q: int, out: np.ndarray) -> None:
    """Write each weight's g to `out`."""
    couplings = clipped_couplings(weights, temperature, strongest_coupling(q))
    np.exp(np.negative(couplings, out=couplings), out=out)
