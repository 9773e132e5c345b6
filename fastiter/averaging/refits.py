"""The parametric bootstrap of generalized linear models, by real refits."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..generalized.likelihood import Likelihood, put, take
from ..inference.contrasts import Contrasts
from ..kernels.arrays import Floats, Ints
from ..kernels.glm.models import THETA, Entries
from ..support import options
from ..support.progress import Bar, progress
from ..support.workers import spans
from .glm_candidates import GLMCandidates
from .support import Support

# Past so many weighted candidates, they share so many times `draws` in proportion to their weights.
_MOST_CANDIDATES = 20
_DRAWN_ENTRIES, _MOST_VALUES = 2**19, 2**27


def _allot(weights: Floats, draws: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the candidate and the weight of each replicate."""
    if weights.size <= _MOST_CANDIDATES:
        return np.arange(weights.size).repeat(draws), weights.repeat(draws)
    count = _MOST_CANDIDATES * draws
    points = (np.arange(count) + rng.random()) * (weights.sum() / count)
    return np.searchsorted(weights.cumsum()[:-1], points), np.ones(count)


def _one_replication(likelihood: Likelihood, r: int) -> Likelihood:
    """Return a replication's rows of positive weight."""
    rows = likelihood.arrays
    live = slice(None) if rows.prior[r].all() else rows.prior[r] > 0
    own = {name: getattr(rows, name)[r : r + 1, live] for name in ("X", "Y", "prior", "offset")}
    return replace(likelihood, columns=likelihood.columns[r : r + 1], **own)


def _describe(likelihood: Likelihood, fits: Entries) -> tuple[Floats, Floats]:
    """Return fits' roots of their covariance in the user's units, and their dispersions."""
    roots, pearson = likelihood.invert_information(fits)
    spare = likelihood.Y.shape[1] - fits.free.sum(axis=1)
    dispersions = pearson / spare if likelihood.family.has_dispersion else np.ones(spare.size)
    roots *= np.sqrt(dispersions)[:, None, None]
    return likelihood.to_user(fits.owners, roots, True), dispersions


def _replicates(
    likelihood: Likelihood,
    sources: Entries,
    which: Ints,
    contrasts: Floats,
    studentize: bool,
    rng: np.random.Generator,
) -> Floats:
    """Draw a response from each sources[which], refit it, and return its values, (which, n)."""
    family, prior = likelihood.family, likelihood.prior
    roots, dispersions = _describe(likelihood, sources)
    predictors = likelihood.predictors(sources.owners, sources.beta, likelihood.X)
    means, theta = family.means(predictors + likelihood.offset), sources.figures[:, THETA]
    Y = family.draw(rng, means[which], prior, dispersions[which, None], theta[which, None])
    drawn = replace(likelihood, Y=Y)
    refits = take(sources, which)._replace(owners=np.arange(which.size))
    # A separated draw keeps its far estimates, which stand for infinite ones.
    # A weighted count is drawn as a mean of several, which says nothing of θ.
    drawn.fit(refits, proves=True, holds_theta=bool((prior != 1).any()))
    if family.has_theta and (lost := np.flatnonzero(np.isnan(refits.beta).any(axis=1))).size:
        again = take(sources, which[lost])._replace(owners=lost)  # too few counts to show θ
        put(refits, lost, drawn.fit(again, proves=True, holds_theta=True))
    values = drawn.to_user(refits.owners, refits.beta, True) @ contrasts.T
    if not studentize:
        return values
    estimates = (likelihood.to_user(sources.owners, sources.beta, True) @ contrasts.T)[which]
    se = np.linalg.norm(roots @ contrasts.T, axis=1)[which]
    own_se = np.linalg.norm(_describe(drawn, refits)[0] @ contrasts.T, axis=1)
    return np.asarray(estimates - se * (values - estimates) / np.where(se == 0, 1.0, own_se))


def refit_limits(
    candidates: GLMCandidates,
    support: Support,
    method: str,
    draws: int,
    rng: Any,
    contrasts: Contrasts,
    level: float,
) -> Floats:
    """Return the bootstrap's lower and upper limits, (2, R, n)."""
    full, rng = candidates.full, options.generator(rng)
    if full.likelihood.family.is_quasi or full.covariance.omega is not None:
        raise ValueError(
            f'method="{method}" draws independent responses from the family, which rules out a '
            'quasi family and a robust cov_type; use method="guided" or "mata"'
        )
    likelihood, sizes = full.checked_likelihood(), np.diff(support.starts)
    vectors = np.concatenate([contrasts.leads[:, :, None], contrasts.slopes], axis=2)
    n, counts = vectors.shape[1], np.minimum(sizes, _MOST_CANDIDATES) * draws
    if counts.max() * n > _MOST_VALUES:
        raise ValueError(
            f"the bootstrap would hold {counts.max() * n:,} values, past its limit of "
            f"{_MOST_VALUES:,}; use fewer draws, or ask for fewer intervals at a time"
        )
    limits = np.full((2, sizes.size, n), np.nan)

    def solve(r: int, bar: Bar) -> Floats:
        own, rows = support.span(r, r + 1), _one_replication(likelihood, r)
        chosen, weights = _allot(own.weights, draws, rng)
        values = np.empty((chosen.size, n))
        for start, stop in spans(
            chosen.size, _DRAWN_ENTRIES / (rows.Y.size + n * vectors.shape[2])
        ):
            distinct, which = np.unique(chosen[start:stop], return_inverse=True)
            fits = candidates.exact.used(np.full(distinct.size, r), own.candidates[distinct])
            fits = fits._replace(owners=np.zeros_like(distinct))
            values[start:stop] = _replicates(
                rows, fits, which, vectors[r % len(vectors)], method == "bootstrap-t", rng
            )
            bar.update(stop - start)
        fitted, tails = ~np.isnan(values).any(axis=1), [(1 - level) / 2, (1 + level) / 2]
        if weights[~fitted].sum() > tails[0] * weights.sum():
            if full.data.schema.layout == "single":
                raise RuntimeError(
                    f"{np.mean(~fitted):.0%} of the bootstrap's refits did not converge, which is "
                    'too many for these limits; use method="guided" or "mata"'
                )
            return np.full((2, n), np.nan)
        return np.quantile(values[fitted], tails, 0, method="inverted_cdf", weights=weights[fitted])

    with progress(int(counts.sum()), "refits") as bar:
        for r in np.flatnonzero(sizes).tolist() if n else ():
            limits[:, r] = solve(r, bar)
    return limits
