"""The model-averaged Wald interval."""

import math

from .arrays import Vector
from .compiler import kernel, routine
from .mata import NEGLIGIBLE_WEIGHT
from .student import normal_quantile, t_quantile


@routine
def wald_limits(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, tail: float, normal: float
) -> tuple[float, float]:
    """Return the limits with `tail` beyond each, given the `normal` quantile."""
    centre, unit = 0.0, 1e-300
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            centre += weights[m] * estimates[m]
            unit = max(unit, se[m] + abs(estimates[m]))
    total, critical, known_df = 0.0, 0.0, math.nan
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            if df[m] != known_df and se[m] > 0.0:
                critical, known_df = t_quantile(tail, df[m], normal), df[m]
            within, between = se[m] * critical / unit, (estimates[m] - centre) * normal / unit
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
    return wald_limits(estimates, se, df, weights, tail, normal_quantile(tail))
