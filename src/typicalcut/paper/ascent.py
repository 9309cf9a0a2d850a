"""Find the top of a concave function from its gradient alone.

GBP gives equation 9's gradient but not the likelihood, which SciPy's optimisers need. This is
BFGS with a line search that looks for where the slope vanishes, so it takes no step size.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MAX_STEPS = 100
_MAX_TRIALS = 12
_FLAT_ENOUGH = 0.5

Gradient = Callable[[np.ndarray], np.ndarray]


class Summit(NamedTuple):
    position: np.ndarray
    converged: bool
    steps: int


def ascend(
    gradient: Gradient,
    start: np.ndarray,
    curvature: np.ndarray,
    tolerance: float,
    on_step: Callable[[int], object],
) -> Summit:
    """Climb until two steps running promise less gain than `tolerance`.

    `curvature` is a positive definite guess at minus the Hessian.
    """
    position, slope, inverse = start, gradient(start), np.linalg.inv(curvature)
    calm = 0
    for steps in range(_MAX_STEPS):
        direction = inverse @ slope
        promise = direction @ slope / 2
        if promise <= tolerance * 1e-6:
            return Summit(position, True, steps)
        length, new_slope = _line_search(gradient, position, direction, 2 * promise)
        step, bend = length * direction, slope - new_slope
        position, slope = position + step, new_slope
        on_step(steps + 1)
        calm = calm + 1 if promise * max(length, 1) < tolerance else 0
        if calm == 2:
            return Summit(position, True, steps + 1)
        if step @ bend > 0:
            keep = np.eye(len(step)) - np.outer(step, bend) / (step @ bend)
            inverse = keep @ inverse @ keep.T + np.outer(step, step) / (step @ bend)
    return Summit(position, False, _MAX_STEPS)


def _line_search(
    gradient: Gradient, position: np.ndarray, direction: np.ndarray, first_rise: float
) -> tuple[float, np.ndarray]:
    """How far along `direction` the ground is nearly level, and the gradient there."""
    low, low_rise, high, high_rise = 0.0, first_rise, np.inf, 0.0
    length = 1.0
    for _ in range(_MAX_TRIALS):
        tried, slope = length, gradient(position + length * direction)
        rise = slope @ direction
        if abs(rise) <= _FLAT_ENOUGH * first_rise:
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
