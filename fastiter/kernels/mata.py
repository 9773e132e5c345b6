"""The model-averaged tail area interval: quantiles of a mixture of t distributions."""

import math

from .arrays import Indices, Matrix, MatrixOut, Vector
from .compiler import kernel, routine
from .layout import EPS
from .student import normal_quantile, t_tail

# Millions of such weights together move no limit by a rounding error.
NEGLIGIBLE_WEIGHT = 1e-22


@routine
def mixture_tail(
    x: float, side: float, estimates: Vector, se: Vector, df: Vector, weights: Vector
) -> tuple[float, float, float, float]:
    """Return, for the mixture times `side`: P(> x), P(= x), the density and its derivative."""
    above = at = density = slope = 0.0
    for m in range(weights.size):
        weight, distance = weights[m], x - side * estimates[m]
        if weight <= NEGLIGIBLE_WEIGHT:
            continue
        if se[m] == 0.0:
            above += weight * (distance < 0.0)
            at += weight * (distance == 0.0)
            continue
        inverse = 1.0 / se[m]
        t = distance * inverse
        tail, height = t_tail(t, df[m])
        above, height = above + weight * tail, weight * height * inverse
        if height > 0.0:
            density += height
            slope -= height * inverse * t * (1.0 + 1.0 / df[m]) / (1.0 + t * t / df[m])
    return above, at, density, slope


@routine
def _stop_at_point_mass(
    x: float, proposal: float, side: float, estimates: Vector, se: Vector, weights: Vector
) -> float:
    """Return the last point mass on the way from x to the proposal, or else the proposal."""
    stop, distance = proposal, math.inf
    for m in range(weights.size):
        point = side * estimates[m]
        on_the_way = x < point <= proposal or proposal <= point < x
        if se[m] == 0.0 and weights[m] > 0.0 and on_the_way and abs(proposal - point) < distance:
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
    low, high, previous = -math.inf, math.inf, math.inf
    for _ in range(5000):
        above, at, density, slope = mixture_tail(x, side, estimates, se, df, weights)
        if above <= tail <= above + at:
            return x
        low, high = (x, high) if above > tail else (low, x)
        mass = above if above > tail else above + at
        hazard = density / mass
        newton = math.log(mass / tail) / hazard
        step = newton / min(max(1.0 + 0.5 * newton * (slope / density + hazard), 0.5), 2.0)
        done = abs(newton) <= max(2e-5 * narrowest, 2.0 * EPS * abs(x))
        if high - low < math.inf:
            if not (done or (low < x + step < high and abs(step) < 0.7 * previous)):
                step = 0.5 * low + 0.5 * high - x
                done = not low < x + step < high
        elif not abs(step) < stride:
            step, stride = (stride if above > tail else -stride), 4.0 * stride
        proposal, previous = x + step, abs(step)
        x = _stop_at_point_mass(x, proposal, side, estimates, se, weights)
        if (done and x == proposal) or not abs(x) < math.inf:
            return x
    return math.nan


@routine
def mata_limits(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, tail: float, normal: float
) -> tuple[float, float]:
    """Return the limits with `tail` beyond each, given the `normal` quantile as a start."""
    centre = spread = heaviness = 0.0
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
            spread += weights[m] * (se[m] + 0.4 * abs(estimates[m] - centre))
    if not spread > 0.0:
        return centre + spread, centre + spread
    reach = spread * normal * (1.0 + 0.25 * (1.0 + normal * normal) * heaviness)
    narrowest = min(narrowest, spread)
    lower = _limit(reach - centre, -1.0, tail, spread, narrowest, estimates, se, df, weights)
    upper = _limit(reach + centre, 1.0, tail, spread, narrowest, estimates, se, df, weights)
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


@kernel
def mixture_distribution(
    first: int,
    last: int,
    points: Vector,
    owners: Indices,
    estimates: Matrix,
    se: Matrix,
    df: Matrix,
    weights: Matrix,
    out: MatrixOut,
) -> None:
    """Set out[:, i] to the distribution function and density of mixture owners[i] at points[i]."""
    for i in range(first, last):
        r = owners[i]
        below, at, density, _ = mixture_tail(
            -points[i], -1.0, estimates[r], se[r], df[r], weights[r]
        )
        out[0, i], out[1, i] = below + at, density
