"""Sampling the bootstrap's limits exactly, without making every draw."""

import math

import numpy as np

from .arrays import MatrixOut, Vector, VectorOut
from .bootstrap import limit_share
from .compiler import counting_kernel, counting_routine, routine
from .lanes import WIDTH, load_first, store_first, where
from .student import normal_quantile, t_quantile, t_tails

# Rows of the workspace: each candidate's distribution function, and then the count of its draws
# at or below, at the bracket's two ends and at the point that splits it.
_LOW, _HIGH, _SPLIT, _COUNT = 0, 1, 2, 3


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


@counting_routine
def _binomial(rng: np.random.Generator, count: float, chance: float) -> float:
    if not 0.0 < chance < 1.0:
        return count if chance >= 1.0 else 0.0
    if count > 8.0:
        return float(rng.binomial(int(count), chance))
    hits = 0.0
    for _ in range(int(count)):
        hits += rng.random() < chance
    return hits


@counting_kernel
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
            draws * max(limit_share(level, side), 1e-300),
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
