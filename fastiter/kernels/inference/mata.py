"""The model-averaged tail area interval: quantiles of a mixture of t distributions."""

import math
from typing import NamedTuple

from ..arrays import Vector
from ..constants import EPS
from ..jit.compiler import inline_routine, kernel, routine
from ..jit.lanes import (
    HALF,
    WIDTH,
    Lanes,
    anywhere,
    from_lane,
    halves,
    load_first,
    spread,
    total,
    where,
)
from .student import normal_quantile, t_tails

# Millions of such weights together move no limit by a rounding error.
NEGLIGIBLE_WEIGHT = 1e-22
# A candidate this narrow, beside the mixture, is a point mass.
_SHARP = 1e-100


class Mixture(NamedTuple):
    """Each candidate's estimate, standard error, degrees of freedom and weight."""

    estimates: Vector
    se: Vector
    df: Vector
    weights: Vector


# The point, its bracket, the last step, the longest step out of a bracket, and whether it is done.
Search = tuple[float, float, float, float, float, bool]
Tails = tuple[Lanes, Lanes, Lanes, Lanes]


@inline_routine
def _tail_terms(distance: Lanes, unit: float, error: Lanes, df: Lanes, weight: Lanes) -> Tails:
    """Return candidates' shares of P(> x), P(= x), and the density and its slope per `unit`.

    x lies at `distance` above each estimate.
    """
    live = weight > NEGLIGIBLE_WEIGHT
    point, smooth = live & (error <= _SHARP * unit), live & (error > _SHARP * unit)
    above = where(point & (distance < 0.0), weight, 0.0)
    at, density = where(point & (distance == 0.0), weight, 0.0), spread(0.0)
    if not anywhere(smooth):
        return above, at, density, density
    inverse, weight = where(smooth, unit / error, 0.0), where(smooth, weight, 0.0)
    t, df = where(smooth, distance / error, 0.0), where(smooth, df, math.inf)
    bend = inverse * t * (1.0 + 1.0 / df) / (1.0 + t * t / df)
    tail, height = t_tails(t, df)
    density = where(height > 0.0, height * (weight * inverse), 0.0)
    return above + weight * tail, at, density, where(density > 0.0, -density * bend, 0.0)


@inline_routine
def _twice(values: Vector, m: int) -> Lanes:
    some = load_first(values, m, values.size - m)
    return halves(some, some)


@inline_routine
def _both_tails(lower: float, upper: float, unit: float, mixture: Mixture) -> Tails:
    """Sum `_tail_terms`, for the mirrored mixture at `lower` and the mixture at `upper` in turn."""
    estimates, se, df, weights = mixture
    above = at = density = slope = spread(0.0)
    for m in range(0, weights.size, HALF):
        centres = load_first(estimates, m, weights.size - m)
        distance = halves(lower + centres, upper - centres)
        a, b, c, d = _tail_terms(distance, unit, _twice(se, m), _twice(df, m), _twice(weights, m))
        above, at, density, slope = above + a, at + b, density + c, slope + d
    return above, at, density, slope


@inline_routine
def _half_total(sums: Lanes, upper: int) -> float:
    later = from_lane(HALF)
    return float(total(where(later, sums, 0.0) if upper else where(later, 0.0, sums)))


@routine
def _stop_at_point_mass(
    x: float, proposal: float, side: float, unit: float, mixture: Mixture
) -> float:
    """Return the last point mass on the way from x to the proposal, or else the proposal."""
    estimates, se, _, weights = mixture
    stop, distance = proposal, math.inf
    for m in range(weights.size):
        point = side * estimates[m]
        sharp = se[m] <= _SHARP * unit and weights[m] > 0.0
        on_the_way = sharp and (x < point <= proposal or proposal <= point < x)
        if on_the_way and abs(proposal - point) < distance:
            stop, distance = point, abs(proposal - point)
    return stop


