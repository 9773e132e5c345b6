"""Trenkler's iteration estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.reading import compressed, need_rows, read
from ..data.rows import Rows
from ..inference.exact import Smoothers
from ..inference.sandwich import fail_without_hc3, is_robust, with_hc3
from ..kernels.arrays import Floats
from ..kernels.coefficients import TUNING
from ..results.compressed import InferentialFit
from ..results.fit import warn_of_failures
from ..support import options
from ..support.workers import check_workers
from .fit import FilterFit
from .iterates import average_iterates, iterate_smoothers
from .matrix_free import MatrixFreeFit, fit_matrix_free, is_large_sparse
from .path import Path, present_iterations, trace
from .solvers import solve_by_doubling, solve_by_richardson
from .spectrum import check_alpha, spectrum_of, steps_for
from .tuning import MINIMISING, THRESHOLDS, Family, fit_at, resolve, tune

_RULES = (*MINIMISING, *THRESHOLDS, "average")
_SOLVERS = ("auto", "spectral", "richardson", "doubling", "krylov")


@dataclass(frozen=True, eq=False, repr=False)
class IterationFit(FilterFit, InferentialFit):
    """The result of `iterate`. Its intervals and p-values are the guided ones.

    Attributes
    ----------
    rule : str or None
        The rule that chose n, or None if n was given.
    solver : str
        The solver that computed the coefficients.
    """

    _title = "Iteration estimator"

    rule: str | None
    solver: str
    _family: Family
    _scores: Floats
    _given_n: int | None
    _given_alpha: float | None

    @property
    def n(self) -> Any:
        """The number of iterations: an int, floats in a batch, or None under ``n="average"``."""
        if self.rule == "average":
            return None
        return present_iterations(self._schema, self._outcome[:, TUNING], self._given_n)

    @property
    def alpha(self) -> Any:
        """The step α, for the working columns."""
        top = self._family.spectrum.top
        alpha = self._given_alpha or self._family.steps / np.where(top > 0, top, np.nan)
        return self._schema.present(self._data.spread(np.full(len(top), alpha)))

    @property
    def eigenvalues(self) -> Any:
        """The eigenvalues of X′X in the working columns, largest first; zero past the rank."""
        spectrum = self._family.spectrum
        return self._schema.present(self._data.spread(spectrum.top[:, None] * spectrum.ratios))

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
        return trace(self._family, self._scores, self.rule in ("trace", "mcdonald-galarneau"), n)

    def _smoothers(self) -> Smoothers:
        return iterate_smoothers(self._family)

    def _settings(self) -> dict[str, Any]:
        settings = {"n": self.n, "alpha": self.alpha} if self._schema.layout == "single" else {}
        return {
            name: value
            for name, value in (settings | {"rule": self.rule}).items()
            if value is not None
        }


def iterate(
    X: Any,
    y: Any = None,
    *,
    n: float | str = "auto",
    alpha: float | None = None,
    solver: str = "auto",
    sigma2: float | None = None,
    scale: bool = True,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    cov_type: str = "classical",
    workers: int = -1,
) -> IterationFit | MatrixFreeFit:
    """Fit Trenkler's iteration estimator: β₀ = αX′y and β_{n+1} = β_n + α X′(y − Xβ_n).

    Stopping early shrinks the directions in which X is nearly collinear. X stands for the working
    columns, centred if there is an intercept and scaled; results are in the user's units.
    ``intercept=False, scale=False`` is the estimator as published.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cov_type, workers
        As for `ols`. The intercept is not shrunk.
    n : int or str, default "auto"
        The number of iterations, or a rule. "loo", "gcv", "cp" and "cv" minimise a score;
        "discrepancy", "trace" and "mcdonald-galarneau" take the first n that passes a threshold;
        "average" weighs the iterates by Mallows' criterion. "auto" is "loo", but "gcv" for
        compressed data and "cv" for a fit that works on sparse rows.
    alpha : float, optional
        The step, in (0, 2/λ₁), where λ₁ is the largest eigenvalue of X′X. A rule needs α ≤ 1/λ₁.
        The default is 0.1/λ₁.
    solver : {"auto", "spectral", "richardson", "doubling", "krylov"}, default "auto"
        All give the same estimator. "auto" is "spectral", but "krylov" for a large sparse X.
    sigma2 : float, optional
        The error variance, for the rules and `se`. By default, least squares' estimate.
    scale : bool, default True
        Whether the working columns are scaled to unit mean square.

    Returns
    -------
    IterationFit or MatrixFreeFit
        The second, which has no standard errors or intervals, from "krylov", and from "richardson"
        on a large sparse X.
    """
    workers, robust, scale = (
        check_workers(workers),
        is_robust(cov_type),
        options.flag("scale", scale),
    )
    solver, alpha = options.choice("solver", solver, _SOLVERS), check_alpha(alpha)
    sigma2 = None if sigma2 is None else options.positive("sigma2", sigma2)
    rule = given = None
    if isinstance(n, str):
        rule = options.choice("n", n, _RULES, "a whole number or ")
    else:
        given = options.whole("n", n)
    source = read(X, y, data, intercept, sample_weight, missing)
    rows = source if isinstance(source, Rows) else None
    if solver == "krylov" or (solver in ("auto", "richardson") and rows and is_large_sparse(rows)):
        rows = need_rows(rows, 'solver="krylov"')
        return fit_matrix_free(
            rows, rule, given, alpha, solver == "richardson", sigma2, scale, robust, workers
        )

    found, _ = compressed(source, workers)
    schema, spectrum = found.schema, spectrum_of(found, scale, workers)
    steps = steps_for(alpha, spectrum.top, rule and "a rule to choose n", schema.layout == "single")
    family = Family(found, spectrum, steps, False, scale, workers)
    if given is not None:
        tuned = fit_at(family, float(given + 1))
    elif rule == "average":
        tuned = average_iterates(family, tune(family, rows, resolve("auto", rows), sigma2))
    else:
        rule = resolve(str(rule), rows)
        tuned = tune(family, rows, rule, sigma2)
    params, fitted, outcome, scores = tuned
    if solver == "auto" or rule == "average":
        solver = "spectral"
    elif solver != "spectral":
        (solve_by_doubling if solver == "doubling" else solve_by_richardson)(
            family, outcome, params
        )
    basis = spectrum.as_basis(found)
    if robust:
        basis = with_hc3(basis, rows, spectrum.basis, workers)
        fail_without_hc3(basis, params)
    if schema.layout != "single":
        warn_of_failures(
            params,
            "alpha too large for a design, a row of leverage 1 under hc3, or no residual degrees of freedom for the rule",
        )
    return IterationFit(
        schema,
        params,
        basis,
        sigma2,
        workers,
        fitted,
        outcome,
        rule,
        solver,
        family,
        scores,
        given,
        alpha,
    )
