"""The parametric bootstrap, with no refits: in a normal linear model their law is known."""

import math

import numpy as np

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, driver, kernel, routine
from ..jit.lanes import WIDTH, from_lane, load_first, pick, spread, store_first, total, where
from .student import normal_quantile, t_quantile, t_tails

# Rows of the workspace of `bootstrap_limits`: each candidate's distribution function, and then the
# count of its draws at or below, at the bracket's two ends and at the point that splits it.
_LOW, _HIGH, _SPLIT, _COUNT = 0, 1, 2, 3


@routine
def _limit_share(level: float, side: float) -> float:
    """Return the share of the draws that lies at or below a limit."""
    # The margin keeps 25 of 1,000 a share of 0.025, however the level was rounded.
    return 0.5 + 0.5 * side * level - 1e-13


@driver
def bootstrap_draws(
    rng: np.random.Generator, estimates: Vector, se: Vector, df: Vector, replicates: MatrixOut
) -> None:
    """Draw each candidate's bootstrap estimates.

    Parameters
    ----------
    rng : numpy.random.Generator
        Never share one between threads.
    estimates, se, df : ndarray of shape (M,)
        Infinite `df` draws estimate + se · N(0, 1), the percentile bootstrap; finite `df` draws
        the studentized estimate − se · t*.
    replicates : ndarray of shape (M, draws)
        Receives the draws.
    """
    for m in range(len(replicates)):
        for i in range(replicates.shape[1]):
            noise = rng.standard_normal() if df[m] == math.inf else -rng.standard_t(df[m])
            replicates[m, i] = estimates[m] + se[m] * noise


@routine
def _split(x: float, replicates: Matrix, weights: Vector) -> tuple[float, float, float]:
    """Return the mixture's mass at or below x, and the nearest replicates on each side of x."""
    draws, mass, below, above = replicates.shape[1], 0.0, spread(-math.inf), spread(math.inf)
    for row in range(weights.size):
        count = spread(0.0)
        for i in range(0, draws if weights[row] > 0.0 else 0, WIDTH):
            values = where(
                from_lane(draws - i), math.nan, load_first(replicates[row], i, draws - i)
            )
            left, right = where(values <= x, values, -math.inf), where(values > x, values, math.inf)
            below, above = where(left > below, left, below), where(right < above, right, above)
            count += where(values <= x, 1.0, 0.0)
        mass += weights[row] * total(count) / draws
    nearest_below, nearest_above = -math.inf, math.inf
    for lane in range(WIDTH):
        nearest_below = max(nearest_below, pick(below, lane))
        nearest_above = min(nearest_above, pick(above, lane))
    return mass, nearest_below, nearest_above


@kernel
def bootstrap_interval(replicates: Matrix, weights: Vector, level: float) -> tuple[float, float]:
    """Find the (1 ∓ level) / 2 quantiles of a weighted mixture of empirical distributions.

    They solve Σ w Ĝ(θ) = (1 ∓ level) / 2, for each candidate's bootstrap distribution Ĝ (Li and Zou
    2024, section 2.4).

    Parameters
    ----------
    replicates : ndarray of shape (M, draws)
        Finite bootstrap estimates. They are neither sorted nor copied.
    weights : ndarray of shape (M,)
        The weight of each row.
    level : float
        The confidence level, in (0, 1).

    Returns
    -------
    lower, upper : float
        The smallest replicates at which the mixture's distribution function reaches each share.
    """
    whole, largest, _ = _split(math.inf, replicates, weights)
    if not whole > 0.0:
        return math.nan, math.nan
    lower = low = _split(-math.inf, replicates, weights)[2]
    for side in (-1.0, 1.0):
        share, high, lower = whole * _limit_share(level, side), largest, low
        while low < high:
            middle = 0.5 * low + 0.5 * high
            mass, below, above = _split(middle if middle < high else low, replicates, weights)
            low, high = (low, below) if mass >= share else (above, high)
    return lower, low


@routine
def _distribution(x: float, estimates: Vector, se: Vector, df: Vector, out: VectorOut) -> None:
    for m in range(0, se.size, WIDTH):
        left = se.size - m
        gap, error = load_first(estimates, m, left) - x, load_first(se, m, left)
        smooth = error > 0.0
        below, _ = t_tails(
            where(smooth, gap / error, 0.0), where(smooth, load_first(df, m, left), math.inf)
        )
        store_first(out, m, left, where(smooth, below, where(gap <= 0.0, 1.0, 0.0)))


