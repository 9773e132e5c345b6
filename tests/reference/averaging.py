"""Candidates' fits, the criteria that weight them, and the averaged fit."""

from functools import cached_property

import numpy as np

from .arrays import column, prepend, squares, times
from .basis import spectrum, triangular
from .covariances import Errors
from .design import Design
from .families import Listed, Subsets, listed
from .filters import Ridge
from .fit import Fit
from .guided import GuidedTest
from .intervals import mata_interval, parametric_bootstrap, wald_interval
from .rules import Tuner
from .simplex import simplex_weights

EXPLAINED = 1e-5  # 1 − R² of a column that the others explain up to rounding
WORTH_ITS_PLACE = 16  # the fall in the RSS, over σ², for which such a column stays
EXPLAINED_BUT_FOR_A_ROW = 1e-3  # no fall is enough where the rest is one row of leverage 1
PROHIBITIVE = 1e12
FEW_DF = 4  # with no more than these, RSS/ν is too often near 0 to serve as a penalty


def uncounted(family):
    """Return how many of the shared columns MMAe's quadratic penalty leaves out."""
    varying = family.k - family.shared
    return max(family.shared - max(varying, 1), 0)


def mmae_weights(residuals, k, sigma2, *, l2_ratio=0.1):
    penalty = column(sigma2) * k
    return simplex_weights(residuals, (1 - l2_ratio) * penalty, l2_ratio * penalty)


def ic_weights(values):
    support = np.exp((np.min(values, axis=-1, keepdims=True) - values) / 2)
    return support / support.sum(axis=-1, keepdims=True)


class Candidates:
    def __init__(self, basis, R, family, sigma2, cov_type):
        self.basis, self.R, self.family, self.cov_type = basis, R, family, cov_type
        self.given_sigma2, self.sigma2 = sigma2, basis.sigma2 if sigma2 is None else sigma2
        self.T, self.k = basis.design.T, family.sizes
        self.df_resid = self.T - self.k
        z = basis.full_z[..., None, :]
        self.missed = z - family.smooth(z)[..., 0, :, :]  # (I − P_m)z

    @property
    def models(self):
        return self.family.columns[:, self.basis.design.intercept :]

    @cached_property
    def rss(self):
        return column(self.basis.rss) + squares(self.missed)

    @property
    def loglik(self):
        jacobian = np.log(self.basis.design.weight).sum()
        return (jacobian - self.T * (np.log(2 * np.pi * self.rss / self.T) + 1)) / 2

    def residuals(self):
        """Return (..., T, M)."""
        return column(self.basis.residuals) + self.basis.full_Q @ self.missed.mT

    def leverages(self):
        return self.family.lengths(self.basis.full_Q)

    def estimates(self, contrasts):
        """Return estimates and standard errors (..., C, M) for contrasts (..., C, params)."""
        basis = self.basis
        loadings = contrasts @ basis.full_to_params
        estimates = loadings @ (basis.full_z[..., None, :] - self.missed).mT
        if (omega := Errors(basis, self.cov_type).omega) is not None:
            own = self.family.smooth(loadings)
            variance = np.vecdot(own @ omega[..., None, :, :], own)
        else:
            variance = self.family.lengths(loadings) * (self.rss / self.df_resid)[..., None, :]
        involved = (contrasts != 0) @ self.family.columns.T
        return estimates * involved, np.sqrt(variance) * involved

    @cached_property
    def mallows_sigma2(self):
        """The σ² in the Mallows penalties, to which copies of rows add no degrees of freedom."""
        basis = self.basis
        if self.given_sigma2 is not None or not basis.df_resid:
            return self.sigma2
        df = basis.df_resid - (self.T - basis.design.distinct.T)
        if df > FEW_DF:
            return basis.rss / df
        pilot = Tuner(spectrum(basis.design), Ridge(), None)
        return np.maximum(basis.rss / df, pilot.likeliest_variance())

    @cached_property
    def usable(self):
        """False (..., M) for a subset with a column that the others all but explain."""
        basis, optional = self.basis, self.family.optional
        if optional is None:
            return np.True_
        spreads = np.sqrt(squares(basis.design.X.mT))[..., optional[int(basis.design.intercept) :]]
        loadings = basis.full_to_params[..., optional, :] * column(spreads)
        if squares(loadings).max(initial=0) * EXPLAINED_BUT_FOR_A_ROW < 1:  # no subset is worse
            return np.True_
        inflation = self.family.lengths(loadings)  # 1/(1 − R²), as (..., columns, M)
        estimates = loadings @ (basis.full_z[..., None, :] - self.missed).mT
        # What a subset leaves out is noise to it, which a chance direction can also fit.
        noise = np.maximum(column(self.sigma2), self.rss / self.df_resid)[..., None, :]
        idle = estimates**2 < WORTH_ITS_PLACE * noise * inflation
        lone_rows = basis.full_Q * column(squares(basis.full_Q) > 1 - 1e-9)
        lone = ((loadings @ lone_rows.mT) ** 2).max(axis=-1) * EXPLAINED_BUT_FOR_A_ROW > 1
        barred = idle & (inflation * EXPLAINED > 1)
        barred |= column(lone) & (inflation * EXPLAINED_BUT_FOR_A_ROW > 1)
        return ~np.any(barred & self.family.columns.T[optional], axis=-2)

    def weights(self, criterion, *, l2_ratio=0.1):
        barred = PROHIBITIVE * self.rss.max(axis=-1, keepdims=True) * ~self.usable
        if criterion in ("mmae", "mma"):
            ratio, sigma2 = l2_ratio if criterion == "mmae" else 0.0, column(self.mallows_sigma2)
            quadratic = ratio * sigma2 * (self.k - uncounted(self.family))
            return simplex_weights(
                self.missed.mT, (1 - ratio) * sigma2 * self.k + barred, quadratic
            )
        if criterion == "jma":
            return simplex_weights(self.residuals() / (1 - self.leverages()), barred)
        if criterion == "hrcp" and (omega := Errors(self.basis, self.cov_type).omega) is not None:
            values, vectors = np.linalg.eigh(omega)
            root = vectors.mT * column(np.sqrt(np.abs(values)))
            return simplex_weights(self.missed.mT, self.family.lengths(root).sum(axis=-2) + barred)
        if criterion == "hrcp":
            noise = self.basis.residuals**2 * self.T / self.basis.df_resid
            return simplex_weights(self.missed.mT, times(noise, self.leverages()) + barred)
        count = self.k + 1
        if criterion == "aicc":
            room = self.T - count - 1
            penalty = np.where(room > 0, 2 * count * self.T / np.maximum(room, 1), np.inf)
        else:
            penalty = {"aic": 2, "bic": np.log(self.T)}[criterion] * count
        return ic_weights(np.where(self.usable, penalty - 2 * self.loglik, np.inf))

    def only(self, chosen):
        family = Listed(self.R, self.family.columns[chosen])
        family.guide = self.family.guide
        return Candidates(self.basis, self.R, family, self.given_sigma2, self.cov_type)

    def average(self, weights):
        return AverageFit(self, weights)


