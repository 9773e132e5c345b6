"""What every fit derives from its basis, `params`, `cov` and `interval`."""

from functools import cached_property

import numpy as np

from .arrays import column, squares, times
from .covariances import Errors
from .intervals import Interval, t_interval


class Fit:
    def __init__(self, basis, sigma2, cov_type):
        self.basis, self.design, self.errors = basis, basis.design, Errors(basis, cov_type)
        self.sigma2 = basis.sigma2 if sigma2 is None else sigma2

    @property
    def coef(self):
        return self.params[..., self.design.intercept :]

    @cached_property
    def se(self):
        return np.sqrt(np.linalg.diagonal(self.cov))

    @property
    def _coefficients(self):
        return np.eye(self.design.p + self.design.intercept)

    def predict(self, X):
        return self.design.like_y(times(self.params, self.design.contrasts(X).mT))

    def conf_int(self, **options):
        return self.interval(self._coefficients, **options)

    def mean_interval(self, X, **options):
        limits = self.interval(self.design.contrasts(X), **options)
        return Interval(*map(self.design.like_y, limits))

    def prediction_interval(self, X, *, level=0.95):
        errors = Errors(self.basis, "classical") if self.errors.omega is None else self.errors
        estimate, variance, df = self._full_model(self.design.contrasts(X), errors)
        se = np.sqrt(variance + column(self.basis.sigma2))
        limits = t_interval(estimate, se, df, level)
        return Interval(*map(self.design.like_y, limits))

    def _full_interval(self, contrasts, level):
        estimate, variance, df = self._full_model(contrasts, self.errors)
        return t_interval(estimate, np.sqrt(variance), df, level)

    def _full_model(self, contrasts, errors):
        loadings = contrasts @ self.basis.full_to_params
        estimate = times(self.basis.full_z, loadings.mT)
        variance, df, _ = errors.spread(loadings / column(np.sqrt(squares(loadings))))
        return estimate, variance * squares(loadings), df

    def _variance(self, loadings, sigma2):
        """Return the variance of l′z for each row l of the loadings."""
        if self.errors.omega is not None:
            return np.vecdot(loadings @ self.errors.omega, loadings)
        return squares(loadings) * column(sigma2)
