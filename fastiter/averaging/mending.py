"""Mending the Mallows weights of generalized linear models where the working problem misjudges.

That problem describes the likelihood only near the full model. It understates a huge effect, as
Wald's statistic does, and is blind to what a distant candidate's means do to rows of little weight.
So each average's real deviance is checked. Where it is far worse than was foreseen, the candidates
that have weight under this penalty or a lighter one are weighed again, with a real deviance in
place of the working RSS. That is the deviance of held-out rows, since near separation the fitted
rows' would favour the largest models.
"""

import numpy as np

from ..generalized.full_model import FullModel
from ..generalized.likelihood import Likelihood, take
from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.glm.models import Entries
from ..support.workers import spans
from .protocol import MallowsProblem

# The deviance may pass the full model's by this multiple of what was foreseen, and so many σ² more.
_TOLERATED_RATIO, _TOLERATED_EXCESS = 2.0, 8.0
_ROWS_AT_ONCE = 4096
LIGHTER_PENALTIES = 1 / 4, 1 / 16, 1 / 64, 1e-6
_MOST_FROM_EACH, _MOST_STEPS, _MOST_LEVERAGE = 16, 50, 0.99


def misjudged(problem: MallowsProblem, weights: Floats, excess: Floats, sigma2: Floats) -> Bools:
    """Mark the replications whose deviance passes the full model's by too great an `excess`."""
    left = np.vecmat(weights, problem.residuals)
    tolerated = _TOLERATED_RATIO * np.vecdot(left, left) + _TOLERATED_EXCESS * sigma2
    wrong: Bools = ~(excess <= tolerated) & ~np.isnan(weights[:, 0])
    return wrong


def pool(problem: MallowsProblem, weights: Floats) -> Ints:
    """Return the candidates to weigh again, for a problem of one replication."""
    path = [weights]
    path += [problem._replace(variance=problem.variance * s).solve()[0] for s in LIGHTER_PENALTIES]
    weighted = ((own, np.flatnonzero(own > 0)) for own in path)
    return np.unique(np.hstack([m[np.argsort(-own[m])[:_MOST_FROM_EACH]] for own, m in weighted]))


def _held_out_means(likelihood: Likelihood, fit: Entries) -> Floats:
    """Return a model's mean at each row, had it taken one Newton step without that row."""
    (responses,), (roots,), _ = likelihood.linearise(fit)
    r, vectors = fit.owners[0], np.vstack([fit.beta, likelihood.invert_information(fit)[0][0]])
    predictors, leverage = np.empty((2, roots.size))
    for start, stop in spans(roots.size, _ROWS_AT_ONCE):
        own = slice(start, stop)
        values = likelihood.predictors(fit.owners, vectors, likelihood.X[:, own])
        predictors[own], leverage[own] = values[0], ((values[1:] * roots[own]) ** 2).sum(axis=0)
    leverage = np.minimum(leverage, _MOST_LEVERAGE)
    held_out = predictors - leverage / (1 - leverage) * (responses - predictors)
    means = likelihood.family.means(np.array([held_out, predictors]) + likelihood.arrays.offset[r])
    return np.where(roots > 0, np.where(means[0] < 1e100, *means), 0.5)


def held_out_weights(problem: MallowsProblem, full: FullModel, fits: Entries) -> Floats:
    """Weigh some fits of one replication, by scoring with step halving."""
    (linear,), (quadratic,), a = problem.linear, problem.quadratic, problem.l2_ratio
    likelihood, own = full.likelihood, slice(fits.owners[0], fits.owners[0] + 1)
    y, (scale,) = likelihood.Y[own], full.data.responses.scale[own]
    each = np.arange(linear.size)[:, None]
    means = np.array([_held_out_means(likelihood, take(fits, m)) for m in each])
    if not np.isfinite(means).all():
        return np.full(len(means), np.nan)

    def value(w: Floats) -> tuple[Floats, float]:
        roots, (deviance,) = likelihood.judge(own, w[None] @ means, full.theta[own])
        penalty = problem.variance[0] * ((1 - a) * linear @ w + a * quadratic @ w**2)
        return roots * scale, deviance * scale**2 / 2 + penalty

    weights = np.full(len(means), 1 / len(means))
    roots, lowest = value(weights)
    for _ in range(_MOST_STEPS):
        residuals = np.linalg.qr(((y - means) * roots).T, mode="r").T
        target = problem._replace(residuals=np.ascontiguousarray(residuals)[None]).solve()[0]
        for share in 0.5 ** np.arange(20):
            trial = (1 - share) * weights + share * target
            if (found := value(trial))[1] < lowest:
                break
        else:
            break
        gain, weights, (roots, lowest) = lowest - found[1], trial, found
        if gain < 1e-7 * problem.variance[0]:
            break
    return weights
