"""Rules that choose a filter's tuning value."""

import numpy as np

from .arrays import column, pick, prepend, squares
from .basis import spectrum
from .simplex import simplex_weights

FOLDS = 5
ROWS_IN_CACHE = 2048


def folds(T):
    """Return a mask of the held-out rows for each fold."""
    return np.random.default_rng(0).permutation(T) % FOLDS == column(np.arange(FOLDS))


def has_lost_the_mean(basis):
    """Say whether a degree of freedom went to the mean, here or in the caller's centring."""
    design = basis.design
    if design.intercept or basis.rank != design.T - 1:
        return design.intercept
    unit = np.sqrt(design.weight / design.total_weight)
    columns_centred = np.all(np.abs(unit @ basis.Q) < 1e-8)
    return bool(columns_centred and np.all((design.y @ unit) ** 2 <= 1e-16 * squares(design.y)))


class Tuner:
    """The rules for one family of filters on one spectrum."""

    def __init__(self, basis, family, sigma2):
        self.basis, self.family, self.T = basis, family, basis.design.T
        self.sigma2 = column(basis.sigma2 if sigma2 is None else sigma2)
        self.mean_df = has_lost_the_mean(basis)
        self.unused_df = self.T - basis.rank - self.mean_df
        self.grid = family.grid(basis)

    def choose(self, rule):
        scores = {"loo": self.loo, "gcv": self.gcv, "cp": self.cp, "cv": self.cv}
        scores["auto"] = self.loo
        if rule in scores:
            return pick(self.grid, scores[rule](self.grid).argmin(axis=-1))
        tests = {
            "discrepancy": self.discrepancy,
            "trace": self.trace,
            "mcdonald-galarneau": self.mcdonald_galarneau,
        }
        return self._first_to_pass(tests[rule])

    def _remainder(self, values):
        return self.family.remainder(self.basis.eigenvalues, values)

    def _rss_and_df_resid(self, values):
        q = self._remainder(values)
        rss = self.basis.rss if self.unused_df else 0.0
        return column(rss) + squares(q * self.basis.z[..., None, :]), self.unused_df + q.sum(-1)

    def loo(self, values):
        basis, design, q = self.basis, self.basis.design, self._remainder(values)
        missed = q * basis.z[..., None, :]
        slack = 1 - squares(basis.Q) - self.mean_df * design.weight / design.total_weight
        free = (slack >= 1e-12) & (self.unused_df > 0)
        slack, residuals = (slack * free)[..., None, :], (basis.residuals * free)[..., None, :]
        total = 0.0
        for start in range(0, self.T, ROWS_IN_CACHE):
            rows = slice(start, start + ROWS_IN_CACHE)
            U = basis.Q[..., rows, :].mT
            errors = residuals[..., rows] + missed @ U
            errors /= np.maximum(slack[..., rows] + q @ U**2, 0.2 * (self.unused_df / self.T) ** 3)
            total += squares(errors)
        return total / self.T

    def gcv(self, values):
        rss, df_resid = self._rss_and_df_resid(values)
        return self.T * rss / df_resid**2

    def cp(self, values):
        rss, df_resid = self._rss_and_df_resid(values)
        return rss + 2 * self.sigma2 * (self.T - df_resid)

    def cv(self, values):
        design, total = self.basis.design, 0.0
        X, y = design.given
        for held in folds(self.T):
            fold = spectrum(design.subset(~held))
            path = self.family.kept(fold.eigenvalues, values) * fold.z[..., None, :]
            rows = (X[..., held, :] - fold.design.x_mean[..., None, :]) @ fold.to_coef
            errors = (y[..., held] - column(fold.design.y_mean))[..., None, :] - path @ rows.mT
            total += errors**2 @ design.weight[held]
        return total / self.T

    def discrepancy(self, m):
        return self._rss_and_df_resid(m)[0] <= self.T * self.sigma2

    def trace(self, m):
        basis = self.basis
        change = self._remainder(m)[..., None, :] - self._remainder(self.grid)[..., None, :, :]
        signal = (basis.z**2 - 4 * self.sigma2) / basis.eigenvalues
        moved = np.vecdot(change**2, signal[..., None, None, :]) > 0
        return ~np.any(moved & (self.grid[..., None, :] > column(m)), axis=-1)

    def mcdonald_galarneau(self, m):
        basis = self.basis
        lengths = basis.z**2 / basis.eigenvalues
        target = np.sum(lengths - self.sigma2 / basis.eigenvalues, axis=-1, keepdims=True)
        reached = np.vecdot(self.family.kept(basis.eigenvalues, m) ** 2, lengths[..., None, :])
        return (reached >= target) & (target > 0)

    def _first_to_pass(self, passes):
        passed = passes(self.grid)
        found = passed.any(axis=-1)
        first = np.where(found, passed.argmax(axis=-1), passed.shape[-1] - 1)
        high = pick(self.grid, first)
        low = np.where(found, pick(prepend(0.0, self.grid), first), high)
        while True:
            middle = np.floor((low + high) / 2)
            unsettled = (low < middle) & (middle < high)
            if not unsettled.any():
                return high
            good = passes(column(middle))[..., 0]
            high = np.where(unsettled & good, middle, high)
            low = np.where(unsettled & ~good, middle, low)

    def averaged_filter(self):
        """Return the Mallows average of the doubling iterates' filters."""
        rss, df_resid = self._rss_and_df_resid(column(self.choose("auto")))
        m, _ = self.family.doublings(self.basis)
        kept = self.family.kept(self.basis.eigenvalues, m)
        residuals = self._remainder(m) * self.basis.z[..., None, :]
        weights = simplex_weights(residuals.mT, 1.25 * rss / df_resid * kept.sum(axis=-1))
        return (column(weights) * kept).sum(axis=-2)
