"""Ordinary least squares."""

import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.sources import compressed, read
from ..inference.contrasts import Basis
from ..inference.covariances.choice import read_cov_type
from ..inference.estimability import estimable_parameters, warn_of_rank
from ..inference.exact import full_errors, rounding_level, t_limits
from ..kernels.arrays import Floats
from ..kernels.inference.student import two_sided_pvalues
from ..kernels.shrinkage.coefficients import assemble_filters
from ..results.compressed import without_errors
from ..results.inferential import InferentialFit, Limits
from ..support.names import CovType, Missing
from ..support.workers import check_workers, in_blocks
from .fit import EagerFit, Filter
from .refinement import refine
from .tuning import Tuned

# Refinement is nearly free up to this many entries of X.
_SMALL = 2000
# Past this condition number, least squares alone may keep under ten digits.
_ILL = 1e3
# A round gains fewer digits as the condition number passes each of these.
_TWICE_THE_ROUNDS = 1e5, 1e8, 1e10, 1e12
_NO_TUNING = np.full((3, 1), np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class OLSFit(EagerFit, InferentialFit):
    """The result of `ols`. Its intervals and p-values are Student's t."""

    _title = "Least squares"

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._data.rss, self._data.spread(self._data.facts.rank) + self._data.shared_df

    def _errors(self, whole: bool) -> tuple[Floats, Floats | None]:
        errors = super()._errors(whole)
        if not np.count_nonzero(self._data.deficient):
            return errors
        return without_errors(~self._data.spread(estimable_parameters(self._data)), *errors)

    @cached_property
    def _se_and_df(self) -> tuple[Floats, Floats]:
        """The standard errors behind the parameters' limits and p-values, and their df."""
        covariance = self._covariance
        df = covariance.df if self._data.has_df else self._data.df
        if df is not None:
            return self._se, df[:, None]
        se, df = self._for_parameters(lambda c: full_errors(covariance, c, self._workers), True)
        return se, np.fmax(df, 1.0)

    def _default_method(self) -> tuple[str, Limits]:
        return "t", self._full

    def _parameter_limits(self, level: float, method: str, limits: Limits) -> Floats:
        self._require_df("an interval")
        return t_limits(self._params, *self._se_and_df, level)

    def _tests(self, level: float | None) -> Floats:
        out = np.empty((3, *self._params.shape))
        if level:
            out[:2] = t_limits(self._params, *self._se_and_df, level)
        estimates, (se, df) = self._params, self._se_and_df
        exact = self._data.rss == 0
        if np.count_nonzero(exact):  # there, an estimate at rounding level is 0
            noise, _ = self._filtered_errors(rounding_level(self._data) ** 2, None, False)
            estimates = np.where(exact[:, None] & (np.abs(estimates) <= noise), 0.0, estimates)
        two_sided_pvalues(estimates, se, np.full(estimates.shape, df), out[2])
        return out

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        lower, upper, pvalues = self._tests(level)[:, 0]
        columns = {"se": self.se, "lower": lower, "upper": upper, "p-value": pvalues}
        return columns, self._notes(f"{100 * level:.10g}% intervals and p-values: t", lower)


def ols(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> OLSFit:
    """Fit by least squares.

    A constant column beside the intercept is set aside. If the rest lack full rank, the result is
    the minimum-norm solution in the scaled columns, and one warning names what is not estimable.

    Parameters
    ----------
    X : array_like, frame, mapping, sparse matrix, str or Compressed
        The predictors, of shape (T, p), or (R, T, p) for R separate problems; or a formula; or the
        result of `compress`.
    y : array_like or frame, optional
        The response, of shape (T,); (T, R) for R responses on one design; or (R, T) for separate
        problems. After a formula, the frame.
    data : frame or mapping, optional
        A formula's frame, by keyword.
    intercept : bool, default True
        Whether to fit an intercept.
    sample_weight : array_like of shape (T,) or (R, T), optional
        Precision weights: row i has variance σ² / wᵢ. A weight of 0 leaves the row out.
    missing : {"raise", "drop"}, default "raise"
        Whether a NaN is an error, or drops its row from a single fit.
    cluster : array_like of shape (T,) or str, optional
        Labels of any type, or the name of their column, for rows whose errors may be correlated.
        Tuning then holds out whole clusters.
    absorb : array_like of shape (T,), str, or list of them, optional
        Factors whose levels each have an effect of their own, never shrunk and not reported. The
        intercept is then the weighted mean of the rows' effects.
    cov_type : str, optional
        "classical"; for unequal variances "adaptive", "hc1", "hc2" or "hc3"; for clusters "cr1" or
        "cr2"; for a time series "hac" or "newey-west". The default is "cr2" with `cluster`, and
        otherwise "classical" for `ols`, `ridge` and compressed data, and "adaptive" for the rest.
    lags : int, optional
        The lags of "newey-west", which it implies. By default ⌊4 (T / 100)^(2/9)⌋.
    workers : int, default -1
        The number of threads, or -1 for all cores. It never changes a result.

    Returns
    -------
    OLSFit
    """
    workers = check_workers(workers)
    choice = read_cov_type(cov_type, lags, "classical", workers)
    source = choice.check(read(X, y, data, intercept, sample_weight, missing, cluster, absorb))
    found, rows, _ = compressed(source, workers, find_copies=False)
    basis, schema, count = Basis(found, found.coordinates), found.schema, found.replications
    params, fitted = np.empty((count, schema.p + schema.intercept)), np.empty((1, found.z.shape[2]))
    fitted.fill(1.0)
    cost = 30 + fitted.size * schema.p / found.together(16)
    condition = in_blocks(assemble_filters, count, cost, workers, fitted, basis.formed, params)
    if condition == np.inf:
        warn_of_rank(found)
    elif rows is not None:
        is_small = count == 1 and rows.Y.size * schema.p <= _SMALL
        if is_small or condition > _ILL:
            rounds = 2 ** bisect.bisect(_TWICE_THE_ROUNDS, condition)
            refine(rows, basis.formed, params, rounds, workers)
    known = Filter.checked(Tuned(params, fitted, _NO_TUNING, None), choice.estimate(basis, rows))
    return OLSFit(schema, params, found, None, workers, known)
