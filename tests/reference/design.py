"""Centre, weight and scale the data."""

from functools import cached_property

import numpy as np

from .arrays import column, prepend, squares
from .copies import may_have_copies, merged, originals


class Design:
    """X (..., T, p) and y (..., T), centred and multiplied by the root of each row's weight."""

    def __init__(
        self, X, y, *, intercept=True, scale=True, sample_weight=None, cluster=None, lags=None
    ):
        self.cluster, self.lags = None if cluster is None else np.asarray(cluster), lags
        if sample_weight is None:
            weight = np.ones(X.shape[-2])
        else:
            weight = np.asarray(sample_weight, dtype=float)
            if not weight.all():
                self.cluster = None if cluster is None else self.cluster[weight > 0]
                X, y, weight = X[..., weight > 0, :], y[..., weight > 0], weight[weight > 0]
        self.given = X, y
        self.intercept, self.scaled = intercept, scale
        self.weight, self.total_weight = weight, weight.sum()
        self.T, self.p = X.shape[-2:]
        self.x_mean, self.y_mean = np.zeros(self.p), 0.0
        if intercept:
            self.x_mean = weight @ X / self.total_weight
            self.y_mean = y @ weight / self.total_weight
            X, y = X - self.x_mean[..., None, :], y - column(self.y_mean)
        if sample_weight is not None:
            X, y = X * column(np.sqrt(weight)), y * np.sqrt(weight)
        self.X, self.y = X, y

    @classmethod
    def of(cls, X, y, **options):
        """Read the public layouts, in which responses on one design are the columns of y."""
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        if X.ndim == 2 and y.ndim == 2:
            y = y[:, 0] if y.shape[1] == 1 else y.T
        return cls(X, y, **options)

    def subset(self, rows, weight=None):
        """Return some rows, centred on their own means but with the whole data's scaling."""
        X, y = self.given
        if weight is None and (self.weight != 1).any():
            weight = self.weight[rows]
        part = Design(X[..., rows, :], y[..., rows], intercept=self.intercept, sample_weight=weight)
        part.scale = self.scale
        return part

    @cached_property
    def distinct(self):
        """The design with each row's copies merged into it. A batch must have the same copies."""
        X, y = self.given
        if not may_have_copies(y, self.p):
            return self
        ys = np.atleast_2d(y)
        rows = np.broadcast_to(X / self.scale[..., None, :], (*ys.shape, self.p))
        first, *others = (originals(*problem, self.p) for problem in zip(rows, ys, strict=True))
        if any(np.any(other != first) for other in others):
            raise ValueError("the problems have different copies: fit them one at a time")
        distinct, weight = merged(first, self.weight)
        return self if distinct.all() else self.subset(distinct, weight)

    @cached_property
    def _cross_products(self):
        return self.X.mT @ self.X

    @cached_property
    def scale(self):
        """Each column's divisor: infinite for a constant one, whose coefficient is then 0."""
        if not self.scaled:
            return np.ones(self.p)
        tall = self.p < self.T
        sums = np.linalg.diagonal(self._cross_products) if tall else squares(self.X.mT)
        spread = np.sqrt(sums / self.total_weight)
        return np.where(spread > 1e-14 * np.abs(self.x_mean), spread, np.inf)

    @cached_property
    def working(self):
        return self.X / self.scale[..., None, :]

    @cached_property
    def gram(self):
        """X′X of the working columns, without forming them."""
        return self._cross_products / (column(self.scale) * self.scale[..., None, :])

    def params(self, coef):
        if not self.intercept:
            return coef
        return prepend(self.y_mean - np.vecdot(self.x_mean, coef), coef)

    def contrasts(self, rows):
        """Return the contrasts of `params` that are the means at these rows."""
        rows = np.asarray(rows, dtype=float)
        return prepend(1.0, rows) if self.intercept else rows

    def like_y(self, values):
        """Lay out (..., rows) as the caller's y was."""
        return values.T if self.X.ndim == 2 else values
