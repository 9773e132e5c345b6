"""Least-squares candidates: the calls to the kernels that walk a model space."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.compressed import Compressed
from ..inference.contrasts import Tile, express, parameter_contrasts
from ..inference.covariances.classical import Covariance
from ..inference.exact import Smoothers
from ..inference.weights import uncounted_in_quadratic
from ..kernels.arrays import Floats, Ints
from ..kernels.averaging.candidates import (
    AveragesOut,
    Projected,
    average_parameters,
    invert_averages,
    project_candidates,
)
from ..kernels.averaging.estimates import MomentSums, estimate_candidates, sum_moments
from ..kernels.averaging.model_space import NESTED
from ..kernels.averaging.nested import estimate_nested, project_nested
from ..kernels.averaging.rounded import bar_rounded_columns
from ..support.workers import BLOCK_COST, in_blocks, spans
from .model_space import ModelSpace
from .protocol import Averages, Described, Fitted, MallowsProblem, Moments
from .support import Support

CACHED_ENTRIES = 2**19
MAX_RESIDUAL_ENTRIES = 2**27


def project(
    space: ModelSpace, data: Compressed, first: int, vectors: Floats, residuals: bool, rss: bool
) -> Fitted:
    """Fit every model to `vectors`, whose first axis is the replications from `first` on."""
    count, h, outer = len(space), vectors.shape[-1], vectors.shape[:-1]
    grouped = vectors.reshape(len(vectors) if data.z.shape[1] == 1 else 1, -1, h)
    shape = grouped.shape[:2]
    left = np.empty((*outer, count, h)) if residuals else None
    sums = np.empty((*outer, count)) if rss else None
    k, penalty_df = np.empty((shape[0], count)), np.empty((shape[0], count))
    out = Projected(
        None if left is None else left.reshape(*shape, count, h),
        None if sums is None else sums.reshape(*shape, count),
        k,
        penalty_df,
    )
    inputs = space.arrays, data.arrays, first, grouped, out
    if not (space.kind == NESTED and project_nested(*inputs)):
        project_candidates(*inputs)
    return Fitted(k, penalty_df, sums, left)


def uncounted_columns(space: ModelSpace, data: Compressed) -> Floats | None:
    """Return `uncounted_in_quadratic` for each design, (D, 1), unless it is plainly 0."""
    shared, fixed = space.shared, data.shared_df
    if shared is None and fixed <= 1:
        return None
    full = data.facts.rank + fixed
    if 2 * (fixed + (0 if shared is None else shared.arrays.most_columns)) <= full.min():
        return None
    if shared is None:
        return uncounted_in_quadratic(data.facts.fixed, full)[:, None]
    ranks = project(shared, data, 0, data.z[:, 0], False, False).k
    return uncounted_in_quadratic(ranks, full[:, None])


def check_residuals(space: ModelSpace, data: Compressed, need: str) -> None:
    """Refuse what would hold too many residuals."""
    if len(space) * data.z.shape[2] > MAX_RESIDUAL_ENTRIES:
        raise ValueError(
            f"{need} holds {data.z.shape[2]:,} numbers for each of {len(space):,} candidates, past "
            f"its limit of {MAX_RESIDUAL_ENTRIES:,}. Use fewer candidates, or subsets with "
            'criterion="aicc"'
        )


def _repeats(guide: ModelSpace, data: Compressed) -> Floats | None:
    """Return NaN for each design's models that only constant terms tell from an earlier one."""
    starts = data.schema.term_starts
    varies = np.add.reduceat(data.columns.norm[:, : starts[-1]] > 0, starts[:-1], axis=1) > 0
    if varies.all():
        return None
    patterns, which = np.unique(varies, axis=0, return_inverse=True)
    marks, models = np.full((len(patterns), len(guide)), np.nan), guide.models()
    for own, pattern in zip(marks, patterns, strict=True):
        own[np.unique(models & pattern, axis=0, return_index=True)[1]] = 0.0
    return marks[which]


