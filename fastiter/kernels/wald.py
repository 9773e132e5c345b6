"""The model-averaged Wald interval."""

import math

from .arrays import Vector
from .compiler import inline_routine, kernel, routine
from .lanes import WIDTH, Lanes, absolute, anywhere, from_lane, load_first, spread, total, where
from .mata import Mixture
from .student import normal_quantile, t_quantile


@routine
def _quantiles(df: Vector, tail: float, normal: float) -> Lanes:
    quantiles = spread(0.0)
    for lane in range(min(df.size, WIDTH)):
        quantiles = where(from_lane(lane), t_quantile(tail, df[lane], normal), quantiles)
    return quantiles


@inline_routine
def wald_spread(
    mixture: Mixture, tail: float, normal: float, tabulated: bool
) -> tuple[float, float, float]:
    """Return the centre, the half-width that leaves `tail` on each side, and the total weight.

    If `tabulated`, the mixture holds each candidate's critical value in place of its df.
    """
    estimates, se, df, weights = mixture
    count, wholes, centres, sizes = weights.size, spread(0.0), spread(0.0), spread(1e-300)
    for m in range(0, count, WIDTH):
        weight, estimate = load_first(weights, m, count - m), load_first(estimates, m, count - m)
        size = load_first(se, m, count - m) + absolute(estimate)
        wholes, centres = wholes + weight, centres + where(weight == 0.0, 0.0, weight * estimate)
        sizes += where(weight == 0.0, 0.0, weight * size)
    whole, squares, unit, inverse = total(wholes), spread(0.0), 1.0, 1.0
    centre = total(centres) / whole
    if anywhere(sizes > 1e20) or not anywhere(sizes > 1e-100):  # keep the squares in range
        unit = total(sizes)
        inverse = 1.0 / unit
    for m in range(0, count, WIDTH):
        weight = load_first(weights, m, count - m)
        t = load_first(df, m, count - m) if tabulated else _quantiles(df[m:], tail, normal)
        within = load_first(se, m, count - m) * inverse * t
        between = (load_first(estimates, m, count - m) - centre) * (normal * inverse)
        squares += where(weight == 0.0, 0.0, weight * within * within + weight * between * between)
    return centre, unit * math.sqrt(total(squares) * (1.0 / whole)), whole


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
    centre, half, _ = wald_spread((estimates, se, df, weights), tail, normal_quantile(tail), False)
    return centre - half, centre + half
