"""What least squares, ridge and the iteration estimator share once fitted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..inference.covariances.classical import Covariance
from ..kernels.arrays import Floats
from ..kernels.shrinkage.coefficients import filter_covariances
from ..results.compressed import CompressedFit, without_errors
from ..results.fit import warn_of_failures
from ..support.workers import in_blocks
from .tuning import Tuned

FAILURES = (
    "alpha too large for a design, a row of leverage 1 under hc2 or hc3, "
    "or no residual degrees of freedom for the rule"
)


class Filter(NamedTuple):
    """A tuned filter, and the covariance of the coordinates that it filters."""

    tuned: Tuned
    covariance: Covariance

    @classmethod
    def checked(cls, tuned: Tuned, covariance: Covariance) -> Filter:
        """Put one together, and warn of a batch's failures."""
        if covariance.basis.data.schema.layout != "single":
            covariance.blank_failures(tuned.params)
            warn_of_failures(tuned.params, FAILURES)
        return cls(tuned, covariance)


@dataclass(frozen=True, eq=False, repr=False)
class FilterFit(CompressedFit):
    """A fit that filters the coordinates of z."""

    @property
    def _filter(self) -> Filter:
        raise NotImplementedError

    @property
    def _covariance(self) -> Covariance:
        return self._filter.covariance

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._filter.tuned.rss, self._filter.tuned.edf

    def _errors(self, whole: bool) -> tuple[Floats, Floats | None]:
        variance = self._data.unit_variance(self._given_sigma2)
        errors = self._filtered_errors(variance, self._covariance.omega, whole)
        return without_errors(self._blind, *errors)

    def _filtered_errors(
        self, variance: Floats, omega: Floats | None, whole: bool
    ) -> tuple[Floats, Floats | None]:
        data, fitted = self._data, self._filter.tuned.fitted
        (count, n), h = self._params.shape, data.z.shape[2]
        if h < n - 1 and np.isnan(variance).all():  # spares wide data a copy of their size
            return np.full((count, n), np.nan), np.full((count, n, n), np.nan) if whole else None
        se, cov = np.empty((count, n)), np.empty((count, n, n)) if whole else None
        sharing = data.together(256) if omega is None and len(fitted) == 1 else 1
        cost = 30 + h * n * (2 + n / 10 if whole else 2) / sharing
        in_blocks(
            filter_covariances, count, cost, self._workers,
            fitted, self._covariance.basis.formed, variance, omega, se, cov,
        )  # fmt: skip
        return se, cov


@dataclass(frozen=True, eq=False, repr=False)
class EagerFit(FilterFit):
    """A filter fit whose filter gave its parameters."""

    _known: Filter

    @property
    def _filter(self) -> Filter:
        return self._known
