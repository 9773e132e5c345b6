"""Candidates that are generalized linear models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.compressed import Compressed
from ..generalized.fit import explained
from ..generalized.full_model import FullModel
from ..inference.contrasts import Tile
from ..inference.covariances.classical import Covariance
from ..inference.exact import Smoothers
from ..kernels.arrays import Floats, Ints
from ..kernels.glm.models import DEVIANCE, THETA, Entries
from ..results.compressed import without_errors
from ..support.progress import progress
from ..support.workers import BLOCK_COST, spans
from .exact_fits import ExactFits
from .linear import LinearCandidates
from .mending import held_out_weights, misjudged, pool
from .model_space import ModelSpace
from .protocol import Averages, Described, Fitted, MallowsProblem, Moments
from .support import Support

_CHUNK_ENTRIES, _ROWS_AT_ONCE = 2**21, 4096
# The time between two steps of the progress bar.
_CHUNK_COST = 2e8


def _add_weighted(owners: Ints, weights: Floats, values: NDArray[Any], out: Floats) -> None:
    """Add each of some values, times its weight, to its owner's entry of `out`, in order."""
    flat, totals = values.reshape(owners.size, out[0].size), out.reshape(len(out), out[0].size)
    if owners[0] == owners[-1]:
        totals[owners[0]] += np.einsum("e,ei->i", weights, flat)
    else:
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        totals[owners[starts]] += np.add.reduceat(weights[:, None] * flat, starts)


