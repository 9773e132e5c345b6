"""The published intervals, from candidates' estimates, standard errors and weights (..., M)."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr, ndtri, stdtr, stdtrit

from .arrays import column, pick
from .roots import increasing_root


class Interval(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray


def quantile(df, probability):
    return ndtri(probability) if df is None else stdtrit(df, probability)


def t_interval(estimate, se, df, level):
    half = quantile(df, (1 + level) / 2) * se
    return Interval(estimate - half, estimate + half)


def wald_interval(estimates, se, weights, *, df=None, level=0.95):
    mean = np.vecdot(weights, estimates)
    widened = se * quantile(df, (1 + level) / 2) / ndtri((1 + level) / 2)
    variance = np.vecdot(weights, widened**2 + (estimates - column(mean)) ** 2)
    return t_interval(mean, np.sqrt(variance), None, level)


def mata_cdf(theta, estimates, se, weights, *, df=None):
    distance = column(theta) - estimates
    point_mass = np.where(distance >= 0, np.inf, -np.inf)
    scores = np.divide(distance, se, out=point_mass, where=se > 0)
    return np.vecdot(weights, ndtr(scores) if df is None else stdtr(df, scores))


def mata_pdf(theta, estimates, se, weights, *, df=None):
    squared = ((column(theta) - estimates) / se) ** 2
    if df is None:
        density = np.exp(-squared / 2) / np.sqrt(2 * np.pi)
    else:
        height = np.exp(gammaln((df + 1) / 2) - gammaln(df / 2)) / np.sqrt(df * np.pi)
        density = height * (1 + squared / df) ** (-(df + 1) / 2)
    return np.vecdot(weights, density / se)


def weighted_only(weights, *others):
    """Keep as many candidates as the problem with the most non-zero weights needs."""
    if weights.all():
        return weights, *others
    weights, *others = np.broadcast_arrays(weights, *others)
    order = np.argsort(-weights, axis=-1)[..., : np.count_nonzero(weights, axis=-1).max()]
    return [np.take_along_axis(values, order, axis=-1) for values in (weights, *others)]


def mata_interval(estimates, se, weights, *, df=None, level=0.95):
    if df is None:
        weights, estimates, se = weighted_only(weights, estimates, se)
    else:
        weights, estimates, se, df = weighted_only(weights, estimates, se, df)
    tail = (1 - level) / 2
    # The upper limit is the lower limit of the mirror image.
    estimates = np.stack([estimates, -estimates])
    normal, heaviest = ndtri(tail), quantile(None if df is None else np.min(df), tail)
    low = (estimates + heaviest * se).min(axis=-1)
    high = (estimates + normal * se).max(axis=-1)

    def cdf(theta):
        return mata_cdf(theta, estimates, se, weights, df=df)

    if not se.all():
        atom = pick(estimates, np.broadcast_to((weights * (se == 0)).argmax(-1), low.shape))
        mass = np.vecdot(weights, (se == 0) & (estimates == column(atom)))
        above = cdf(atom)
        jumps = (above - mass < tail) & (tail <= above)
        low, high = np.where(jumps, atom, low), np.where(jumps, atom, high)

    def excess(theta):
        """Measure on the normal scale, where the function is nearly straight."""
        return ndtri(np.clip(cdf(theta), 1e-300, 1 - 1e-16)) - normal

    mean = np.vecdot(weights, estimates)
    spread = np.sqrt(np.vecdot(weights, se**2 + (estimates - column(mean)) ** 2))
    slope = 1 / np.maximum(spread, 1e-300)
    lower, mirrored = increasing_root(
        excess, low, high, mean + normal * spread, slope, 1e-12 * spread
    )
    return Interval(lower, -mirrored)


def bootstrap_interval(replicates, weights, *, level=0.95):
    """Take the generalised inverse of the weighted mixture of replicates (..., M, draws)."""
    draws = replicates.shape[-1]
    pooled = replicates.reshape(*replicates.shape[:-2], -1)
    order = np.argsort(pooled, axis=-1)
    weights = np.broadcast_to(weights, replicates.shape[:-1])
    cdf = np.take_along_axis(weights, order // draws, axis=-1).cumsum(axis=-1) / draws
    # 25 draws of 1,000 reach 2.5%, whichever way the two sides were rounded.
    places = ((cdf < tail - 1e-12).sum(axis=-1) for tail in ((1 - level) / 2, (1 + level) / 2))
    return Interval(*(pick(pooled, pick(order, place)) for place in places))


def parametric_bootstrap(estimates, se, weights, *, df=None, level=0.95, draws=1000, rng=None):
    """Draw each refit from its exact distribution; with `df`, this is the bootstrap-t."""
    rng = np.random.default_rng(rng)
    if df is None:
        weights, estimates, se = weighted_only(weights, estimates, se)
        noise = rng.standard_normal((*estimates.shape, draws))
    else:
        weights, estimates, se, df = weighted_only(weights, estimates, se, df)
        noise = -rng.standard_t(column(df), (*estimates.shape, draws))
    return bootstrap_interval(column(estimates) + column(se) * noise, weights, level=level)
