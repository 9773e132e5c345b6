"""Finding out whether a likelihood has no maximum, and which terms are to blame.

It has none if some direction moves rows toward the end of the range at which their responses lie,
and moves no row otherwise. Such rows are *separated*.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import optimize

from ..data.compressed import Compressed
from ..data.schema import Schema
from ..kernels.arrays import Bools, Floats
from ..kernels.constants import DOUBTFUL, OK, UNPROVEN
from ..kernels.glm.models import STATUS, Entries
from ..support import options
from .likelihood import Likelihood, take

# A fit is beyond suspicion if no variance is more than so many times what it was in a working
# problem: under separation some grow to 1e14 and beyond.
_MOST_INFLATION = 1e8
# The linear programme starts on so many rows, and takes in the others as it finds them broken.
_ROWS_AT_ONCE = 500
_SLACK = 1e-6


class Design(NamedTuple):
    """A model's standardised columns, and the way in which each row may move: −1, 0 or 1."""

    X: Floats
    signs: Floats


def _design(likelihood: Likelihood, r: int, free: Bools) -> Design:
    rows, p = likelihood.arrays, free.size - 1
    live, y = rows.prior[r] > 0, rows.Y[r]
    X = likelihood.predictors(np.array([r]), np.eye(1 + p)[free], rows.X[r, live][None]).T
    X /= np.sqrt(np.mean(X * X, axis=0))
    return Design(X, (((y == 1) & likelihood.family.takes_trials) * 1.0 - (y == 0))[live])


def _direction(design: Design, costs: Floats) -> Floats | None:
    """Return the separating direction of the least weighted L1 norm, if there is any."""
    X, signs = design
    if not (count := np.count_nonzero(signs)):
        return None
    chosen, mean = np.arange(0, len(X), len(X) // _ROWS_AT_ONCE + 1), signs @ X / count
    while True:
        own, rows = signs[chosen], np.vstack([X[chosen], mean])
        lower, upper = np.where(own < 0, -np.inf, 0), np.where(own > 0, np.inf, 0)
        limits = optimize.LinearConstraint(np.hstack([rows, -rows]), [*lower, 1], [*upper, 1])
        if (found := optimize.milp(np.tile(costs, 2), constraints=limits).x) is None:
            return None
        direction: Floats = found[: costs.size] - found[costs.size :]
        moves = X @ direction
        broken = np.where(signs == 0, np.abs(moves), -signs * moves)
        broken[chosen] = 0.0
        if broken.max() <= _SLACK:
            return direction
        chosen = np.union1d(chosen, np.argsort(-broken)[:_ROWS_AT_ONCE])


def separating_terms(likelihood: Likelihood, r: int, free: Bools, schema: Schema) -> str:
    """Name few terms of a separated model that between them separate all the rows that can be."""
    (X, signs), numbers = _design(likelihood, r, free), np.flatnonzero(free)
    named = numbers == 0
    while (direction := _direction(Design(X, signs), np.where(named, 1e-4, 1.0))) is not None:
        named |= np.abs(direction) > _SLACK
        left = signs * (X @ direction) <= 10 * _SLACK
        X, signs = X[left], signs[left]
    terms = np.searchsorted(schema.term_starts, numbers[named & (numbers > 0)] - 1, "right") - 1
    return options.listing([schema.terms[t] for t in np.unique(terms)]) or "the intercept"


def find_separated(likelihood: Likelihood, data: Compressed, entries: Entries) -> Bools:
    """Mark the separated ones among models that were fitted to prove that they are not.

    The others that have converged become `OK`. `data` is the compression of the likelihood's
    columns.
    """
    status, separated = entries.figures[:, STATUS], np.zeros(entries.owners.size, bool)
    if (unproven := np.flatnonzero(status == UNPROVEN)).size:
        roots, _ = likelihood.invert_information(take(entries, unproven))
        owners = entries.owners[unproven]
        inflation = ((roots[:, :, 1:] @ data.arrays.factor[owners].mT) ** 2).sum(axis=(1, 2))
        inflation += (roots[:, :, 0] ** 2).sum(axis=1) * data.facts.weight[owners]
        status[unproven[inflation < _MOST_INFLATION]] = OK
    for e in np.flatnonzero(status) if likelihood.family.can_separate else ():
        free = entries.free[e]
        design = _design(likelihood, entries.owners[e], free)
        separated[e] = _direction(design, np.ones(np.count_nonzero(free))) is not None
    status[np.isin(status, (UNPROVEN, DOUBTFUL)) & ~separated] = OK
    return separated


def describe(terms: str) -> str:
    """Say what separation by some terms means."""
    return (
        f"the data are separated by {terms}: some responses are predicted perfectly, as for a "
        "level with only zeros or only ones, so maximum likelihood gives infinite estimates"
    )
