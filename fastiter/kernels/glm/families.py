"""The variance function and the deviance of each family. A binomial y is a proportion."""

import math
from typing import NamedTuple

from ..arrays import Vector, VectorOut
from ..jit.compiler import inline_routine, routine
from ..jit.elementary import log, log1p
from ..jit.lanes import WIDTH, Lanes, anywhere, load, spread, sqrt, store, total, where
from .links import Means

# Counts have the variance μ + μ² / θ: they are negative binomial, and Poisson where θ is infinite.
NORMAL, BINOMIAL, COUNTS, GAMMA = range(4)


class Responses(NamedTuple):
    """Some rows' responses and prior weights, in whole lanes."""

    family: int
    theta: float
    y: Vector
    prior: Vector


class Scores(NamedTuple):
    """What each row adds to Newton's step, which is least squares of `residual` on root · x."""

    root: VectorOut  # of the row's information about its η
    residual: VectorOut  # its score, over that root


@inline_routine
def starting_mean(family: int, y: float, prior: float) -> float:
    """Return a mean near y that every link of the family can take, as R's `mustart` is."""
    if family == BINOMIAL:
        return (prior * y + 0.5) / (prior + 1.0)
    return y + 0.1 if family == COUNTS else y


@inline_routine
def _variance(rows: Responses, y: Lanes, mean: Lanes, rest: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return the variance V, dV / dμ, and y − μ."""
    if rows.family == BINOMIAL:
        return mean * rest, rest - mean, y * rest - (1.0 - y) * mean
    if rows.family == COUNTS:
        excess = mean * (1.0 / rows.theta)
        return mean + mean * excess, 1.0 + 2.0 * excess, y - mean
    if rows.family == GAMMA:
        return mean * mean, 2.0 * mean, y - mean
    return spread(1.0), spread(0.0), y - mean


@inline_routine
def _unless_lost(mean: Lanes) -> Lanes:
    """Return NaN for a mean that its link has kept from 0, whose logarithm would be wrong."""
    return where(mean > 1e-129, mean, math.nan)


@inline_routine
def _times_log(y: Lanes, mean: Lanes) -> Lanes:
    """Return y log(y / μ), which is 0 at y = 0."""
    return y * log(where(y > 0.0, y / _unless_lost(mean), 1.0))


@inline_routine
def _half_deviance(rows: Responses, y: Lanes, mean: Lanes, rest: Lanes) -> Lanes:
    if rows.family == BINOMIAL:
        if anywhere((y > 0.0) & (y < 1.0)):
            return _times_log(y, mean) + _times_log(1.0 - y, rest)
        return -log(_unless_lost(where(y > 0.0, mean, rest)))
    if rows.family == COUNTS:
        if rows.theta == math.inf:
            return _times_log(y, mean) - (y - mean)
        ratio = (y - mean) / (mean + rows.theta)
        logs = where(ratio > -0.5, log1p(ratio), log((y + rows.theta) / (mean + rows.theta)))
        return _times_log(y, mean) - (y + rows.theta) * logs
    if rows.family == GAMMA:
        return (y - mean) / mean - log(y / _unless_lost(mean))
    return 0.5 * (y - mean) * (y - mean)


@routine
def deviance(rows: Responses, means: Means) -> float:
    """Return twice the log-likelihood that the means lose against μ = y, at a dispersion of 1."""
    sums = spread(0.0)
    for i in range(0, rows.y.size, WIDTH):
        prior, mean, rest = load(rows.prior, i), load(means.mean, i), load(means.complement, i)
        sums += where(prior > 0.0, prior * _half_deviance(rows, load(rows.y, i), mean, rest), 0.0)
    return float(2.0 * total(sums))


@routine
def score_rows(
    rows: Responses, means: Means, observed: bool, leverage: Vector | None, out: Scores
) -> None:
    """Find each row's score, with its `observed` or its expected information.

    Given the `leverage` h, the score is that of log L + ½ log det(information), which is Firth's
    correction under a canonical link. It gains ½ h · d log w / dη, for the expected information w.
    """
    for i in range(0, rows.y.size, WIDTH):
        prior, slope, bend = load(rows.prior, i), load(means.slope, i), load(means.bend, i)
        mean, rest = load(means.mean, i), load(means.complement, i)
        variance, rise, gap = _variance(rows, load(rows.y, i), mean, rest)
        ratio = slope / variance
        score, weight, drift = prior * gap * ratio, prior * slope * ratio, bend - ratio * rise
        if observed:
            curved = weight - score * drift
            weight = where(curved > 1e-8 * weight, curved, 1e-8 * weight)
        if leverage is not None:
            h = load(leverage, i)
            score += 0.5 * h * (bend + drift)
            if observed and rows.family == BINOMIAL:  # as if the row had h more trials
                weight += h * slope * ratio
        root = sqrt(weight)
        store(out.root, i, where(prior > 0.0, root, 0.0))
        store(out.residual, i, where(prior > 0.0, score / root, 0.0))


@routine
def least_on_boundary(rows: Responses, residual: Vector) -> float:
    """Return the least size of a residual whose y is at an end of the means' range."""
    least, top = math.inf, 1.0 if rows.family == BINOMIAL else math.inf
    for i in range(rows.y.size):
        is_at_end = (rows.prior[i] > 0.0) & ((rows.y[i] == 0.0) | (rows.y[i] == top))
        least = min(least, abs(residual[i]) if is_at_end else math.inf)
    return least
