"""The negative binomial's θ, by Newton's method on its profile likelihood.

log L is the saturated Poisson model's, less half the deviance, plus for each row an *excess* of
S(y + θ) − S(θ) − ½ log(1 + y / θ), where S is the error of Stirling's formula. Unlike a difference
of log-gamma functions, that keeps its digits as θ grows without bound.
"""

import math

from ..constants import NOT_CONVERGED, OK
from ..jit.compiler import inline_routine, routine
from ..jit.lanes import WIDTH, load, spread, total
from ..linalg.vectors import copy, fill
from .families import PRIOR, RESPONSE, log_shifted_ratio
from .newton import Aim, Null, maximise
from .rows import Blocks, Model, Outcomes, count_blocks, fetch, find_means
from .steps import Workspace

_SERIES_FROM = 12.0
# A sample is small up to so many rows for each coefficient.
_SMALL = 25


@inline_routine
def _stirling(x: float) -> tuple[float, float, float]:
    """Return S(x) = log Γ(x) − (x − ½) log x + x − ½ log 2π, and its two derivatives."""
    value = slope = curve = 0.0
    while x < _SERIES_FROM:
        gap, ratio = math.log1p(1.0 / x), 1.0 / (x * (x + 1.0))
        value, slope = value + (x + 0.5) * gap - 1.0, slope + gap - (x + 0.5) * ratio
        curve, x = curve + 0.5 * ratio * ratio, x + 1.0
    t = 1.0 / x
    s = t * t
    value += t * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    slope -= s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return value, slope, curve + t * s * (1 / 6 - s * (1 / 30 - s / 42))


@routine
def _excess(y: float, theta: float, base: tuple[float, float, float]) -> tuple[float, float, float]:
    """Return a row's excess and its two derivatives in θ, given `_stirling` of θ."""
    (value, slope, curve), share = _stirling(y + theta), 0.5 * y / (theta * (y + theta))
    value, slope = value - base[0] - 0.5 * math.log1p(y / theta), slope - base[1] + share
    return value, slope, curve - base[2] - share * (1.0 / theta + 1.0 / (y + theta))


@routine
def _derivatives(
    outcomes: Outcomes, model: Model, work: Blocks
) -> tuple[float, float, float, float]:
    """Return the excess, the two derivatives of log L in log θ, and the largest count."""
    theta, base, largest = model.theta, _stirling(model.theta), 1.0
    small = work.leverage[: min(work.leverage.size, 64)]  # the total weight of each small count
    fill(small, 0.0)
    excess = slope = curve = 0.0
    for b in range(count_blocks(outcomes, work)):
        block = work.loaded[fetch(outcomes, model, b, work)]
        find_means(outcomes.link, model, block, work)
        counts, priors, slopes, curves = block[RESPONSE], block[PRIOR], spread(0.0), spread(0.0)
        for i in range(0, counts.size, WIDTH):
            y, mean, prior = load(counts, i), load(work.means.mean, i), load(priors, i)
            u = (y - mean) / (mean + theta)
            logs = log_shifted_ratio(y, mean, theta)
            slopes, curves = slopes + prior * (logs - u), curves + prior * u * u / (y + theta)
        slope, curve = slope + total(slopes), curve + total(curves)
        for i in range(counts.size):
            largest = max(largest, counts[i])
            if counts[i] < small.size:
                small[int(counts[i])] += priors[i]
            else:
                own = _excess(counts[i], theta, base)
                excess, slope = excess + priors[i] * own[0], slope + priors[i] * own[1]
                curve += priors[i] * own[2]
    for count in range(1, small.size):
        if small[count]:
            own = _excess(count, theta, base)
            excess, slope = excess + small[count] * own[0], slope + small[count] * own[1]
            curve += small[count] * own[2]
    return excess, theta * slope, theta * (theta * curve + slope), largest


@routine
def _climb(
    outcomes: Outcomes, model: Model, free: int, aim: Aim, null: Null, work: Workspace
) -> tuple[int, float, float, float, float]:
    """Do as `maximise_with_shape` does, up to the first summit."""
    position, low, high = math.log(model.theta if model.theta < 10.0 else 1.0), -math.inf, math.inf
    last_position = last_slope = math.nan
    for _ in range(100):
        current = Model(model.r, model.used, model.beta, math.exp(position))
        status, deviance, penalty = maximise(outcomes, current, free, aim, null, work)
        if status == NOT_CONVERGED or current.theta == math.inf:
            return status, deviance, penalty, current.theta, 0.0
        excess, slope, curve, largest = _derivatives(outcomes, current, work.blocks)
        # In 1 / θ the likelihood is nearly a parabola, which tells whether it turns before 0.
        is_rising = slope > 0.0 and 2.0 * slope + curve > 0.0
        if current.theta > largest * (1e4 if is_rising else 1e9):
            position = math.inf
            continue
        if not is_rising and (slope * slope < -1e-16 * curve or high - low < 1e-10):
            return status, deviance, penalty, current.theta, excess
        low, high = (position, high) if slope > 0.0 else (low, position)
        if 1e-7 < abs(position - last_position) < 0.5:  # unlike `curve`, this lets the means move
            curve = (slope - last_slope) / (position - last_position)
        last_position, last_slope = position, slope
        step = math.copysign(3.0, slope) if is_rising or curve >= 0.0 else -slope / curve
        position += min(max(step, -2.0), 2.5)
        position = position if low < position < high else 0.5 * (low + high)
    return NOT_CONVERGED, math.nan, math.nan, math.nan, math.nan


@routine
def maximise_with_shape(
    outcomes: Outcomes, model: Model, free: int, aim: Aim, null: Null, work: Workspace
) -> tuple[int, float, float, float, float]:
    """Do as `maximise` does, with model.theta as a hint; also return θ and the excess.

    θ is infinite where the likelihood is highest at the Poisson model. That end can be a summit of
    its own, so the climb starts well short of it, and in a small sample the two are compared.
    """
    found = status, deviance, penalty, theta, excess = _climb(
        outcomes, model, free, aim, null, work
    )
    if status != OK or theta == math.inf or outcomes.Y.shape[1] > _SMALL * model.used.size:
        return found
    copy(model.beta, work.kept)
    limit = maximise(
        outcomes, Model(model.r, model.used, model.beta, math.inf), free, aim, null, work
    )
    if limit[0] == OK and limit[1] + limit[2] < deviance + penalty - 2.0 * excess:
        return OK, limit[1], limit[2], math.inf, 0.0
    copy(work.kept[: model.beta.size], model.beta)
    return found
