"""Maximize a concave function from its gradient alone.

GBP gives equation 9's gradient but not the likelihood, which SciPy's optimisers need. This is
BFGS with a line search that looks for where the slope vanishes, so it takes no step size.

References
----------
Nocedal and Wright, "Numerical Optimization", 2nd edition, chapter 6.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MAX_STEPS = 100
_MAX_TRIALS = 12
_FLAT_ENOUGH = 0.5

Gradient = Callable[[np.ndarray], np.ndarray]


class Optimum(NamedTuple):
    position: np.ndarray
    converged: bool
    steps: int


def maximize(
    gradient: Gradient,
    start: np.ndarray,
    curvature: np.ndarray,
    tolerance: float,
    on_step: Callable[[int], object],
) -> Optimum:
    """Iterate until two steps in a row predict less gain than `tolerance`.

    `curvature` is a positive definite guess at minus the Hessian.
    """
    position, slope, inverse = start, gradient(start), np.linalg.inv(curvature)
    quiet_steps = 0
    for steps in range(_MAX_STEPS):
        direction = inverse @ slope
        promise = direction @ slope / 2
        if promise <= tolerance * 1e-6:
            return Optimum(position, True, steps)
        length, new_slope = _line_search(gradient, position, direction, 2 * promise)
        step, change = length * direction, slope - new_slope
        position, slope = position + step, new_slope
        on_step(steps + 1)
        quiet_steps = quiet_steps + 1 if promise * max(length, 1) < tolerance else 0
        if quiet_steps == 2:
            return Optimum(position, True, steps + 1)
        if step @ change > 0:
            keep = np.eye(len(step)) - np.outer(step, change) / (step @ change)
            inverse = keep @ inverse @ keep.T + np.outer(step, step) / (step @ change)
    return Optimum(position, False, _MAX_STEPS)


def _line_search(
    gradient: Gradient, position: np.ndarray, direction: np.ndarray, first_slope: float
) -> tuple[float, np.ndarray]:
    """A step length that meets the strong Wolfe curvature condition, and the gradient there."""
    low, low_rise, high, high_rise = 0.0, first_slope, np.inf, 0.0
    length = 1.0
    for _ in range(_MAX_TRIALS):
        tried, slope = length, gradient(position + length * direction)
        rise = slope @ direction
        if abs(rise) <= _FLAT_ENOUGH * first_slope:
            break
        if rise > 0:
            low, low_rise = length, rise
        else:
            high, high_rise = length, rise
        if high == np.inf:
            length *= 3
        else:
            # The slope jumps where a region orders, so the secant is kept off the ends.
            length = low + (high - low) * np.clip(low_rise / (low_rise - high_rise), 0.2, 0.8)
    return tried, slope
