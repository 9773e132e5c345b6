"""The model-averaged Wald interval."""

from .arrays import Vector
from .compiler import inline_routine, kernel, routine
from .lanes import WIDTH, Lanes, absolute, anywhere, from_lane, pick, spread, sqrt, where
from .mata import Mixture
from .sets import read, sum_of
from .student import normal_quantile, t_quantile


@routine
def _quantiles(df: Vector, tail: float, normal: float) -> Lanes:
    quantiles = spread(0.0)
    for lane in range(min(df.size, WIDTH)):
        quantiles = where(from_lane(lane), t_quantile(tail, df[lane], normal), quantiles)
    return quantiles


@inline_routine
def wald_spreads(
    mixtures: Mixture, count: int, across: bool, tail: float, normal: float, tabulated: bool
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the centres, the half-widths that leave `tail` on each side, and the total weights.

    `sets` explains `count` and `across`. If `tabulated`, the mixtures hold each candidate's
    critical value in place of its df, or none for the normal distribution.
    """
    (estimates, se, df, weights), steps = mixtures, range(0, count, 1 if across else WIDTH)
    wholes, centres, sizes, squares = spread(0.0), spread(0.0), spread(1e-300), spread(0.0)
    for m in steps:
        weight, estimate = read(weights, m, count, across), read(estimates, m, count, across)
        size = read(se, m, count, across) + absolute(estimate)
        wholes, centres = wholes + weight, centres + where(weight == 0.0, 0.0, weight * estimate)
        sizes += where(weight == 0.0, 0.0, weight * size)
    whole, size, unit = sum_of(wholes, across), sum_of(sizes, across), spread(1.0)
    centre, inverse = sum_of(centres, across) / whole, unit
    if anywhere((size > 1e20) | (size < 1e-100)):  # keep the squares in range
        unit, inverse = size, 1.0 / size
    for m in steps:
        weight, t = read(weights, m, count, across), spread(normal)
        if df.size:
            t = read(df, m, count, across) if tabulated else _quantiles(df[m:], tail, normal)
        within = read(se, m, count, across) * inverse * t
        between = (read(estimates, m, count, across) - centre) * (normal * inverse)
        squares += where(weight == 0.0, 0.0, weight * within * within + weight * between * between)
    return centre, unit * sqrt(sum_of(squares, across) * (1.0 / whole)), whole


@inline_routine
def wald_limits(
    mixture: Mixture, tail: float, normal: float, tabulated: bool
) -> tuple[float, float]:
    """Return one mixture's limits."""
    centre, half, _ = wald_spreads(mixture, mixture[3].size, False, tail, normal, tabulated)
    return pick(centre - half, 0), pick(centre + half, 0)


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
    return wald_limits((estimates, se, df, weights), tail, normal_quantile(tail), False)