@allocating_routine
def _binomial(rng: np.random.Generator, count: float, chance: float) -> float:
    if not 0.0 < chance < 1.0:
        return count if chance >= 1.0 else 0.0
    if count > 8.0:
        return float(rng.binomial(int(count), chance))
    hits = 0.0
    for _ in range(int(count)):
        hits += rng.random() < chance
    return hits


@driver
def bootstrap_limits(
    rng: np.random.Generator,
    draws: int,
    estimates: Vector,
    se: Vector,
    df: Vector,
    weights: Vector,
    level: float,
    work: MatrixOut,
) -> tuple[float, float]:
    """Sample the limits that `bootstrap_draws` and `bootstrap_interval` give, in log(draws) steps.

    Only the draws that decide a limit are made. Of a candidate's draws in a bracket, the number
    below any point is binomial, so the bracket is split until it holds one draw.

    Parameters
    ----------
    rng, estimates, se, df
        As for `bootstrap_draws`.
    draws : int
        The number of draws for each candidate.
    weights : ndarray of shape (M,)
        The candidates' weights.
    level : float
        The confidence level, in (0, 1).
    work : ndarray of shape (6, M) or wider
        Overwritten.

    Returns
    -------
    lower, upper : float
    """
    size, centre, width = weights.size, 0.0, 0.0
    for m in range(size):
        centre += weights[m] * estimates[m]
        work[_LOW, m] = work[_COUNT + _LOW, m] = 0.0
    for m in range(size):
        width += weights[m] * (se[m] + 0.4 * abs(estimates[m] - centre))
    if not (size and width < math.inf):
        return math.nan, math.nan
    reach = width * normal_quantile(0.5 * (1.0 - level))
    lower = found = -math.inf
    below = 0.0
    for side in (-1.0, 1.0):
        goal, lower, low, high = (
            draws * max(_limit_share(level, side), 1e-300),
            found,
            found,
            math.inf,
        )
        if below >= goal:  # one draw is both limits
            break
        for m in range(size):
            work[_HIGH, m], work[_COUNT + _HIGH, m] = 1.0, draws
        x = max(centre + side * reach, low)
        stride = 0.2 * width + 1e-15 * abs(centre) + 1e-300
        above = float(draws)
        while True:
            _distribution(x, estimates, se, df, work[_SPLIT])
            mass = 0.0
            for m in range(size):
                inside = work[_COUNT + _HIGH, m] - work[_COUNT + _LOW, m]
                chance = (work[_SPLIT, m] - work[_LOW, m]) / (work[_HIGH, m] - work[_LOW, m])
                hits = _binomial(rng, inside, chance) if inside else 0.0
                work[_COUNT + _SPLIT, m] = work[_COUNT + _LOW, m] + hits
                mass += weights[m] * work[_COUNT + _SPLIT, m]
            end = _HIGH if mass >= goal else _LOW
            low, below, high, above = (
                (low, below, x, mass) if end == _HIGH else (x, mass, high, above)
            )
            # Point masses in one place count as one draw.
            distinct, last, point = 0.0, 0, math.nan
            for m in range(size):
                work[end, m], work[_COUNT + end, m] = work[_SPLIT, m], work[_COUNT + _SPLIT, m]
                inside = work[_COUNT + _HIGH, m] - work[_COUNT + _LOW, m]
                if inside and weights[m] > 0.0:
                    distinct = distinct + (inside if se[m] else 1.0 * (estimates[m] != point))
                    last = m
                    point = point if se[m] else estimates[m]
            if high - low == math.inf:
                x, stride = x - stride if end == _HIGH else x + stride, 2.0 * stride
            else:
                x = low + (high - low) * min(max((goal - below) / (above - below), 0.2), 0.8)
            if distinct <= 1.0 or not low < x < high:
                break
        found = high if distinct > 1.0 else estimates[last]
        if distinct == 1.0 and se[last]:
            share = work[_LOW, last] + rng.random() * (work[_HIGH, last] - work[_LOW, last])
            tail = max(min(share, 1.0 - share), 1e-17)
            t = math.copysign(t_quantile(tail, df[last], normal_quantile(tail)), share - 0.5)
            found = min(max(estimates[last] + se[last] * t, low), high)
        # Given the lower limit and the counts up to it, the other draws are independent beyond it.
        _distribution(found, estimates, se, df, work[_LOW])
        for m in range(size):
            work[_COUNT + _LOW, m] = work[_COUNT + _HIGH, m]
        below = above
    return lower, found