@dataclass(frozen=True, eq=False, repr=False)
class GLMCandidates:
    """The `CandidateFits` of a family: `working` is theirs on the full model's working problem."""

    working: LinearCandidates
    full: FullModel
    exact: ExactFits

    is_linear = False

    @property
    def space(self) -> ModelSpace:
        """Which terms each holds."""
        return self.working.space

    @property
    def covariance(self) -> Covariance:
        """The working problem, and how its estimates vary."""
        return self.working.covariance

    @property
    def data(self) -> Compressed:
        """The working problem."""
        return self.working.data

    @property
    def sigma2(self) -> float | Floats | None:
        """Each replication's dispersion, unless it is plainly the working problem's variance."""
        return self.working.sigma2

    @property
    def caps(self) -> Floats | None:
        """Those of the working problem."""
        return self.working.caps

    @property
    def workers(self) -> int:
        """The number of threads."""
        return self.working.workers

    @property
    def further_parameters(self) -> int:
        """1 for a θ or a dispersion in the likelihood, and else 0."""
        return self.full.likelihood.family.further_parameters

    @property
    def overdispersion(self) -> Floats | None:
        """For a quasi family, each replication's ĉ."""
        return self.full.covariance.pearson if self.full.likelihood.family.is_quasi else None

    def spans(self, length: int | None = None) -> list[tuple[int, int]]:
        """Cut the replications into blocks."""
        cost = min(len(self.space), 10) * self.full.likelihood.fit_cost(self.data.schema.p / 2)
        first, last = self.working.spans(length)[0]
        return spans(self.data.replications, min(last - first, 10 * BLOCK_COST / cost))

    def fit(self, first: int, last: int, residuals: bool, rss: bool) -> Fitted:
        """Fit every candidate to the working problem, for a span of replications."""
        fitted, failed = self.working.fit(first, last, residuals, rss), self.full.failed[first:last]
        if not failed.any():
            return fitted
        return fitted._replace(penalty_df=np.where(failed[:, None], np.nan, fitted.penalty_df))

    def loglik(self, fitted: Fitted, first: int, last: int) -> Floats:
        """Fit exactly the candidates that can have weight, and return their log-likelihoods.

        A replication in which one of them has no fit is all NaN.
        """
        values = np.full((last - first, len(self.space)), np.nan)
        usable = np.broadcast_to(~np.isnan(fitted.penalty_df), values.shape)
        owners, candidates = np.divmod(np.flatnonzero(usable), len(self.space))
        likelihood, found = self.full.likelihood, np.empty(owners.size)
        size = max(_CHUNK_COST / likelihood.fit_cost(self.data.schema.p / 2), 64)
        with progress(owners.size if owners.size > size else None, "models") as bar:
            for start, stop in spans(owners.size, size):
                own = self.exact.maximised(first + owners[start:stop], candidates[start:stop])
                found[start:stop] = likelihood.loglik(own.owners, own.figures)
                bar.update(stop - start)
        values[usable] = found
        values[owners[np.isnan(found)]] = np.nan
        return values

    def describe(self) -> Described:
        """Describe every candidate of a single fit."""
        likelihood, intercept = self.full.likelihood, self.data.schema.intercept
        candidates = np.arange(len(self.space))
        owners, _, beta, figures = self.exact.used(np.zeros_like(candidates), candidates)
        thetas, which = np.unique_inverse(figures[:, THETA])
        null = likelihood.null_deviance(owners[: thetas.size], thetas, intercept)[which]
        params = likelihood.to_user(owners, beta, intercept)
        loglik = likelihood.loglik(owners, figures)
        theta = figures[:, THETA] if likelihood.family.has_theta else None
        return Described(params, loglik, explained(figures[:, DEVIANCE], null), theta)

    def weighted(
        self, first: int, support: Support, entries: float
    ) -> Iterator[tuple[slice, Ints, Floats, Entries]]:
        """Yield parts of a support, their candidates, weights and fits.

        The caller works on so many `entries` for each candidate.
        """
        sizes = np.diff(support.starts)
        owners = np.repeat(np.arange(first, first + sizes.size), sizes)
        for span in spans(owners.size, _CHUNK_ENTRIES / max(entries, 1)) if owners.size else ():
            own = slice(*span)
            candidates = support.candidates[own]
            fits = self.exact.used(owners[own], candidates)
            yield own, candidates, support.weights[own], fits

    def estimates(self, tile: Tile, support: Support) -> tuple[Floats, Floats, Floats]:
        """Return the weighted candidates' offsets and standard errors, (n, entries), and df."""
        data, (_, n, width) = self.data, tile.unit.shape
        (offsets, se), df = np.empty((2, n, support.weights.size)), np.empty(support.weights.size)
        # The tile's intercept is a column of unit length, and its response is centred and scaled.
        unit = tile.unit * data.responses.scale[tile.own, None, None]
        unit[:, :, 0] *= np.sqrt(data.facts.weight[tile.own, None])
        means = data.responses.origin + data.responses.offset
        for own, candidates, _, fits in self.weighted(tile.first, support, width * (n + width)):
            owners = fits.owners
            contrasts = unit if len(unit) == 1 else unit[owners - tile.first]
            values = np.matvec(contrasts, fits.beta) - contrasts[:, :, 0] * means[owners, None]
            loadings = contrasts @ self.exact.roots(fits, candidates).mT
            offsets[:, own], se[:, own] = values.T, np.sqrt(np.vecdot(loadings, loadings)).T
            spare = data.facts.rows[owners] - fits.free.sum(axis=1)
            df[own] = np.where(spare > 0, spare, np.inf)
        self.covariance.limit_df(df, tile, support.starts)
        return offsets, se, df

    def average(self, first: int, support: Support, fitted: Fitted | None, out: Averages) -> None:
        """Average the exact fits of the replications from `first` on. There is no RSS."""
        count, schema = support.starts.size - 1, self.data.schema
        own, edf = slice(first, first + count), np.where(np.diff(support.starts), 0.0, np.nan)
        beta = edf[:, None].repeat(1 + schema.p, axis=1)
        for *_, weights, fits in self.weighted(first, support, 4 * schema.p):
            _add_weighted(fits.owners - first, weights, fits.beta, beta)
            _add_weighted(fits.owners - first, weights, fits.free.sum(axis=1), edf)
        beta[np.isnan(beta).any(axis=1)] = np.nan
        owners = np.arange(first, own.stop)
        out.params[own] = self.full.likelihood.to_user(owners, beta, schema.intercept)
        out.edf[own], out.rss[own] = edf, np.nan

    def moments(self, support: Support, whole: bool) -> Moments:
        """Sum w (V + δδ′) over the weighted candidates; `cov` only if `whole`."""
        data, intercept = self.data, self.data.schema.intercept
        to_user, n, lead = self.full.likelihood.to_user, data.schema.p + intercept, 1 - intercept
        mean, held, squares, held_squares = np.zeros((4, data.replications, n))
        cov = np.zeros((data.replications, n, n)) if whole else None
        for *_, weights, fits in self.weighted(0, support, 4 * n):
            _add_weighted(fits.owners, weights, to_user(fits.owners, fits.beta, intercept), mean)
            _add_weighted(fits.owners, weights, fits.free[:, lead:], held)
        held[held == 0] = np.nan
        held_mean = mean / held
        for _, candidates, weights, fits in self.weighted(0, support, 4 * n * n):
            owners = fits.owners
            params = to_user(owners, fits.beta, intercept)
            roots = to_user(owners, self.exact.roots(fits, candidates), intercept)
            variances, gaps = np.einsum("eij,eij->ej", roots, roots), params - mean[owners]
            _add_weighted(owners, weights, variances + gaps**2, squares)
            around = np.where(fits.free[:, lead:], variances + (params - held_mean[owners]) ** 2, 0)
            _add_weighted(owners, weights, around, held_squares)
            if cov is not None:
                spread = np.concatenate([roots, gaps[:, None]], axis=1)
                _add_weighted(owners, weights, spread.mT @ spread, cov)
        unknown = np.zeros(mean.shape, bool) | (np.diff(support.starts) == 0)[:, None]
        constant, unused = data.columns.norm[:, :-1] == 0, self.space.unused
        unknown[:, int(intercept) :] |= constant if unused is None else constant & ~unused
        se, cov = without_errors(unknown, np.sqrt(squares), cov)
        return Moments(se, cov, held_mean, np.sqrt(held_squares / held))

    def means(self, first: int, support: Support, X: Floats, shifts: Floats) -> Floats:
        """Average the candidates' means at rows (1 or R, rows, p) with offsets (1 or R, rows)."""
        likelihood, (count, p), parts = self.full.likelihood, X.shape[1:], []
        for start, stop in spans(count, _ROWS_AT_ONCE):
            rows, moved = X[:, start:stop], shifts[:, start:stop]
            parts.append(np.where(np.diff(support.starts)[:, None], np.zeros(stop - start), np.nan))
            entries = (stop - start) * (32 if len(X) == 1 else p)  # so many stay in the cache
            for *_, weights, (owners, _, beta, _) in self.weighted(first, support, entries):
                predictors = likelihood.predictors(owners, beta, rows)
                predictors += moved if len(moved) == 1 else moved[owners]
                means = likelihood.family.means(predictors)
                _add_weighted(owners - first, weights, means, parts[-1])
        return np.hstack(parts)

    def deviance(self, first: int, support: Support) -> Floats:
        """Return the deviance of the averaged means, at the full model's θ."""
        own = slice(first, first + support.starts.size - 1)
        likelihood = self.full.checked_likelihood(own.start, own.stop)
        means = self.means(first, support, likelihood.X, likelihood.offset)
        return likelihood.judge(own, means, self.full.theta[own])[1]

    def mend(self, first: int, problem: MallowsProblem, weights: Floats) -> bool:
        """Correct the weights where the working problem misjudges an average, as `mending` says."""
        own, data, full = slice(first, first + len(weights)), self.data, self.full
        gap = self.deviance(first, Support.of(weights)) - full.figures[own, DEVIANCE]
        sigma2, excess = data.unit_variance(self.sigma2)[own], gap * data.responses.scale[own] ** 2
        wrong = np.flatnonzero(misjudged(problem, weights, excess, sigma2)).tolist()
        for r in wrong:
            chosen = pool(problem.only(r, slice(None)), weights[r])
            fits = self.exact.used(np.full(chosen.size, first + r), chosen)
            weights[r] = 0.0
            weights[r, chosen] = held_out_weights(problem.only(r, chosen), full, fits)
        return bool(wrong)

    def smoothers(self) -> Smoothers:
        """Return the guide, which leaves a separated replication the full model's interval."""
        guide, separated = self.working.smoothers(), self.full.separated

        def leave(first: int, last: int, vectors: Floats) -> tuple[Floats, Floats, Floats]:
            left, linear, quadratic = guide.leave(first, last, vectors)
            left[separated[first:last]] = 0.0
            return left, linear, quadratic

        return guide._replace(leave=leave)

    def over(self, space: ModelSpace) -> Self:
        """Return the candidates of another space, which has the same full model."""
        return replace(self, working=self.working.over(space), exact=self.exact.over(space))

    def keeping(self, kept: Ints) -> Self:
        """Return some of the candidates, with the full model and the guide of them all."""
        return self.over(self.space.keeping(kept))
