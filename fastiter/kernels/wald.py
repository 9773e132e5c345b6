"""The model-averaged Wald interval."""

import math

from .arrays import Vector
from .compiler import inline_routine, kernel
from .student import normal_quantile, t_quantile


@inline_routine
def wald_limits(
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    tail: float,
    normal: float,
    critical: Vector,
) -> tuple[float, float]:
    """Return the limits with `tail` beyond each, given the `normal` quantile and any `critical` t."""
    centre, unit = 0.0, 1e-300
    for m in range(weights.size):
        if weights[m] != 0.0:
            centre, unit = centre + weights[m] * estimates[m], max(unit, se[m] + abs(estimates[m]))
    total, inverse = 0.0, 1.0 / unit
    for m in range(weights.size):
        if weights[m] != 0.0:
            t = critical[m] if critical.size else t_quantile(tail, df[m], normal)
            within, between = se[m] * inverse * t, (estimates[m] - centre) * inverse * normal
            total += weights[m] * (within * within + between * between)
    half = unit * math.sqrt(total)
    return centre - half, centre + half


@kernel
def wald_interval(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, level: float
) -> tuple[float, float]:
    """Compute θ̄ ± z √Σ w [(se · t / z)² + (estimate − θ̄)²].

    Parameters
    ----------
    estimates, se, df, weights : ndarray of shape (M,)
        As for `mata_interval`.
    level : float
        The confidence level, in (0, 1).

    Returns
    -------
    lower, upper : float
    """
    tail = 0.5 * (1.0 - level)
    return wald_limits(estimates, se, df, weights, tail, normal_quantile(tail), df[:0])
