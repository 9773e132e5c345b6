"""The iteration estimator from products with the rows alone, for a large sparse X."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..data.bad_values import first_bad_entry, not_finite_error
from ..data.copies import without_copies
from ..data.rows import Rows
from ..data.sources import SPARSE_COLUMN_LIMIT
from ..inference.estimability import moves_constants
from ..kernels.arrays import Bools, Floats
from ..kernels.shrinkage.filters import GRID
from ..results.fit import Fit, warn_of_failures
from ..support import options
from ..support.workers import run
from .krylov import Run, fit_replication
from .path import Path, present_iterations, present_path, read_iterations, scores_at
from .request import Request

# Below these a sparse X is compressed, a dense chunk of rows at a time, and gets a full fit.
_SMALL_ENTRIES, _COMPRESSED_COLUMNS = 2**18, 200


def is_large_sparse(rows: Rows) -> bool:
    """Return whether X is sparse, and too large to be worth compressing."""
    if not rows.sparse:
        return False
    count, p = rows.X.shape
    tall = p < count and p <= _COMPRESSED_COLUMNS
    return not (tall or (count * p <= _SMALL_ENTRIES and p <= SPARSE_COLUMN_LIMIT))


def _unavailable(what: str) -> ValueError:
    return ValueError(
        f'{what} needs the whole spectrum of X′X, which solver="krylov" and sparse "richardson" '
        'never compute; use solver="spectral" if X has few enough columns'
    )


@dataclass(frozen=True, eq=False, repr=False)
class MatrixFreeFit(Fit):
    """The result of `iterate` from products with the rows alone.

    Its `edf` is NaN, as is `sigma2` unless given. Standard errors and intervals raise an error.
    """

    _title = "Iteration estimator"
    _options = ("rule",)
    _tuned = ("n", "alpha")

    _rule: str | None
    _solver: str
    _runs: list[Run]
    _given_n: int | None
    _given_sigma2: float | None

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
        """The number of iterations: an int, or floats in a batch."""
        return present_iterations(self._schema, self._each("m"), self._given_n)

    @property
    def alpha(self) -> Any:
        """The step α, for the working columns."""
        return self._schema.present(self._each("alpha"))

    @property
    def pvalues(self) -> NoReturn:
        """Not available."""
        raise _unavailable("a p-value")

    def conf_int(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Raise an error that says why there are no intervals."""
        raise _unavailable("an interval")

    mean_interval = interval = prediction_interval = conf_int

    def path(self, n: Any = None) -> Path:
        """Compute the iteration trace from the Krylov basis.

        Parameters
        ----------
        n : int or array_like, optional
            Where to compute it, up to the largest n that the fit visited. By default, the
            geometric grid that far.

        Returns
        -------
        Path
        """
        if self.solver != "krylov":
            raise ValueError('sparse "richardson" keeps no path; use solver="krylov"')
        reach = np.fmin.reduce(self._each("reach"))
        m = np.union1d(GRID[reach > GRID], reach) if n is None else read_iterations(n).ravel() + 1
        if m.max() > reach and not all(run.ritz and run.ritz.exhausted for run in self._runs):
            raise options.refuse("n", n, f"at most {reach - 1:.0f}, as far as this fit went")
        parts = [
            (*run.trace(m), np.full(m.size, np.nan), scores_at(m, run.scores[None])[0])
            for run in self._runs
        ]
        return present_path(self._schema, m, *map(np.array, zip(*parts, strict=True)))

    def _each(self, name: str) -> Floats:
        return np.array([getattr(run, name) for run in self._runs], dtype=np.float64)

    def _statistic(self, name: str) -> Floats:
        if name in ("nobs", "rss"):
            return self._each(name)
        if name == "r2":
            with np.errstate(invalid="ignore"):
                return 1 - self._each("rss") / self._each("length") ** 2
        given = self._given_sigma2 if name == "sigma2" else None
        return np.full(len(self._runs), math.nan if given is None else given)

    def _unseen(self, rows: Any) -> Bools | None:
        p = self._schema.p
        constant = np.array([np.full(p, run.scale) == 0 for run in self._runs])
        means = np.array([np.full(p, run.mean) for run in self._runs])
        return moves_constants(rows, constant, means) if constant.any() else None

    def _errors(self, whole: bool) -> NoReturn:
        raise _unavailable("a standard error")

    def _standard_units(self) -> NoReturn:
        raise ValueError(
            f'a fit by solver="{self.solver}" on the rows keeps no standard deviations; '
            'use solver="spectral" if X has few enough columns'
        )

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        return {}, [f'The solver "{self.solver}" gives no standard errors or intervals here']


def fit_matrix_free(rows: Rows, request: Request) -> MatrixFreeFit:
    """Fit each replication on its own; each has a Krylov basis of its own."""
    rule = "cv" if request.rule == "auto" else request.rule
    solver = "krylov" if request.solver == "auto" else request.solver
    request = request._replace(rule=rule, solver=solver)
    if request.always:
        raise _unavailable("always")
    if rows.schema.absorbed:
        raise _unavailable("absorb")
    if (named := request.covariance.named) is not None and named.needs_rows:
        raise _unavailable(f'cov_type="{named.name}"')
    if rule == "discrepancy" and request.sigma2 is None:
        raise _unavailable('the rule "discrepancy" without sigma2')
    if rule not in (None, "cv", "discrepancy"):
        raise _unavailable(f'the rule "{rule}"')
    if first_bad_entry(rows.X) or first_bad_entry(rows.Y):
        raise not_finite_error(rows)
    count = rows.Y.shape[0] * rows.Y.shape[2]
    distinct = (without_copies(rows, None, request.workers) if rule == "cv" else None) or rows
    runs = run(lambda r: fit_replication(rows, distinct, r, request), range(count), request.workers)
    params = np.array([each.params for each in runs])
    warn_of_failures(params, "alpha too large for a design")
    return MatrixFreeFit(rows.schema, params, rule, solver, runs, request.n, request.sigma2)
