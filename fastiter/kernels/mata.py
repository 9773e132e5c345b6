"""The model-averaged tail area interval: quantiles of a mixture of t distributions."""

import math

from .arrays import Vector
from .compiler import inline_routine, kernel, routine
from .lanes import WIDTH, anywhere, load_first, spread, total, where
from .layout import EPS
from .student import normal_quantile, t_tails

# Millions of such weights together move no limit by a rounding error.
NEGLIGIBLE_WEIGHT = 1e-22
# A candidate this narrow, beside the mixture, is a point mass.
_SHARP = 1e-100


@inline_routine
def mixture_tail(
    x: float, side: float, unit: float, estimates: Vector, se: Vector, df: Vector, weights: Vector
) -> tuple[float, float, float, float]:
    """Return P(> x), P(= x), and the density and its slope per `unit`, of the mixture × `side`."""
    above = at = density = slope = spread(0.0)
    for m in range(0, weights.size, WIDTH):
        left = weights.size - m
        weight, error = load_first(weights, m, left), load_first(se, m, left)
        distance, live = x - side * load_first(estimates, m, left), weight > NEGLIGIBLE_WEIGHT
        point, smooth = live & (error <= _SHARP * unit), live & (error > _SHARP * unit)
        above += where(point & (distance < 0.0), weight, 0.0)
        at += where(point & (distance == 0.0), weight, 0.0)
        if anywhere(smooth):
            inverse, weight = where(smooth, unit / error, 0.0), where(smooth, weight, 0.0)
            t = where(smooth, distance / error, 0.0)
            freedom = where(smooth, load_first(df, m, left), math.inf)
            tail, height = t_tails(t, freedom)
            bend = inverse * t * (1.0 + 1.0 / freedom) / (1.0 + t * t / freedom)
            above = above + weight * tail
            height = where(height > 0.0, height * (weight * inverse), 0.0)
            density, slope = density + height, slope - where(height > 0.0, height * bend, 0.0)
    return total(above), total(at), total(density), total(slope)


@routine
def _stop_at_point_mass(
    x: float,
    proposal: float,
    side: float,
    unit: float,
    estimates: Vector,
    se: Vector,
    weights: Vector,
) -> float:
    """Return the last point mass on the way from x to the proposal, or else the proposal."""
    stop, distance = proposal, math.inf
    for m in range(weights.size):
        point = side * estimates[m]
        on_the_way = x < point <= proposal or proposal <= point < x
        if (
            se[m] <= _SHARP * unit
            and weights[m] > 0.0
            and on_the_way
            and abs(proposal - point) < distance
        ):
            stop, distance = point, abs(proposal - point)
    return stop


@routine
def _limit(
    x: float,
    side: float,
    tail: float,
    stride: float,
    narrowest: float,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
) -> float:
    """Solve for one limit by Halley's method on the log tail, inside a shrinking bracket."""
    low, high, previous, unit = -math.inf, math.inf, math.inf, stride
    for _ in range(5000):
        above, at, density, slope = mixture_tail(x, side, unit, estimates, se, df, weights)
        if above <= tail <= above + at:
            return x
        low, high = (x, high) if above > tail else (low, x)
        mass = above if above > tail else above + at
        hazard = density / mass
        newton = math.log(mass / tail) / hazard
        step = unit * newton / min(max(1.0 + 0.5 * newton * (slope / density + hazard), 0.5), 2.0)
        done = unit * abs(newton) <= max(2e-4 * narrowest, 2.0 * EPS * abs(x))
        if high - low < math.inf:
            if not (done or (low < x + step < high and abs(step) < 0.7 * previous)):
                step = 0.5 * low + 0.5 * high - x
                done = not low < x + step < high
        elif not abs(step) < stride:
            step, stride = (stride if above > tail else -stride), 4.0 * stride
        proposal, previous = x + step, abs(step)
        x = _stop_at_point_mass(x, proposal, side, unit, estimates, se, weights)
        if (done and x == proposal) or not abs(x) < math.inf:
            return x
    return math.nan


@routine
def mata_limits(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, tail: float, normal: float
) -> tuple[float, float]:
    """Return the limits with `tail` beyond each, given the `normal` quantile as a start."""
    centre = width = heaviness = 0.0
    narrowest, reference = math.inf, math.nan
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            reference = estimates[m] if math.isnan(reference) else reference
            centre += weights[m] * (estimates[m] - reference)
            heaviness += weights[m] / df[m]
            narrowest = min(narrowest, se[m]) if se[m] > 0.0 else narrowest
    centre += reference
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            width += weights[m] * (se[m] + 0.4 * abs(estimates[m] - centre))
    if not width > 1e-305:
        return centre + 0.0 * width, centre + 0.0 * width
    reach = width * normal * (1.0 + 0.25 * (1.0 + normal * normal) * heaviness)
    narrowest = min(narrowest, width)
    lower = _limit(reach - centre, -1.0, tail, width, narrowest, estimates, se, df, weights)
    upper = _limit(reach + centre, 1.0, tail, width, narrowest, estimates, se, df, weights)
    return 0.0 - lower, upper


@kernel
def mata_interval(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, level: float
) -> tuple[float, float]:
    """Solve Σ w F((θ − estimate) / se) = (1 ∓ level) / 2.

    Parameters
    ----------
    estimates, se, df, weights : ndarray of shape (M,)
        Each candidate's estimate, standard error (0 for a point mass), degrees of freedom
        (infinite for the normal distribution) and weight.
    level : float
        The confidence level, in (0, 1).

    Returns
    -------
    lower, upper : float
    """
    tail = 0.5 * (1.0 - level)
    return mata_limits(estimates, se, df, weights, tail, normal_quantile(tail))
