"""The candidates' own fits, and the steps from them to an average."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.numbers import as_floats
from ..inference.contrasts import express, read_contrasts
from ..inference.sandwich import fail_without_hc3
from ..kernels.arrays import Bools, Floats
from ..kernels.layout import COUNT
from ..kernels.pieces import WEIGHT_SUM_TOLERANCE
from ..results.fit import warn_of_failures
from ..support.tables import read_only
from ..support.workers import in_blocks, run
from .criteria import ROW_CRITERIA, Weighing, check_criterion, likelihood_constant, weigh
from .fit import AverageFit
from .forest import Forest
from .parameters import Averages
from .same_rows import read_same_rows
from .support import NO_FITS, Projection, Support

# Residuals are kept, for the next criterion to use, up to this many entries.
_KEPT_ENTRIES = 2**21

FAILURES = (
    "no residual degrees of freedom, a row of leverage 1 under jma or hc3, or no usable candidate"
)


def _refuse_unless_failed(invalid: Floats, batch: bool) -> None:
    """Refuse invalid rows of weights, unless they are a batch's failed replications, all NaN."""
    if batch:
        invalid = invalid[~np.isnan(invalid).all(axis=1)]
    if len(invalid):
        least, total = invalid[0].min(), invalid[0].sum()
        fault = f"include {least:.9g}" if least < 0 else f"sum to {total:.9g}"
        raise ValueError(f"weights must be 0 or more and sum to 1; the first that fail {fault}")


