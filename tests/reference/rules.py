"""Rules that choose a filter's tuning value."""

import numpy as np

from .arrays import column, pick, prepend, squares
from .basis import spectrum
from .filters import Ridge
from .simplex import simplex_weights

FOLDS = 5
PLAUSIBLE_DEVIANCE = 8
# The floor on 1 − h is for a few rows. Under many, it would score interpolation as perfect.
MOST_FLOORED = 0.25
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
    """The rules for one family of filters, on the spectrum of the distinct rows."""

    def __init__(self, basis, family, sigma2):
        self.whole = basis
        if basis.design.distinct is not basis.design:
            basis = spectrum(basis.design.distinct)
        self.basis, self.family, self.T = basis, family, basis.design.T
        self.sigma2 = column(basis.sigma2 if sigma2 is None else sigma2)
        self.mean_df = has_lost_the_mean(basis)
        self.unused_df = self.T - basis.rank - self.mean_df
        self.grid = family.grid(basis)

    def choose(self, rule):
        scores = {"loo": self.loo, "gcv": self.gcv, "cp": self.cp, "cv": self.cv}
        scores["auto"] = self.guarded(self.loo)
        scores["compressed"] = self.guarded(self.gcv)  # what "auto" means without the rows
        if rule in scores:
            values = scores[rule](self.grid)  # a gain at rounding level is a tie
            tied = values <= values.min(axis=-1, keepdims=True) * (1 + 1e-13)
            return pick(self.grid, tied.argmax(axis=-1))
        tests = {
            "discrepancy": self.discrepancy,
            "trace": self.trace,
            "mcdonald-galarneau": self.mcdonald_galarneau,
        }
        return self._first_to_pass(tests[rule])

    def restricted_likelihood(self, values):
        """Return D, which is −2 log likelihood less a constant, and the σ² that minimises it."""
        basis, df = self.basis, self.T - self.mean_df
        r = Ridge().remainder(basis.eigenvalues, self.family.penalty(values))
        rss = column(basis.rss if self.unused_df else 0.0)
        misfit = rss + np.vecdot(r, basis.z[..., None, :] ** 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            deviance = df * np.log(misfit) - np.log(r).sum(axis=-1)
        return np.where(r[..., 0] > 0, deviance, np.inf), misfit / df

    def likeliest_variance(self):
        """Return ridge's σ² at the least D, or 0 if D is still falling where the grid ends."""
        deviance, variance = self.restricted_likelihood(self.grid)
        best = deviance.argmin(axis=-1)
        return pick(variance, best) * (pick(self.grid, best + 1) > 0)

    def guarded(self, score):
        """Return the score, made infinite past the last plausible point of the grid."""

        def bounded(grid):
            deviance, _ = self.restricted_likelihood(grid)
            plausible = deviance <= deviance.min(axis=-1, keepdims=True) + PLAUSIBLE_DEVIANCE
            allowed = np.flip(np.logical_or.accumulate(np.flip(plausible, -1), axis=-1), -1)
            # A penalty of 0 has no likelihood, but is all but the same fit as the one before it.
            allowed[..., 1:] |= allowed[..., :-1] & (grid[..., 1:] == 0)
            return np.where(allowed, score(grid), np.inf)

        return bounded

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
        floor = 0.2 * (self.unused_df / self.T) ** 3
        floor = column(column(floor * (np.mean(slack < floor, axis=-1) <= MOST_FLOORED)))
        free = (slack >= 1e-12) & (self.unused_df > 0)
        slack, residuals = (slack * free)[..., None, :], (basis.residuals * free)[..., None, :]
        total = 0.0
        for start in range(0, self.T, ROWS_IN_CACHE):
            rows = slice(start, start + ROWS_IN_CACHE)
            U = basis.Q[..., rows, :].mT
            errors = residuals[..., rows] + missed @ U
            left = np.maximum(slack[..., rows] + q @ U**2, floor)
            errors = np.divide(errors, left, out=np.full(errors.shape, np.inf), where=left > 0)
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
        return (column(weights) * self.family.kept(self.whole.eigenvalues, m)).sum(axis=-2)
