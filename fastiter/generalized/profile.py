"""Profile-likelihood intervals."""

from dataclasses import replace

import numpy as np

from ..inference.exact import critical
from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.compression.layout import OFFSET, ORIGIN
from ..kernels.glm.models import DEVIANCE, PENALTY, Entries
from .full_model import FullModel, whole_model
from .likelihood import Likelihood, take

_MOST_STEPS, _TOLERANCE = 80, 1e-8


def _value(entries: Entries) -> Floats:
    return entries.figures[:, DEVIANCE] + entries.figures[:, PENALTY]


def _limits(
    likelihood: Likelihood, best: Entries, owners: Ints, held: Ints, rise: Floats, firth: bool
) -> Entries:
    """Return the fits with a coefficient `held` where the deviance has risen by `rise` squared.

    The sign of `rise` gives the side. The root of that increase is nearly linear in the
    coefficient, so a bracketed secant search takes few steps.
    """
    roots, numbers = likelihood.invert_information(best)[0], np.arange(owners.size)
    # Under a quadratic likelihood, all the coefficients would end this far from their best.
    moves = (roots.mT @ roots)[owners, held]
    moves *= (rise / np.sqrt(moves[numbers, held]))[:, None]
    centre, lowest, found = best.beta[owners], _value(best)[owners], take(best, owners)
    found.free[numbers, held] = False
    x, last_x, last_ratio = np.ones(owners.size), np.zeros(owners.size), np.zeros(owners.size)
    low, high = np.zeros(owners.size), np.full(owners.size, np.inf)
    for _ in range(_MOST_STEPS):
        if not numbers.size:
            return found
        at, trial = x[numbers], take(found, numbers)
        trial.beta[:] = centre[numbers] + at[:, None] * moves[numbers]
        likelihood.fit(trial, firth=firth, holds_theta=True)
        ratio = np.sqrt(np.maximum(_value(trial) - lowest[numbers], 0)) / np.abs(rise[numbers])
        found.beta[numbers], fitted = trial.beta, np.isfinite(ratio)
        moves[numbers[fitted]] = ((trial.beta - centre[numbers]) / at[:, None])[fitted]
        low[numbers], high[numbers] = np.where(ratio < 1, [at, high[numbers]], [low[numbers], at])
        with np.errstate(divide="ignore", invalid="ignore"):
            step = (1 - ratio) * (at - last_x[numbers]) / (ratio - last_ratio[numbers])
        top = np.minimum(high[numbers], 4 * at)
        is_inside = (low[numbers] < at + step) & (at + step < top)
        x[numbers] = np.where(is_inside, at + step, (low[numbers] + top) / 2)
        last_x[numbers], last_ratio[numbers] = at, ratio
        is_close = np.fmin(np.abs(step), top - low[numbers]) < _TOLERANCE * at
        numbers = numbers[~is_close]
    found.beta[numbers] = np.nan
    return found


def profile_limits(full: FullModel, firth: bool, wanted: Bools, level: float) -> Floats:
    """Return the limits of the `wanted` parameters, (2, R, parameters), and NaN for the others."""
    likelihood, intercept = full.checked_likelihood(), full.data.schema.intercept
    best = likelihood.fit(whole_model(full.data, full.theta), firth=firth, holds_theta=True)
    rise = critical(level, np.array([np.inf])) * np.sqrt(full.covariance.dispersion)
    limits = np.full((2, *wanted.shape), np.nan)
    # The intercept is a coefficient only beside columns that are not centred.
    columns, params = likelihood.columns.copy(), likelihood.to_user(best.owners, best.beta, True)
    columns[:, [ORIGIN, OFFSET]] = 0.0
    raw = best._replace(beta=np.column_stack([params[:, 0], best.beta[:, 1:]]))
    is_intercept = np.arange(wanted.shape[1]) < intercept
    for own, start, chosen in (
        (replace(likelihood, columns=columns), raw, is_intercept),
        (likelihood, best, ~is_intercept),
    ):
        owners, which, sides = np.nonzero(np.stack([wanted & chosen] * 2, axis=2))
        signed = rise[owners] * (2 * sides - 1)
        found = _limits(own, start, owners, which + (not intercept), signed, firth)
        values = own.to_user(owners, found.beta, intercept)
        limits[sides, owners, which] = values[np.arange(owners.size), which]
    return limits
