"""The published intervals of many mixtures at once: those that users bring, and an average's."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Cube, CubeOut, Indices, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver, inline_routine, kernel, routine
from ..jit.lanes import WIDTH, entry, load, load_first, spread, store, total, where
from ..jit.memory import empty
from ..linalg.vectors import aligned_empty, dot, fill, set_multiple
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


@inline_routine
def _row(values: Matrix, r: int) -> int:
    """Return the row that serves mixture r."""
    return min(r, len(values) - 1)


@routine
def _within(values: Matrix, first: int, last: int, least: float, most: float) -> bool:
    width, valid = values.shape[1], True
    for i in range(_row(values, first) * width, (_row(values, last - 1) + 1) * width):
        valid &= (entry(values, i) >= least) & (entry(values, i) <= most)
    return valid


@inline_routine
def _total(weights: Matrix, r: int) -> float:
    sums, width = spread(0.0), weights.shape[1]
    for m in range(0, width, WIDTH):
        sums += load_first(weights, _row(weights, r) * width + m, width - m)
    return float(total(sums))


@routine
def _fault(given: Mixtures, first: int, last: int) -> int:
    """Return what is wrong with some of the mixtures, if anything."""
    estimates, se, df, weights = given
    valid = _within(weights, first, last, 0.0, 2.0)
    for r in range(_row(weights, first), _row(weights, last - 1) + 1):
        valid &= abs(_total(weights, r) - 1.0) <= WEIGHT_SUM_TOLERANCE
    if not valid:
        return BAD_WEIGHTS
    if not _within(df, first, last, LEAST_DF, math.inf):
        return BAD_DF
    if not _within(se, first, last, 0.0, LARGEST):
        return BAD_SE
    return VALID if _within(estimates, first, last, -LARGEST, LARGEST) else BAD_ESTIMATE


@routine
def _curve_at(
    given: Mixtures,
    density: bool,
    points: Vector,
    owners: Indices,
    work: MatrixOut,
    out: VectorOut,
) -> None:
    """Lay the candidates of a few points end to end, so that short mixtures fill the lanes too."""
    (estimates, se, df, weights), count = given, given.weights.shape[1]
    gaps, errors, freedoms, values = work[0], work[1], work[2], work[3]
    for i in range(points.size):
        r = owners[i]
        for m in range(count):
            gaps[i * count + m] = estimates[_row(estimates, r), m] - points[i]
            errors[i * count + m] = se[_row(se, r), m]
            freedoms[i * count + m] = df[_row(df, r), m]
    for at in range(0, points.size * count, WIDTH):
        gap, error = load(gaps, at), load_first(errors, at, points.size * count - at)
        smooth = error > 1e-305
        freedom = where(smooth, load(freedoms, at), math.inf)
        below, height = t_tails(where(smooth, gap / error, 0.0), freedom)
        if density:
            store(values, at, where(smooth, height / error, 0.0))
        else:
            store(values, at, where(smooth, below, where(gap <= 0.0, 1.0, 0.0)))
    for i in range(points.size):
        own, sums, whole = _row(weights, owners[i]), 0.0, 0.0
        for m in range(count):
            sums += weights[own, m] * values[i * count + m] if weights[own, m] else 0.0
            whole += weights[own, m]
        out[i] = sums / whole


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
    lowest, highest, known = 2**62, 0, True
    for i in range(first, last):
        lowest, highest = min(lowest, owners[i]), max(highest, owners[i])
        known &= not math.isnan(points[i])
    fault = _fault(given, lowest, highest + 1) if last > first else VALID
    if fault or not known:
        return fault or BAD_THETA
    step = max(32 * WIDTH // given.weights.shape[1], 1)
    work = aligned_empty(4, step * given.weights.shape[1])
    for start in range(first, last, step):
        own = slice(start, min(start + step, last))
        _curve_at(given, density, points[own], owners[own], work, out[own])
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
) -> None:
    estimates, se, df, weights = given
    tail = 0.5 * (1.0 - level)
    normal = normal_quantile(tail)
    for r in range(first, last):
        centres, scale, mean = estimates[_row(estimates, r)], 1.0 / _total(weights, r), 0.0
        for m in range(shares.size):
            shares[m] = scale * weights[_row(weights, r), m]
            mean += shares[m] * centres[m]
        mixture, out[2, r] = Mixture(centres, se[_row(se, r)], df[_row(df, r)], shares), mean
        if critical is None:
            out[0, r], out[1, r] = mata_limits(mixture, tail, normal)
        else:
            out[0, r], out[1, r] = wald_limits(mixture, tail, normal, critical[_row(df, r)])


@driver
def solve_given(
    first: int, last: int, given: Mixtures, level: float, critical: Matrix | None, out: MatrixOut
) -> int:
    """Set out[:, r] to a mixture's limits and its mean; return any fault.

    They are Wald's if the `critical` values of its df are given, and else MATA's.
    """
    fault = _fault(given, first, last) if last > first else VALID
    if not fault:
        _solve_given(first, last, given, level, critical, empty(given.weights.shape[1]), out)
    return fault


@driver
def summarise_replicates(
    first: int, last: int, replicates: Cube, weights: Matrix, level: float, out: MatrixOut
) -> int:
    """Do as `solve_given` does, for mixtures of bootstrap replicates."""
    count, draws = replicates.shape[1], replicates.shape[2]
    shares, means, ones = empty(count), empty(1, count), empty(1, draws)
    fill(ones[0], 1.0)
    for r in range(first, last):
        for m in range(count):
            means[0, m] = dot(replicates[r, m], ones[0]) / draws
        fault = _fault(Mixtures(means, ones, ones, weights), r, r + 1)
        if fault:
            return fault
        set_multiple(1.0 / _total(weights, r), weights[_row(weights, r)], shares)
        out[0, r], out[1, r] = bootstrap_interval(replicates[r], shares, level)
        out[2, r] = dot(shares, means[0])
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