@dataclass(frozen=True, eq=False, repr=False)
class LinearCandidates:
    """The `CandidateFits` of least squares. `caps` is as in `bar_rounded_columns`, if needed."""

    space: ModelSpace
    covariance: Covariance
    sigma2: float | Floats | None
    workers: int
    caps: Floats | None = None

    is_linear, further_parameters, overdispersion = True, 1, None

    @cached_property
    def data(self) -> Compressed:
        """The full model's compression."""
        return self.covariance.basis.data

    def spans(self, length: int | None = None) -> list[tuple[int, int]]:
        """Cut the replications into blocks, given any other `length` of a candidate's residuals."""
        entries = len(self.space) * (length or self.data.z.shape[2])
        size = min(CACHED_ENTRIES / entries, BLOCK_COST / (400 + 4 * entries))
        return spans(self.data.replications, size)

    def fit(self, first: int, last: int, residuals: bool, rss: bool) -> Fitted:
        """Fit every candidate for a span of replications."""
        data = self.data
        z = data.z.reshape(-1, data.z.shape[2])
        fitted = project(self.space, data, first, z[first:last], residuals, rss)
        if self.caps is None and data.distinct is None:
            return fitted
        rows = np.inf if data.distinct is None else data.distinct[first:last, None]
        penalty_df = np.where(
            fitted.k < np.full((last - first, 1), rows), fitted.penalty_df, np.nan
        )
        if self.caps is not None:
            variance = data.unit_variance(self.sigma2)[first:last]
            bar_rounded_columns(
                self.space.arrays, data.arrays, first, variance, self.caps, penalty_df
            )
        return fitted._replace(penalty_df=penalty_df)

    @cached_property
    def _likelihood_terms(self) -> tuple[Floats, Floats]:
        """Each replication's T, and its −2 log L less T log RSS for the unit response's RSS."""
        data = self.data
        rows = data.spread(data.facts.rows)
        log_weight = data.spread(np.full(len(data.z), data.log_weight))
        norms = np.maximum(data.responses.norm, np.finfo(float).smallest_subnormal)
        constant = rows * (2 * np.log(norms) + np.log(2 * math.pi / rows) + 1) - log_weight
        return -0.5 * rows[:, None], -0.5 * constant[:, None]

    def loglik(self, fitted: Fitted, first: int, last: int) -> Floats:
        """Return each candidate's maximised normal log-likelihood, as R's `logLik` gives it."""
        (slope, constant), rss = self._likelihood_terms, fitted.rss
        assert rss is not None
        with np.errstate(divide="ignore"):
            values: Floats = np.log(rss)
        values *= slope[first:last]
        values += constant[first:last]
        return values

    def describe(self) -> Described:
        """Describe every candidate of a single fit."""
        schema, count = self.data.schema, len(self.space)
        fitted = self.fit(0, 1, False, True)
        assert fitted.rss is not None
        parameters = parameter_contrasts(schema.p, schema.intercept)
        tile = express(self.covariance.basis, parameters, 0, 1, slice(None))
        everyone = Support(np.array([0, count]), np.arange(count), np.ones(count))
        params = tile.base + np.nan_to_num(tile.size) * self.estimates(tile, everyone)[0].T
        return Described(params, self.loglik(fitted, 0, 1)[0], 1 - fitted.rss[0])

    def estimates(self, tile: Tile, support: Support) -> tuple[Floats, Floats, Floats]:
        """Return the weighted candidates' offsets and standard errors, (n, entries), and df."""
        shape = tile.unit.shape[1], support.candidates.size
        out = np.empty(shape), np.empty(shape), np.empty(shape[1])
        inputs, omega = (
            (self.space.arrays, self.data.arrays, tile.first, support),
            self.covariance.omega,
        )
        is_plain = self.space.kind == NESTED and omega is None
        if not (is_plain and estimate_nested(*inputs, tile.coordinates, *out)):
            estimate_candidates(*inputs, tile.unit, omega, *out)
        self.covariance.limit_df(out[2], tile, support.starts)
        return out

    def average(self, first: int, support: Support, fitted: Fitted | None, out: Averages) -> None:
        """Average the replications from `first` on, using their residuals if those are at hand."""
        own = slice(first, first + support.starts.size - 1)
        inputs = self.space.arrays, self.data.arrays, first, support
        part = AveragesOut(out.params[own], out.rss[own], out.edf[own])
        residuals = None if fitted is None else fitted.residuals
        if (
            fitted is None
            or residuals is None
            or not invert_averages(*inputs, residuals, fitted.k, part)
        ):
            average_parameters(*inputs, part)

    def mend(self, first: int, problem: MallowsProblem, weights: Floats) -> bool:
        """Leave the weights alone: for least squares, the problem is exact."""
        return False

    def moments(self, support: Support, whole: bool) -> Moments:
        """Sum w (V + δδ′) over the weighted candidates; `cov` only if `whole`."""
        data, schema, unused = self.data, self.data.schema, self.space.unused
        count, n = data.replications, schema.p + schema.intercept
        se, held_params, held_se = np.empty((3, count, n))
        cov = np.empty((count, n, n)) if whole else None
        parameters = parameter_contrasts(schema.p, schema.intercept)

        def task(first: int, last: int) -> None:
            tile = express(self.covariance.basis, parameters, first, last, slice(None))
            own, size, weights = tile.own, tile.size, support.span(first, last)
            sums = MomentSums(*np.zeros((5, last - first, n)))
            inputs = self.space.arrays, data.arrays, first, weights, tile.unit
            sum_moments(*inputs, self.covariance.omega, sums, None if cov is None else cov[own])
            if unused is not None:  # left out, which is not the same as constant
                size[:, -schema.p :][:, unused] = 0.0
            size[np.diff(weights.starts) == 0] = np.nan
            held = np.where(sums.held_weight > 0, sums.held_weight, np.nan)
            se[own] = size * np.sqrt(sums.squares)
            held_se[own] = size * np.sqrt(sums.held_squares / held)
            held_params[own] = np.where(np.isnan(held), np.nan, tile.to_user(sums.held_mean))
            if cov is not None:
                with np.errstate(over="ignore"):
                    cov[own] *= size[:, :, None] * size[:, None, :]

        cost = 1000 + support.weights.size / count * n * (20 + n) / data.together(8)
        in_blocks(task, count, cost, self.workers)
        return Moments(se, cov, held_params, held_se)

    def smoothers(self) -> Smoothers:
        """Return the guide of the guided interval."""
        data, guide = self.data, self.space.guide
        check_residuals(guide, data, "the guided interval")
        repeats = None if self.space.choice is None else _repeats(guide, data)
        uncounted = uncounted_columns(guide, data)

        def leave(first: int, last: int, vectors: Floats) -> tuple[Floats, Floats, Floats]:
            _, sizes, _, left = project(guide, data, first, vectors, True, False)
            assert left is not None
            designs = data.designs(first, last)
            sizes = sizes if repeats is None else sizes + repeats[designs]
            return left, sizes, sizes if uncounted is None else sizes - uncounted[designs]

        return Smoothers(len(guide), leave)

    def over(self, space: ModelSpace) -> Self:
        """Return the candidates of another space, which has the same full model."""
        return replace(self, space=space)

    def keeping(self, kept: Ints) -> Self:
        """Return some of the candidates, with the full model and the guide of them all."""
        return self.over(self.space.keeping(kept))
