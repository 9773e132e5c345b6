"""The links between a mean μ and its linear predictor η."""

import math
from typing import NamedTuple

from ..arrays import VectorOut
from ..inference.student import normal_quantile
from ..jit.compiler import driver, inline_routine, routine
from ..jit.elementary import erfcx, exp, expm1
from ..jit.lanes import WIDTH, Lanes, absolute, load, spread, store, where
from ..linalg.vectors import aligned_empty, copy, fill

IDENTITY, LOGIT, PROBIT, CLOGLOG, LOG, INVERSE = range(6)
# A mean stays e to this power from 0 and 1, and is infinite past it, so that it can be squared.
_FARTHEST = 300.0


class Means(NamedTuple):
    """Some rows' linear predictors and their means, in whole lanes."""

    eta: VectorOut
    mean: VectorOut
    complement: VectorOut  # 1 − μ to its last digit, for a probability
    slope: VectorOut  # dμ / dη
    bend: VectorOut  # d log(slope) / dη


@inline_routine
def _within(x: Lanes, bound: float) -> Lanes:
    return where(x > bound, bound, where(x < -bound, -bound, x))


@inline_routine
def _invert(link: int, eta: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    if link == LOGIT:
        odds = exp(_within(eta, _FARTHEST))
        complement = 1.0 / (1.0 + odds)
        mean = odds * complement
        return mean, complement, mean * complement, complement - mean
    if link == LOG:
        mean = where(eta > _FARTHEST, math.inf, exp(_within(eta, _FARTHEST)))
        return mean, 1.0 - mean, mean, spread(1.0)
    if link == PROBIT:
        x = _within(eta, math.sqrt(2.0 * _FARTHEST))
        bell = exp(-0.5 * x * x)
        tail = 0.5 * bell * erfcx(absolute(x) * math.sqrt(0.5))
        mean, complement = where(x < 0.0, tail, 1.0 - tail), where(x < 0.0, 1.0 - tail, tail)
        return mean, complement, bell * (1.0 / math.sqrt(2.0 * math.pi)), -x
    if link == CLOGLOG:
        hazard = _within(exp(_within(eta, _FARTHEST)), _FARTHEST)
        complement = exp(-hazard)
        return -expm1(-hazard, complement), complement, hazard * complement, 1.0 - hazard
    if link == INVERSE:
        mean = where(eta > 0.0, 1.0 / eta, math.nan)
        return mean, 1.0 - mean, -mean * mean, -2.0 * mean
    return eta, 1.0 - eta, spread(1.0), spread(0.0)


@routine
def invert_link(link: int, out: Means) -> None:
    """Find the means at out.eta; NaN where there is none."""
    for i in range(0, out.eta.size, WIDTH):
        mean, complement, slope, bend = _invert(link, load(out.eta, i))
        store(out.mean, i, mean)
        store(out.complement, i, complement)
        store(out.slope, i, slope)
        store(out.bend, i, bend)


@routine
def apply_link(link: int, mean: float) -> float:
    """Return the linear predictor of a mean."""
    if link == LOGIT:
        return math.log(mean / (1.0 - mean))
    if link == LOG:
        return math.log(mean)
    if link == PROBIT:
        return math.copysign(normal_quantile(min(mean, 1.0 - mean)), mean - 0.5)
    if link == CLOGLOG:
        return math.log(-math.log1p(-mean))
    return 1.0 / mean if link == INVERSE else mean


@driver
def to_means(first: int, last: int, link: int, values: VectorOut) -> None:
    """Turn some linear predictors into their means."""
    work = aligned_empty(5, min(last - first, 512))
    means = Means(work[0], work[1], work[2], work[3], work[4])
    fill(means.eta, 1.0)
    for start in range(first, last, 512):
        own = values[start : min(start + 512, last)]
        copy(own, means.eta)
        invert_link(link, means)
        copy(means.mean[: own.size], own)
