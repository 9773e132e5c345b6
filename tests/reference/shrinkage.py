"""Least squares, ridge and the iteration estimator, as filters on one basis."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np
from scipy.special import stdtr

from .arrays import column, prepend, squares, times
from .basis import spectrum, triangular
from .design import Design
from .filters import Landweber, Ridge
from .fit import Fit
from .guided import GuidedTest
from .matrices import DEFAULT_STEP, combined
from .rules import Tuner


class FilterFit(Fit):
    def __init__(self, basis, kept, sigma2, cov_type):
        super().__init__(basis, sigma2, cov_type)
        self.kept = kept

    @cached_property
    def params(self):
        return self.design.params(self.basis.coef(self.kept * self.basis.z))

    @property
    def rss(self):
        return self.basis.rss + squares((1 - self.kept) * self.basis.z)

    @property
    def edf(self):
        return self.kept.sum(axis=-1) + self.design.intercept

    def _with_intercept(self, kept):
        return prepend(1.0, kept) if self.design.intercept else kept

    @cached_property
    def _loadings(self):
        return self.basis.full_to_params * self._with_intercept(self.kept)[..., None, :]

    @cached_property
    def se(self):
        return np.sqrt(self._variance(self._loadings, self.sigma2))

    @cached_property
    def cov(self):
        if self.errors.omega is not None:
            return self._loadings @ self.errors.omega @ self._loadings.mT
        return self._loadings @ self._loadings.mT * column(column(self.sigma2))


class LeastSquaresFit(FilterFit):
    def interval(self, contrasts, *, level=0.95):
        return self._full_interval(contrasts, level)

    @property
    def pvalues(self):
        _, variance, df = self._full_model(self._coefficients, self.errors)
        return 2 * stdtr(df, -np.abs(self.params) / np.sqrt(variance))


class IterationFit(FilterFit):
    def __init__(self, basis, kept, sigma2, cov_type, family, n):
        super().__init__(basis, kept, sigma2, cov_type)
        self.family, self.n = family, n
        self.alpha = family.step[..., 0, 0] / basis.eigenvalues[..., 0]

    def _test(self, contrasts):
        m, past_the_end = self.family.doublings(self.basis)
        kept = self._with_intercept(self.family.kept(self.basis.eigenvalues, m))
        # A batch shares the longest list of iterates; a prohibitive size keeps the extra ones out.
        traces = np.where(past_the_end, 1e12, kept.sum(axis=-1))

        def smooth(z):
            return z[..., None, :] * kept[..., None, :, :]

        return GuidedTest(self.basis, contrasts, smooth, traces, self.errors)

    def interval(self, contrasts, *, level=0.95):
        return self._test(contrasts).interval(level)

    @property
    def pvalues(self):
        return self._test(self._coefficients).pvalues()


def ols(X, y, *, cov_type="classical", **options):
    basis, _ = triangular(Design.of(X, y, **options))
    return LeastSquaresFit(basis, np.ones(basis.rank), None, cov_type)


def ridge(X, y, *, penalty="auto", sigma2=None, cov_type="classical", **options):
    """Fit ridge. The rule "compressed" is what "auto" does on a compression of these rows."""
    basis, family = spectrum(Design.of(X, y, **options)).without_df_from_copies(), Ridge()
    largest = basis.eigenvalues[..., 0]
    if isinstance(penalty, str):
        penalty = Tuner(basis, family, sigma2).choose(penalty) * largest
    kept = family.kept(basis.eigenvalues, column(penalty / largest))[..., 0, :]
    fit = FilterFit(basis, kept, sigma2, cov_type)
    fit.penalty = penalty
    return fit


def iterate(
    X, y, *, n="auto", alpha=None, solver="spectral", sigma2=None, cov_type="adaptive", **options
):
    """Fit the iteration estimator. `richardson` and `doubling` are for single fits.

    The rule "compressed" is what "auto" does on a compression of these rows.
    """
    design = Design.of(X, y, **options)
    basis = spectrum(design).without_df_from_copies()
    family = Landweber(DEFAULT_STEP if alpha is None else alpha * basis.eigenvalues[..., 0])
    if n == "average":
        kept = Tuner(basis, family, sigma2).averaged_filter()
        return IterationFit(basis, kept, sigma2, cov_type, family, None)
    if isinstance(n, str):
        n = Tuner(basis, family, sigma2).choose(n) - 1
    kept = family.kept(basis.eigenvalues, column(n + 1.0))[..., 0, :]
    fit = IterationFit(basis, kept, sigma2, cov_type, family, n)
    if solver != "spectral":
        solve = {"richardson": _richardson, "doubling": _doubling}[solver]
        fit.params = design.params(solve(basis, fit.alpha, int(n)) / design.scale)
    return fit


def _richardson(basis, alpha, n):
    design = basis.design
    start = alpha * (design.y @ design.X) / design.scale
    contraction = np.eye(design.p) - alpha * design.gram
    beta = start
    for _ in range(n):
        beta = contraction.dot(beta) + start
    return beta


def _doubling(basis, alpha, n):
    # Any R with R′R = X′X will do, and the spectrum has one at hand: √Λ V′.
    R = (basis.to_coef * column(basis.design.scale) * basis.eigenvalues).T
    return combined(R, alpha, basis.rank, n + 1) @ basis.z


def moments(X, beta, sigma2, *, n, alpha=None, **options):
    """Return the exact moments of `coef`, whose mean is the fit to the noiseless response."""
    fit = iterate(X, times(beta, X.T), n=n, alpha=alpha, sigma2=sigma2, **options)
    first = int(fit.design.intercept)
    cov = fit.cov[first:, first:]
    variance, bias2 = cov.trace(), squares(fit.coef - beta)
    return SimpleNamespace(
        mean=fit.coef, cov=cov, variance=variance, bias2=bias2, mse=variance + bias2
    )