class AverageFit(Fit):
    def __init__(self, candidates, weights):
        super().__init__(candidates.basis, candidates.sigma2, candidates.cov_type)
        self.candidates, self.weights = candidates, weights
        self._missed = times(weights, candidates.missed)
        self.params = times(self.basis.full_z - self._missed, self.basis.full_to_params.mT)

    @property
    def models(self):
        return self.candidates.models

    @property
    def importance(self):
        return self.weights @ self.models

    @property
    def rss(self):
        return self.basis.rss + squares(self._missed)

    @property
    def edf(self):
        return self.weights @ self.candidates.k

    @cached_property
    def _weighted(self):
        """The candidates and their weights, without the idle ones if those are most of many."""
        used = np.atleast_2d(self.weights).any(axis=0)
        if len(used) > 64 and used.mean() < 0.1:
            return self.candidates.only(used), self.weights[..., used]
        return self.candidates, self.weights

    @cached_property
    def se(self):
        candidates, weights = self._weighted
        estimates, se = candidates.estimates(self._coefficients)
        scatter = se**2 + (estimates - column(self.params)) ** 2
        return np.sqrt(np.vecdot(weights[..., None, :], scatter))

    @cached_property
    def cov(self):
        candidates, weights = self._weighted
        to_params = self.basis.full_to_params
        own = np.moveaxis(candidates.family.smooth(to_params), -3, -2)
        if self.errors.omega is not None:
            within = own @ self.errors.omega[..., None, :, :] @ own.mT
        else:
            within = own @ own.mT * column(column(candidates.rss / candidates.df_resid))
        distance = (self._missed[..., None, :] - candidates.missed) @ to_params.mT
        between = (distance * column(weights)).mT @ distance
        return np.einsum("...m,...mij->...ij", weights, within) + between

    def _test(self, contrasts):
        guide = self.candidates.family.guide
        return GuidedTest(
            self.basis, contrasts, guide.smooth, guide.sizes, self.errors, uncounted(guide)
        )

    @property
    def pvalues(self):
        return self._test(self._coefficients).pvalues()

    def interval(self, contrasts, *, level=0.95, method="guided", draws=1000, rng=None):
        if method == "guided":
            return self._test(contrasts).interval(level)
        if method == "full":
            return self._full_interval(contrasts, level)
        candidates, weights = self._weighted
        mixture = *candidates.estimates(contrasts), weights[..., None, :]
        df = None if method in ("mata-z", "bootstrap") else candidates.df_resid
        if df is not None and self.errors.name in ("cr1", "cr2", "hac", "newey-west"):
            df = np.minimum(df, self.errors.df)
        if method in ("bootstrap", "bootstrap-t"):
            return parametric_bootstrap(*mixture, df=df, level=level, draws=draws, rng=rng)
        limits = {"wald": wald_interval, "mata": mata_interval, "mata-z": mata_interval}[method]
        return limits(*mixture, df=df, level=level)


def candidates(X, y, *, models=Subsets, sigma2=None, cov_type="adaptive", **options):
    design = Design.of(X, y, **options)
    basis, R = triangular(design)
    if design.intercept:
        # The centred columns are orthogonal to the intercept's, which is the first coordinate.
        R = prepend(np.eye(design.p + 1)[0], prepend(0.0, R.mT).mT)
    family = models if callable(models) else listed(models, design.p)
    return Candidates(
        basis.without_df_from_copies(), R, family(R, int(design.intercept)), sigma2, cov_type
    )


def average(X, y, *, criterion="mmae", l2_ratio=0.1, **options):
    fitted = candidates(X, y, **options)
    return fitted.average(fitted.weights(criterion, l2_ratio=l2_ratio))
