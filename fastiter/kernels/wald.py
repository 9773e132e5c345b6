"""The model-averaged Wald interval."""

import math

from .arrays import Vector
from .compiler import inline_routine, kernel, routine
from .lanes import WIDTH, Lanes, absolute, anywhere, from_lane, load_first, spread, total, where
from .student import normal_quantile, t_quantile


@routine
def _quantiles(df: Vector, tail: float, normal: float) -> Lanes:
    quantiles = spread(0.0)
    for lane in range(min(df.size, WIDTH)):
        quantiles = where(from_lane(lane), t_quantile(tail, df[lane], normal), quantiles)
    return quantiles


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
    """Return the limits with `tail` beyond each, given the `normal` and any `critical` values."""
    count, centres, sizes = weights.size, spread(0.0), spread(1e-300)
    for m in range(0, count, WIDTH):
        weight, estimate = load_first(weights, m, count - m), load_first(estimates, m, count - m)
        centres += where(weight == 0.0, 0.0, weight * estimate)
        sizes += where(
            weight == 0.0, 0.0, weight * (load_first(se, m, count - m) + absolute(estimate))
        )
    centre, squares = total(centres), spread(0.0)
    unit = inverse = 1.0
    if anywhere(sizes > 1e100) or not anywhere(sizes > 1e-100):  # keep the squares in range
        unit = total(sizes)
        inverse = 1.0 / unit
    for m in range(0, count, WIDTH):
        weight = load_first(weights, m, count - m)
        t = (
            load_first(critical, m, count - m)
            if critical.size
            else _quantiles(df[m:], tail, normal)
        )
        within = load_first(se, m, count - m) * inverse * t
        between = (load_first(estimates, m, count - m) - centre) * (normal * inverse)
        squares += where(weight == 0.0, 0.0, weight * within * within + weight * between * between)
    half = unit * math.sqrt(total(squares))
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
