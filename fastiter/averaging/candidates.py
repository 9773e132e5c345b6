"""The candidates' own fits, and the steps from them to an average."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.rows import Rows
from ..inference.contrasts import express, read_contrasts
from ..kernels.arrays import Bools, Floats
from ..results.fit import warn_of_failures
from ..support.names import CriterionName
from ..support.tables import Table, read_only
from ..support.workers import in_blocks, run
from .criteria import check_criterion, needs_rows, prepare
from .given import read_weights
from .listed import model_names
from .protocol import Averages, CandidateFits, Fitted
from .same_rows import read_same_rows
from .support import Support
from .table import count_rows, selection_table
from .weighing import Weighing, average_with, weigh

# Residuals are kept, for the next criterion to use, up to this many entries.
_KEPT_ENTRIES = 2**21

FAILURES = (
    "no residual degrees of freedom, a row of leverage 1 under jma, hc2 or hc3, "
    "or no usable candidate"
)


@dataclass(frozen=True, eq=False, repr=False)
class Candidates[Average]:
    """The fits of M candidates. In a batch, results gain a leading axis."""

    _fits: CandidateFits
    # It makes the fit, which in turn refers to its candidates.
    _make_fit: Callable[[Candidates[Average], Weighing, Averages], Average]

    @property
    def models(self) -> Bools:
        """Which terms each candidate holds, of shape (M, terms)."""
        return read_only(self._models)

    @property
    def term_names(self) -> tuple[str, ...]:
        """The names that go with the columns of `models`."""
        return self._fits.data.schema.terms

    @property
    def model_names(self) -> tuple[str, ...] | None:
        """The names that go with the rows of `models`, if a dict gave any."""
        return model_names(self._fits.space)

    @property
    def nobs(self) -> Any:
        """The number of rows of positive weight."""
        return self._fits.data.nobs

    @property
    def k(self) -> Any:
        """Each candidate's rank: its independent coefficients, the intercept included."""
        return self._per_design(self._fitted.k.astype(np.int64))

    @property
    def df_resid(self) -> Any:
        """Each candidate's residual degrees of freedom."""
        counts = self._fits.data.facts.rows[:, None]
        return self._per_design((counts - self._fitted.k).astype(np.int64))

    @property
    def usable(self) -> Any:
        """False for a candidate with no df, an idle term or a rounded copy, and so no weight."""
        return self._per_design(~np.isnan(self._fitted.penalty_df))

    @property
    def rss(self) -> Any:
        """Each candidate's weighted residual sum of squares; for a GLM, in the working problem."""
        data = self._fits.data
        assert self._fitted.rss is not None
        return data.schema.present(data.to_user_squares(self._fitted.rss))

    @property
    def loglik(self) -> Any:
        """Each candidate's maximised log-likelihood, as R's `logLik` gives it."""
        data = self._fits.data
        return data.schema.present(self._fits.loglik(self._fitted, 0, data.replications))

    @property
    def sigma2(self) -> Any:
        """The error variance: the user's, or the full model's RSS over its df, or a dispersion."""
        data = self._fits.data
        return data.schema.present(data.user_variance(self._fits.sigma2))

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
        return self._estimates(contrast)[:2]

    def _estimates(self, contrast: Any) -> tuple[Floats, Floats, Floats]:
        """Return also the df of each candidate's estimate, (R, M), for a single contrast."""
        fits, data, count = self._fits, self._fits.data, len(self)
        contrasts, one = read_contrasts(contrast, data)
        n = contrasts.leads.shape[1]
        estimates, se = np.empty((2, data.replications, n, count))
        df = np.empty((data.replications, count))

        def task(first: int, last: int) -> None:
            tile = express(fits.covariance.basis, contrasts, first, last, slice(None))
            starts = np.arange(last - first + 1) * count
            everyone = np.tile(np.arange(count), last - first)
            *found, own = fits.estimates(tile, Support(starts, everyone, np.ones(everyone.size)))
            df[first:last] = own.reshape(-1, count)
            offsets, errors = (values.reshape(n, -1, count).swapaxes(0, 1) for values in found)
            size = np.nan_to_num(tile.size)[:, :, None]
            estimates[first:last] = tile.base[:, :, None] + size * offsets
            se[first:last] = np.where(
                fits.covariance.blind(tile)[:, :, None], np.nan, size * errors
            )

        if n:
            in_blocks(task, data.replications, 500 + 100 * n * count, fits.workers)
        chosen = 0 if one else slice(None)
        return data.schema.present(estimates[:, chosen]), data.schema.present(se[:, chosen]), df

    def weights(
        self,
        criterion: CriterionName = "mmae",
        *,
        l2_ratio: float = 0.1,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        cluster: Any = None,
        absorb: Any = None,
    ) -> Floats:
        """Weigh the candidates.

        Parameters
        ----------
        criterion, l2_ratio
            As for `average`.
        X, y, sample_weight, cluster, absorb : optional
            The data again, as first given, for "jma" and "hrcp": candidates hold no rows.

        Returns
        -------
        ndarray of shape (M,)
        """
        name, ratio = check_criterion(criterion, l2_ratio)
        fits, rows = self._fits, None
        if needs_rows(fits, name):
            rows = read_same_rows(fits, name, X, y, sample_weight, (cluster, absorb))
        weights = self._weigh(name, ratio, rows).support.dense(len(self))
        warn_of_failures(weights, FAILURES)
        return weights[0] if fits.data.schema.layout == "single" else weights

    def average(self, weights: Any) -> Average:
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
        shares = read_weights(weights, self._fits, lambda: self._fitted)
        self._fits.covariance.blank_failures(shares)
        support = Support.of(shares)
        averages = average_with(self._fits, support, vars(self).get("_fitted"))
        return self._make_fit(self, Weighing(support, "given"), averages)

    def table(
        self, k: int | None = None, *, criterion: CriterionName = "aicc", expand: bool = False
    ) -> Table:
        """Build the model-selection table. `print` shows its first ten rows.

        Parameters
        ----------
        k, expand
            As for `AverageFit.table`.
        criterion : {"aicc", "aic", "bic", "mmae", "mma"}, default "aicc"
            What ranks and weighs the candidates.

        Returns
        -------
        Table
        """
        count = count_rows(self._fits, k)
        name, ratio = check_criterion(criterion, 0.1)
        if needs_rows(self._fits, name):
            raise ValueError(
                f'criterion="{name}" needs the rows, which candidates do not hold; '
                f'use average(..., criterion="{name}").table()'
            )
        weighing = self._weigh(name, ratio, None)
        return selection_table(self._fits, weighing, weighing.fitted or self._fitted, count, expand)

    def __str__(self) -> str:
        return repr(self._shown() or self)

    def _repr_html_(self) -> str | None:
        table = self._shown()
        return None if table is None else table._repr_html_()

    def _shown(self) -> Table | None:
        try:
            return self.table(10)
        except ValueError:  # a batch, or data on which no candidate has an AICc
            return None

    def _weigh(self, name: str, l2_ratio: float, rows: Rows | None) -> Weighing:
        known = self._fitted if self._keeps_residuals else None
        return weigh(prepare(self._fits, rows, name, l2_ratio), known, None)

    def __repr__(self) -> str:
        return f"Candidates(models={len(self)}, terms={len(self.term_names)})"

    def __len__(self) -> int:
        return len(self._fits.space)

    @cached_property
    def _models(self) -> Bools:
        return self._fits.space.models()

    @property
    def _keeps_residuals(self) -> bool:
        return len(self) * self._fits.data.z.size <= _KEPT_ENTRIES

    @cached_property
    def _fitted(self) -> Fitted:
        fits, keep = self._fits, self._keeps_residuals
        parts = run(lambda span: fits.fit(*span, keep, True), fits.spans(), fits.workers)
        if len(parts) == 1:
            return parts[0]
        k, sizes, rss, residuals = (
            None if arrays[0] is None else np.concatenate(arrays)
            for arrays in zip(*parts, strict=True)
        )
        assert k is not None
        assert sizes is not None
        shared = len(sizes) < fits.data.replications
        return Fitted(k[: len(fits.data.z)], sizes[:1] if shared else sizes, rss, residuals)

    def _per_design(self, values: Any) -> Any:
        data = self._fits.data
        return data.schema.present(np.broadcast_to(values, (data.replications, len(self))).copy())
