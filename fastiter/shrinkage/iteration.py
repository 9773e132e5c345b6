"""Trenkler's iteration estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from ..data.rows import Rows
from ..data.sources import Source, compressed, need_rows, read
from ..data.terms import columns_of
from ..inference.contrasts import Basis
from ..inference.covariances.classical import Covariance
from ..inference.exact import Smoothers
from ..kernels.shrinkage.filters import Filters
from ..results.fit import warn_of_failures
from ..results.inferential import InferentialFit
from ..support import options
from ..support.names import CovType, Missing, Rule, Solver
from .fit import FAILURES, Filter, FilterFit
from .iterates import average_iterates, iterate_smoothers
from .matrix_free import MatrixFreeFit, fit_matrix_free, is_large_sparse
from .path import Path, present_iterations, trace
from .request import Request, read_request
from .solvers import normal_equations, solve
from .spectrum import spectrum_of
from .tuning import Family, fit_at, fit_by_rule, resolve


class _Spectral(NamedTuple):
    family: Family
    filter: Filter


def _fit_spectrally(source: Source, request: Request, early: Covariance | None = None) -> _Spectral:
    rule, _, _, _, sigma2, scale, always, covariance, workers = request
    unshrunk = columns_of(always, source.data.schema, "always")
    spectrum = spectrum_of(source.data, scale, workers, unshrunk)
    steps = request.steps(spectrum.top, source.data.schema)
    family = Family(spectrum, Filters(spectrum.ratios, steps, False), scale, unshrunk, workers)
    if rule is None:
        tuned = fit_at(family, request.m)
    elif rule == "average":
        tuned = average_iterates(family, source, sigma2)
    else:
        tuned = fit_by_rule(family, source, rule, sigma2)
    basis = spectrum.basis
    errors = covariance.estimate(basis, source.rows) if early is None else early.in_basis(basis)
    return _Spectral(family, Filter.checked(tuned, errors))


@dataclass(frozen=True, eq=False, repr=False)
class IterationFit(FilterFit, InferentialFit):
    """The result of `iterate`. Its intervals and p-values are the guided ones."""

    _title = "Iteration estimator"
    _options = ("rule",)
    _tuned = ("n", "alpha")

    _rule: str | None
    _solver: str
    _request: Request
    # Where the solver had no need of the spectrum, only what needed the rows.
    _known: _Spectral | Covariance

    @property
    def rule(self) -> str | None:
        """The rule that chose n, or None if n was given."""
        return self._rule

    @property
    def solver(self) -> str:
        """The solver that computed the coefficients."""
        return self._solver

    @property
    def n(self) -> Any:
        """The number of iterations: an int, floats in a batch, or None under ``n="average"``."""
        if self.rule == "average":
            return None
        return present_iterations(self._schema, self._filter.tuned.m, self._request.n)

    @property
    def alpha(self) -> Any:
        """The step α, for the working columns."""
        top = self._spectral.family.spectrum.top
        steps = self._spectral.family.filters.steps
        alpha = self._request.alpha or steps / np.where(top > 0, top, np.nan)
        return self._schema.present(self._data.spread(np.full(len(top), alpha)))

    @property
    def eigenvalues(self) -> Any:
        """The eigenvalues of X′X in the working columns, largest first; zero past the rank."""
        spectrum = self._spectral.family.spectrum
        ratios = -np.sort(-np.where(np.isinf(spectrum.ratios), 0.0, spectrum.ratios))
        return self._schema.present(self._data.spread(spectrum.top[:, None] * ratios))

    def path(self, n: Any = None) -> Path:
        """Compute the iteration trace.

        Parameters
        ----------
        n : int or array_like, optional
            Where to compute it. By default, the geometric grid that the rules search.

        Returns
        -------
        Path
        """
        family, scores = self._spectral.family, self._filter.tuned.scores
        return trace(family, scores, self.rule in ("trace", "mcdonald-galarneau"), n)

    @cached_property
    def _spectral(self) -> _Spectral:
        if isinstance(self._known, _Spectral):
            return self._known
        with options.quiet():  # a batch has had its warning
            return _fit_spectrally(Source(self._data, None), self._request, self._known)

    @property
    def _filter(self) -> Filter:
        return self._spectral.filter

    def _smoothers(self) -> Smoothers:
        return iterate_smoothers(self._spectral.family)


def iterate(
    X: Any,
    y: Any = None,
    *,
    n: float | Rule = "auto",
    alpha: float | None = None,
    solver: Solver = "auto",
    sigma2: float | None = None,
    scale: bool = True,
    always: Any = (),
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> IterationFit | MatrixFreeFit:
    """Fit Trenkler's iteration estimator: β₀ = αX′y and β_{n+1} = β_n + α X′(y − Xβ_n).

    Stopping early shrinks the directions in which X is nearly collinear. X stands for the working
    columns, centred if there is an intercept and scaled; results are in the user's units.
    ``intercept=False, scale=False`` is the estimator as published.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`. The intercept is not shrunk.
    n : int or str, default "auto"
        The number of iterations, or a rule. "loo", "gcv", "cp" and "cv" minimise a score;
        "discrepancy", "trace" and "mcdonald-galarneau" take the first n that passes a threshold;
        "average" weighs the iterates by Mallows' criterion. "auto" is "loo", or "gcv" for
        compressed data, among the n that the likelihood finds plausible; and "cv" for clusters,
        a time series or a fit that works on sparse rows. Every rule counts a repeated row once.
    alpha : float, optional
        The step, in (0, 2/λ₁), where λ₁ is the largest eigenvalue of X′X. A rule needs α ≤ 1/λ₁.
        The default is 0.1/λ₁.
    solver : {"auto", "spectral", "richardson", "doubling", "krylov"}, default "auto"
        All give the same estimator. "auto" is "spectral", but "krylov" for a large sparse X.
    sigma2 : float, optional
        The error variance, for the rules and `se`. By default, least squares' estimate.
    scale : bool, default True
        Whether the working columns are scaled to unit mean square.
    always : term or sequence of terms, default ()
        Terms, by name or position, that are never shrunk. As with the intercept, they are taken
        out of the other columns before those are scaled. The solver is then "spectral".

    Returns
    -------
    IterationFit or MatrixFreeFit
        The second, which has no standard errors or intervals, from "krylov", and from "richardson"
        on a large sparse X.
    """
    request = read_request(n, alpha, solver, sigma2, scale, always, cov_type, lags, workers)
    rule, _, _, _, sigma2, scale, always, covariance, workers = request
    solver = cast(Solver, request.solver)
    source = covariance.check(read(X, y, data, intercept, sample_weight, missing, cluster, absorb))
    rows = source if isinstance(source, Rows) else None
    by_rows = solver in ("auto", "richardson") and not always and rows and is_large_sparse(rows)
    if solver == "krylov" or by_rows:
        return fit_matrix_free(need_rows(rows, 'solver="krylov"'), request)

    solver = "spectral" if solver == "auto" or rule == "average" or always else solver
    prepared = compressed(source, workers, scale or solver != "spectral" or bool(always))
    found, spectral = prepared.data, None
    if solver == "spectral" or rule or covariance.kind(rows).needs_final_basis:
        spectral = _fit_spectrally(prepared, request)
        params = spectral.filter.tuned.params
    if solver != "spectral":
        equations = normal_equations(found, scale, workers)
        if spectral:  # it has chosen m, and found which replications fail
            steps = spectral.family.filters.steps
            m = np.where(np.isnan(params[:, 0]), np.nan, spectral.filter.tuned.m)
        else:
            steps = request.steps(equations[0], found.schema)
            m = np.array([request.m])
        params = solve(solver, found, equations, steps, m, workers)
        if not spectral and found.schema.layout != "single":
            warn_of_failures(params, FAILURES)
    rule = resolve(rule, rows) if rule else None
    known = spectral or covariance.estimate(Basis(found, found.coordinates), rows)
    return IterationFit(found.schema, params, found, sigma2, workers, rule, solver, request, known)