@dataclass(eq=False, repr=False)
class Candidates:
    """The least-squares fits of M candidates. In a batch, results gain a leading axis."""

    _forest: Forest
    _given_sigma2: float | None

    @property
    def models(self) -> Bools:
        """Which terms each candidate holds, of shape (M, terms)."""
        return read_only(self._models)

    @property
    def term_names(self) -> tuple[str, ...]:
        """The names that go with the columns of `models`."""
        return self._forest.data.schema.terms

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self._forest.data.nobs

    @property
    def k(self) -> Any:
        """Each candidate's rank: its independent coefficients, the intercept included."""
        return self._per_design(self._fitted.k.astype(np.int64))

    @property
    def df_resid(self) -> Any:
        """Each candidate's residual degrees of freedom."""
        counts = self._forest.data.facts[:, COUNT, None]
        return self._per_design((counts - self._fitted.k).astype(np.int64))

    @property
    def usable(self) -> Any:
        """False for a candidate that no criterion weighs: one with no df, or an idle term."""
        return self._per_design(~np.isnan(self._fitted.priced))

    @property
    def rss(self) -> Any:
        """Each candidate's weighted residual sum of squares."""
        data = self._forest.data
        return data.schema.present(data.to_user_squares(self._fitted.rss))

    @property
    def loglik(self) -> Any:
        """Each candidate's maximised normal log-likelihood, as R's `logLik` gives it."""
        data = self._forest.data
        with np.errstate(divide="ignore"):
            fitted = data.facts[:, COUNT, None] * np.log(self._fitted.rss)
        return data.schema.present(-0.5 * (fitted + likelihood_constant(self._forest)))

    @property
    def sigma2(self) -> Any:
        """The error variance: the user's, or else the full model's RSS over its df."""
        data = self._forest.data
        return data.schema.present(data.user_variance(self._given_sigma2))

    def estimates(self, contrast: Any) -> tuple[Floats, Floats]:
        """Compute each candidate's estimate of c′params, and its standard error.

        Parameters
        ----------
        contrast : array_like of shape (parameters,) or (n, parameters), or mapping
            As for a fit's `interval`. The intercept comes first.

        Returns
        -------
        estimates, se : ndarray of shape (..., M)
            The leading axes are the batch's, then the contrasts'.
        """
        forest, data, count = self._forest, self._forest.data, self._forest.count
        contrasts, one = read_contrasts(contrast, data)
        n = contrasts.leads.shape[1]
        estimates, se = np.empty((2, data.replications, n, count))

        def task(first: int, last: int) -> None:
            tile = express(forest.basis, contrasts, first, last, slice(None))
            starts = np.arange(last - first + 1) * count
            everyone = np.tile(np.arange(count), last - first)
            found = forest.estimates(tile, starts, everyone)[:2]
            offsets, errors = (values.reshape(n, -1, count).swapaxes(0, 1) for values in found)
            size = np.nan_to_num(tile.size)[:, :, None]
            estimates[first:last] = tile.base[:, :, None] + size * offsets
            se[first:last] = size * errors

        if n:
            in_blocks(task, data.replications, 500 + 100 * n * count, forest.workers)
        chosen = 0 if one else slice(None)
        return data.schema.present(estimates[:, chosen]), data.schema.present(se[:, chosen])

    def weights(
        self,
        criterion: str = "mmae",
        *,
        l2_ratio: float = 0.1,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
    ) -> Floats:
        """Weigh the candidates.

        Parameters
        ----------
        criterion, l2_ratio
            As for `average`.
        X, y, sample_weight : optional
            The data again, as first given, for "jma" and "hrcp": candidates hold no rows.

        Returns
        -------
        ndarray of shape (M,)
        """
        criterion, ratio = check_criterion(criterion, l2_ratio)
        forest, rows = self._forest, None
        if criterion in ROW_CRITERIA:
            rows = read_same_rows(forest, criterion, X, y, sample_weight)
        fitted = self._fitted if self._keeps_residuals else None
        weighing = weigh(forest, rows, criterion, ratio, self._given_sigma2, fitted)
        weights = weighing.support.dense(forest.count)
        warn_of_failures(weights, FAILURES)
        return weights[0] if forest.data.schema.layout == "single" else weights

    def average(self, weights: Any) -> AverageFit:
        """Average the candidates with any weights.

        Parameters
        ----------
        weights : array_like of shape (M,), or (R, M) in a batch
            Weights that are 0 or more and sum to 1. In a batch, a row of NaN is a failed
            replication.

        Returns
        -------
        AverageFit
        """
        forest, shares = self._forest, self._read_weights(weights)
        fail_without_hc3(forest.basis, shares)
        fits = self._fitted if "_fitted" in vars(self) else NO_FITS
        support, averages = Support.of(shares), Averages.empty(forest)

        def task(first: int, last: int) -> None:
            averages.fill(first, last, support.span(first, last), fits.span(first, last))

        cost = 100 + support.weights.size / len(shares) * 5 * forest.data.schema.p
        in_blocks(task, len(shares), cost, forest.workers)
        return self._fit(Weighing(support, "given"), averages)

    def __repr__(self) -> str:
        return f"Candidates(models={self._forest.count}, terms={len(self.term_names)})"

    def __len__(self) -> int:
        return self._forest.count

    @cached_property
    def _models(self) -> Bools:
        return self._forest.tree.models()

    @property
    def _keeps_residuals(self) -> bool:
        return self._forest.count * self._forest.data.z.size <= _KEPT_ENTRIES

    @cached_property
    def _fitted(self) -> Projection:
        forest, keep = self._forest, self._keeps_residuals
        parts = run(lambda span: forest.project(*span, keep, True), forest.spans(), forest.workers)
        if len(parts) == 1:
            return parts[0]
        residuals, rss, k, priced = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        designs = len(forest.data.facts)
        return Projection(residuals, rss, k[:designs], priced[:designs])

    def _per_design(self, values: Any) -> Any:
        return self._forest.data.schema.present(self._forest.data.spread(values))

    def _read_weights(self, weights: Any) -> Floats:
        """Return the user's weights as (R, M), scaled to sum to exactly 1."""
        data = self._forest.data
        shape = data.replications, self._forest.count
        batch = data.schema.layout != "single"
        values = as_floats(weights, "weights")
        shapes = [shape[1:], shape] if batch else [shape[1:]]
        if values.shape not in shapes:
            allowed = " or ".join(map(str, shapes))
            raise ValueError(f"weights has shape {values.shape}, but must have shape {allowed}")
        values = np.broadcast_to(values, shape)
        totals = values.sum(axis=1, keepdims=True)
        valid = (np.abs(totals[:, 0] - 1) <= WEIGHT_SUM_TOLERANCE) & (values >= 0).all(axis=1)
        if not valid.all():
            _refuse_unless_failed(values[~valid], batch)
        if (data.df <= 0).any():
            saturated = self._fitted.k >= data.facts[:, COUNT, None]
            if (saturated & (values > 0)).any():
                raise ValueError(
                    "weights must be 0 for a candidate with no residual degrees of freedom"
                )
        shares: Floats = np.divide(values, totals, order="C")
        return shares

    def _fit(self, weighing: Weighing, averages: Averages) -> AverageFit:
        forest, params, totals = averages
        data, sigma2 = forest.data, self._given_sigma2
        return AverageFit(
            data.schema, params, data, sigma2, forest.workers, self, forest, weighing, totals
        )
