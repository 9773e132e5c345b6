"""The published intervals of many mixtures at once: those that users bring, and an average's."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Cube, CubeOut, Indices, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver, kernel, routine
from ..jit.lanes import WIDTH, load_first, spread, total, where
from ..jit.memory import empty
from ..linalg.vectors import dot, fill, set_multiple
from .bootstrap import bootstrap_interval, bootstrap_limits
from .mata import Mixture, mata_limits
from .student import normal_quantile, t_tails
from .wald import wald_limits

VALID, BAD_ESTIMATE, BAD_SE, BAD_DF, BAD_WEIGHTS, BAD_THETA = range(6)
WEIGHT_SUM_TOLERANCE = 1e-6
# Past these a limit could overflow.
LARGEST, LEAST_DF = 1e300, 0.1


class Mixtures(NamedTuple):
    """The user's `Mixture` in each row; a single row serves for all."""

    estimates: Matrix
    se: Matrix
    df: Matrix
    weights: Matrix


@routine
def _within(values: Vector, least: float, most: float) -> bool:
    valid = True
    for i in range(values.size):
        valid &= (values[i] >= least) & (values[i] <= most)
    return valid


@routine
def _check(mixture: Mixture, shares: VectorOut) -> int:
    """Return any fault, and set `shares` to the weights, scaled to sum to 1 exactly."""
    estimates, se, df, weights = mixture
    whole = 0.0
    for m in range(weights.size):
        whole += weights[m]
    if not (_within(weights, 0.0, 2.0) and abs(whole - 1.0) <= WEIGHT_SUM_TOLERANCE):
        return BAD_WEIGHTS
    set_multiple(1.0 / whole, weights, shares)
    if not _within(df, LEAST_DF, math.inf):
        return BAD_DF
    if not _within(se, 0.0, LARGEST):
        return BAD_SE
    return VALID if _within(estimates, -LARGEST, LARGEST) else BAD_ESTIMATE


@routine
def _curve_at(point: float, mixture: Mixture, density: bool) -> float:
    (estimates, se, df, weights), sums = mixture, spread(0.0)
    for m in range(0, weights.size, WIDTH):
        left = weights.size - m
        gap, error = load_first(estimates, m, left) - point, load_first(se, m, left)
        smooth, weight = error > 1e-305, load_first(weights, m, left)
        freedom = where(smooth, load_first(df, m, left), math.inf)
        below, height = t_tails(where(smooth, gap / error, 0.0), freedom)
        if density:
            values = where(smooth, height / error, 0.0)
        else:
            values = where(smooth, below, where(gap <= 0.0, 1.0, 0.0))
        sums += where(weight > 0.0, weight * values, 0.0)
    return float(total(sums))


@driver
def evaluate_curve(
    first: int,
    last: int,
    given: Mixtures,
    density: bool,
    points: Vector,
    owners: Indices,
    out: VectorOut,
) -> int:
    """Set out[i] to the distribution function, or `density`, of mixture owners[i] at points[i].

    Returns any fault.
    """
    estimates, se, df, weights = given
    shares, checked = empty(weights.shape[1]), -1
    for i in range(first, last):
        r = owners[i]
        centres, errors, freedom = estimates[r % len(estimates)], se[r % len(se)], df[r % len(df)]
        fault = (
            VALID
            if r == checked
            else _check(Mixture(centres, errors, freedom, weights[r % len(weights)]), shares)
        )
        if fault or math.isnan(points[i]):
            return fault or BAD_THETA
        out[i], checked = (
            _curve_at(points[i], Mixture(centres, errors, freedom, shares), density),
            r,
        )
    return VALID


@routine
def _solve_given(
    first: int,
    last: int,
    given: Mixtures,
    level: float,
    critical: Matrix | None,
    shares: VectorOut,
    out: MatrixOut,
) -> int:
    estimates, se, df, weights = given
    tail = 0.5 * (1.0 - level)
    normal = normal_quantile(tail)
    for r in range(first, last):
        centres, errors, freedom = estimates[r % len(estimates)], se[r % len(se)], df[r % len(df)]
        fault = _check(Mixture(centres, errors, freedom, weights[r % len(weights)]), shares)
        if fault:
            return fault
        mixture, out[2, r] = Mixture(centres, errors, freedom, shares), dot(shares, centres)
        if critical is None:
            out[0, r], out[1, r] = mata_limits(mixture, tail, normal)
        else:
            out[0, r], out[1, r] = wald_limits(mixture, tail, normal, critical[r % len(critical)])
    return VALID


@driver
def solve_given(
    first: int, last: int, given: Mixtures, level: float, critical: Matrix | None, out: MatrixOut
) -> int:
    """Set out[:, r] to a mixture's limits and its mean; return any fault.

    They are Wald's if the `critical` values of its df are given, and else MATA's.
    """
    return _solve_given(first, last, given, level, critical, empty(given.weights.shape[1]), out)


@driver
def summarise_replicates(
    first: int, last: int, replicates: Cube, weights: Matrix, level: float, out: MatrixOut
) -> int:
    """Do as `solve_given` does, for mixtures of bootstrap replicates."""
    count, draws = replicates.shape[1], replicates.shape[2]
    shares, means, ones = empty(count), empty(count), empty(max(count, draws))
    fill(ones, 1.0)
    for r in range(first, last):
        for m in range(count):
            means[m] = dot(replicates[r, m], ones) / draws
        fault = _check(Mixture(means, ones, ones, weights[r % len(weights)]), shares)
        if fault:
            return fault
        out[0, r], out[1, r] = bootstrap_interval(replicates[r], shares, level)
        out[2, r] = dot(shares, means)
    return VALID


class Averaged(NamedTuple):
    """The weighted candidates of some replications, with a row for each contrast.

    Replication r owns entries starts[r] to starts[r + 1].
    """

    starts: Indices
    estimates: Matrix
    se: Matrix
    df: Vector
    weights: Vector


@kernel
def solve_averaged(
    averaged: Averaged, level: float, critical: Vector | None, limits: CubeOut
) -> None:
    """Compute limits (2, R, contrasts) as `solve_given` does; NaN where there are no weights."""
    (starts, estimates, se, df, weights), tail = averaged, 0.5 * (1.0 - level)
    normal = normal_quantile(tail)
    for r in range(starts.size - 1):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            mixture = Mixture(estimates[i, own], se[i, own], df[own], weights[own])
            if critical is None:
                lower, upper = mata_limits(mixture, tail, normal)
            else:
                lower, upper = wald_limits(mixture, tail, normal, critical[own])
            limits[0, r, i], limits[1, r, i] = lower, upper


@driver
def bootstrap_averaged(
    rng: np.random.Generator, draws: int, averaged: Averaged, level: float, limits: CubeOut
) -> None:
    """Compute bootstrap limits likewise, with fresh draws for each."""
    starts, estimates, se, df, weights = averaged
    work = empty(6, weights.size)
    for r in range(starts.size - 1):
        own = slice(starts[r], starts[r + 1])
        for i in range(len(estimates)):
            limits[0, r, i], limits[1, r, i] = bootstrap_limits(
                rng, draws, estimates[i, own], se[i, own], df[own], weights[own], level, work
            )
