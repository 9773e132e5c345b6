"""Checking and solving the mixtures that users bring.

Each of `estimates`, `se`, `df` and `weights` holds `count` values for every mixture in turn, or
just `count` that all share.
"""

import math

from .arrays import Cube, Indices, MatrixOut, Vector, VectorOut
from .bootstrap import bootstrap_interval
from .compiler import driver, inline_routine
from .lanes import WIDTH, absolute, everywhere, from_lane, load_first, spread, total, where
from .mata import mata_limits, tail_terms
from .memory import empty
from .student import critical_values, normal_quantile
from .vectors import dot, fill, set_multiple
from .wald import wald_limits

VALID, BAD_ESTIMATE, BAD_SE, BAD_DF, BAD_WEIGHTS = range(5)
WEIGHT_SUM_TOLERANCE = 1e-6
# Past these a limit could overflow.
LARGEST, LEAST_DF = 1e300, 0.1


@inline_routine
def _own(size: int, r: int, count: int) -> slice:
    start = r * count if size > count else 0
    return slice(start, start + count)


@inline_routine
def _check(estimates: Vector, se: Vector, df: Vector, weights: Vector, shares: VectorOut) -> int:
    """Return the mixture's fault, if any, and scale its weights to sum to 1 exactly."""
    fault, sums, count = VALID, spread(0.0), weights.size
    for m in range(0, count, WIDTH):
        weight, error = load_first(weights, m, count - m), load_first(se, m, count - m)
        sums += where(weight >= 0.0, weight, math.nan)
        if not everywhere(absolute(load_first(estimates, m, count - m)) <= LARGEST):
            fault = BAD_ESTIMATE
        if not everywhere((error >= 0.0) & (error <= LARGEST)):
            fault = BAD_SE
        if not everywhere((load_first(df, m, count - m) >= LEAST_DF) | from_lane(count - m)):
            fault = BAD_DF
    set_multiple(1.0 / total(sums), weights, shares)
    return fault if abs(total(sums) - 1.0) <= WEIGHT_SUM_TOLERANCE else BAD_WEIGHTS


@driver
def solve_pieces(
    first: int,
    last: int,
    wald: bool,
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    level: float,
    out: VectorOut,
) -> int:
    """Store each mixture's lower limit, upper limit and mean in turn; return the first fault."""
    tail, shares = 0.5 * (1.0 - level), empty(count)
    normal = normal_quantile(tail)
    critical = empty(0 if not wald else count if df.size == count else (last - first) * count)
    if wald:
        critical_values(
            level, df if df.size == count else df[first * count : last * count], critical
        )
    for r in range(first, last):
        centres = estimates[_own(estimates.size, r, count)]
        errors = se[_own(se.size, r, count)]
        freedom = df[_own(df.size, r, count)]
        fault = _check(centres, errors, freedom, weights[_own(weights.size, r, count)], shares)
        if fault:
            return fault
        if wald:
            pair = wald_limits(
                centres,
                errors,
                freedom,
                shares,
                tail,
                normal,
                critical[_own(critical.size, r - first, count)],
            )
        else:
            pair = mata_limits(centres, errors, freedom, shares, tail, normal)
        out[3 * r], out[3 * r + 1], out[3 * r + 2] = pair[0], pair[1], dot(shares, centres)
    return VALID


@driver
def evaluate_pieces(
    first: int,
    last: int,
    count: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    points: Vector,
    owners: Indices,
    out: MatrixOut,
) -> int:
    """Set out[:, i] to the distribution function and density of mixture owners[i] at points[i]."""
    shares = empty(count)
    for i in range(first, last):
        r = owners[i]
        centres = estimates[_own(estimates.size, r, count)]
        errors = se[_own(se.size, r, count)]
        freedom = df[_own(df.size, r, count)]
        fault = _check(centres, errors, freedom, weights[_own(weights.size, r, count)], shares)
        if fault:
            return fault
        unit = max(dot(shares, errors), 1e-200)
        below = density = spread(0.0)
        for m in range(0, count, WIDTH):  # the mirrored mixture's upper tail keeps the digits
            left = count - m
            beyond, at, height, _ = tail_terms(
                load_first(centres, m, left) - points[i], unit, load_first(errors, m, left),
                load_first(freedom, m, left), load_first(shares, m, left),
            )  # fmt: skip
            below, density = below + (beyond + at), density + height
        out[0, i], out[1, i] = min(total(below), 1.0), total(density) / unit
    return VALID


@driver
def summarise_replicates(
    first: int, last: int, replicates: Cube, weights: Vector, level: float, out: VectorOut
) -> int:
    """Do as `solve_pieces` does, for mixtures of bootstrap replicates."""
    count, draws = replicates.shape[1], replicates.shape[2]
    shares, means, ones = empty(count), empty(count), empty(max(count, draws))
    fill(ones, 1.0)
    for r in range(first, last):
        for m in range(count):
            means[m] = dot(replicates[r, m], ones) / draws
        fault = _check(means, ones, ones, weights[_own(weights.size, r, count)], shares)
        if fault:
            return fault
        out[3 * r], out[3 * r + 1] = bootstrap_interval(replicates[r], shares, level)
        out[3 * r + 2] = dot(shares, means)
    return VALID