@routine
def _advance(
    search: Search,
    upper: int,
    sums: Tails,
    tail: float,
    unit: float,
    narrowest: float,
    mixture: Mixture,
) -> Search:
    """Take a step of Halley's method on the log tail, inside a shrinking bracket."""
    x, low, high, previous, stride, done = search
    above, at = _half_total(sums[0], upper), _half_total(sums[1], upper)
    density, slope = _half_total(sums[2], upper), _half_total(sums[3], upper)
    short = above > tail
    if done or above <= tail <= above + at:
        return x, low, high, previous, stride, True
    low, high = (x, high) if short else (low, x)
    mass = above if short else above + at
    hazard, excess = density / mass, 2.0 * (mass - tail) / (mass + tail)
    series = excess + excess * excess * excess * (1.0 / 12.0)  # of the logarithm, near the root
    newton = (series if abs(excess) < 0.3 else math.log(mass / tail)) * (mass / density)
    step = unit * newton / min(max(1.0 + 0.5 * newton * (slope / density + hazard), 0.5), 2.0)
    done = unit * abs(newton) <= max(2e-4 * narrowest, 2.0 * EPS * abs(x))
    if high - low < math.inf:
        if not (done or (low < x + step < high and abs(step) < 0.7 * previous)):
            step = 0.5 * low + 0.5 * high - x
            done = not low < x + step < high
    elif not abs(step) < stride:
        step, stride = (stride if short else -stride), 4.0 * stride
    proposal = x + step
    x = _stop_at_point_mass(x, proposal, 2.0 * upper - 1.0, unit, mixture)
    return x, low, high, abs(step), stride, (done and x == proposal) or not abs(x) < math.inf


@inline_routine
def _guess(centre: float, width: float, normal: float, mixture: Mixture) -> tuple[float, float]:
    """Return the limits' midpoint and half distance by the Cornish–Fisher expansion."""
    estimates, se, df, weights = mixture
    second = third = heaviness = spread(0.0)
    for m in range(0, weights.size, WIDTH):
        weight = load_first(weights, m, weights.size - m)
        live, error = weight > NEGLIGIBLE_WEIGHT, load_first(se, m, se.size - m) / width
        gap = (load_first(estimates, m, se.size - m) - centre) / width
        second += where(live, weight * (gap * gap + error * error), 0.0)
        third += where(live, weight * gap * (gap * gap + 3.0 * error * error), 0.0)
        heaviness += where(live, weight / load_first(df, m, df.size - m), 0.0)
    # The caps keep a far candidate of little weight from leading the search astray.
    lean = min(max(total(third) / total(second) * (normal * normal - 1.0) / 6.0, -0.8), 0.8)
    half = min(math.sqrt(total(second)), 1.5) * normal
    half *= 1.0 + 0.25 * (1.0 + normal * normal) * total(heaviness)
    return centre + width * lean, width * half


@routine
def mata_limits(mixture: Mixture, tail: float, normal: float) -> tuple[float, float]:
    """Solve Σ w F((θ − estimate) / se) = tail and 1 − tail (Li and Zou 2024, section 2.3).

    F is each candidate's t distribution. The `normal` quantile of `tail` is only a start.
    """
    estimates, se, _, weights = mixture
    centre = width = 0.0
    narrowest, reference = math.inf, math.nan
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            reference = estimates[m] if math.isnan(reference) else reference
            centre += weights[m] * (estimates[m] - reference)
            narrowest = min(narrowest, se[m]) if se[m] > 0.0 else narrowest
    centre += reference
    for m in range(weights.size):
        if weights[m] > NEGLIGIBLE_WEIGHT:
            width += weights[m] * (se[m] + 0.4 * abs(estimates[m] - centre))
    if not width > 1e-305:
        return centre + 0.0 * width, centre + 0.0 * width
    narrowest = min(narrowest, width)
    middle, half = _guess(centre, width, normal, mixture)
    lower = (half - middle, -math.inf, math.inf, math.inf, width, False)
    upper = (half + middle, -math.inf, math.inf, math.inf, width, False)
    for _ in range(5000):
        sums = _both_tails(lower[0], upper[0], width, mixture)
        lower = _advance(lower, 0, sums, tail, width, narrowest, mixture)
        upper = _advance(upper, 1, sums, tail, width, narrowest, mixture)
        if lower[5] and upper[5]:
            return 0.0 - lower[0], upper[0]
    return math.nan, math.nan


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
    return mata_limits(Mixture(estimates, se, df, weights), tail, normal_quantile(tail))
