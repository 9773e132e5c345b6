"""The variance function and the deviance of each family. A binomial y is a proportion."""

import math
from typing import NamedTuple

from ..arrays import Matrix, Vector, VectorOut
from ..jit.compiler import inline_routine, routine
from ..jit.elementary import log, log1p
from ..jit.lanes import (
    WIDTH,
    Lanes,
    absolute,
    anywhere,
    everywhere,
    load,
    spread,
    sqrt,
    store,
    total,
    where,
)
from .links import LOG, LOGIT, Means

# Counts have the variance μ + μ² / θ: they are negative binomial, and Poisson where θ is infinite.
NORMAL, BINOMIAL, COUNTS, GAMMA = range(4)
# The last rows of a block of whole lanes. log y is for counts and the gamma family, and 0 at y = 0.
RESPONSE, LOG_RESPONSE, PRIOR, OFFSET = -4, -3, -2, -1


class Responses(NamedTuple):
    """A block of rows, and their law."""

    family: int
    link: int
    theta: float
    block: Matrix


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
def _ratio(rows: Responses, slope: Lanes, variance: Lanes) -> Lanes:
    """Return slope / variance, which under a canonical link needs no division."""
    if rows.link == LOGIT or (
        rows.link == LOG and rows.family == COUNTS and rows.theta == math.inf
    ):
        return spread(1.0)
    return slope / variance


@inline_routine
def _unless_lost(mean: Lanes) -> Lanes:
    """Return NaN for a mean that its link has kept from 0, whose logarithm would be wrong."""
    return where(mean > 1e-129, mean, math.nan)


@inline_routine
def _times_log(y: Lanes, mean: Lanes) -> Lanes:
    """Return y log(y / μ), which is 0 at y = 0."""
    return y * log(where(y > 0.0, y / _unless_lost(mean), 1.0))


@routine
def _binomial_deviance(rows: Responses, means: Means) -> float:
    sums, product = spread(0.0), spread(1.0)
    for i in range(0, rows.block.shape[1], WIDTH):
        y, prior = load(rows.block[RESPONSE], i), load(rows.block[PRIOR], i)
        mean, rest = load(means.mean, i), load(means.complement, i)
        if everywhere((prior == 1.0) & ((y == 0.0) | (y == 1.0))):  # many rows share a logarithm
            product *= _unless_lost(where(y == 1.0, mean, rest))
            if anywhere(product < 1e-150):
                sums, product = sums - log(product), spread(1.0)
        else:
            both = _times_log(y, mean) + _times_log(1.0 - y, rest)
            sums += where(prior > 0.0, prior * both, 0.0)
    return float(2.0 * total(sums - log(product)))


@inline_routine
def log_shifted_ratio(y: Lanes, mean: Lanes, theta: float) -> Lanes:
    """Return log((y + θ) / (μ + θ)), to its last digit however large θ is."""
    gap = absolute(y - mean) / (where(y < mean, y, mean) + theta)
    return where(y < mean, -1.0, 1.0) * log1p(gap)


@routine
def deviance(rows: Responses, means: Means) -> float:
    """Return twice the log-likelihood that the means lose against μ = y, at a dispersion of 1."""
    if rows.family == BINOMIAL:
        return _binomial_deviance(rows, means)
    sums = spread(0.0)
    for i in range(0, rows.block.shape[1], WIDTH):
        y, prior, mean = (
            load(rows.block[RESPONSE], i),
            load(rows.block[PRIOR], i),
            load(means.mean, i),
        )
        half = 0.5 * (y - mean) * (y - mean)
        if rows.family != NORMAL:
            logs = load(means.eta, i) if rows.link == LOG else log(mean)
            ratio = where(y > 0.0, load(rows.block[LOG_RESPONSE], i) - logs, 0.0)
            if rows.family == GAMMA:
                half = (y - mean) / _unless_lost(mean) - ratio
            elif rows.theta == math.inf:
                half = y * ratio - (y - mean)
            else:
                half = y * ratio - (y + rows.theta) * log_shifted_ratio(y, mean, rows.theta)
        sums += where(prior > 0.0, prior * half, 0.0)
    return float(2.0 * total(sums))


@routine
def score_rows(
    rows: Responses, means: Means, observed: bool, leverage: Vector | None, out: Scores
) -> None:
    """Find each row's score, with its `observed` or its expected information.

    Given the `leverage` h, the score is that of log L + ½ log det(information), which is Firth's
    correction under a canonical link. It gains ½ h · d log w / dη, for the expected information w.
    """
    for i in range(0, rows.block.shape[1], WIDTH):
        prior, slope, bend = load(rows.block[PRIOR], i), load(means.slope, i), load(means.bend, i)
        mean, rest = load(means.mean, i), load(means.complement, i)
        variance, rise, gap = _variance(rows, load(rows.block[RESPONSE], i), mean, rest)
        ratio = _ratio(rows, slope, variance)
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
def plain_scores(rows: Responses, means: Means, out: VectorOut) -> None:
    """Find each row's score alone."""
    for i in range(0, rows.block.shape[1], WIDTH):
        prior, mean, rest = (
            load(rows.block[PRIOR], i),
            load(means.mean, i),
            load(means.complement, i),
        )
        variance, _, gap = _variance(rows, load(rows.block[RESPONSE], i), mean, rest)
        store(
            out,
            i,
            where(prior > 0.0, prior * gap * _ratio(rows, load(means.slope, i), variance), 0.0),
        )


@routine
def least_on_boundary(rows: Responses, residual: Vector) -> float:
    """Return the least size of a residual whose y is at an end of the means' range."""
    least, top = math.inf, 1.0 if rows.family == BINOMIAL else math.inf
    for i in range(rows.block.shape[1]):
        y = rows.block[RESPONSE, i]
        is_at_end = (rows.block[PRIOR, i] > 0.0) & ((y == 0.0) | (y == top))
        least = min(least, abs(residual[i]) if is_at_end else math.inf)
    return least
