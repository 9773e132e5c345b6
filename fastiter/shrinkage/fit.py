"""What least squares, ridge and the iteration estimator share once fitted."""

from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.coefficients import EDF, FIT_RSS
from ..kernels.contrasts import filter_covariances
from ..results.compressed import CompressedFit
from ..support.workers import in_blocks

_EMPTY = np.empty((0, 0, 0))


@dataclass(frozen=True, eq=False, repr=False)
class FilterFit(CompressedFit):
    """A fit that keeps the share `_fitted` of each coordinate of z."""

    _fitted: Floats
    _outcome: Floats

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._outcome[:, FIT_RSS], self._outcome[:, EDF]

    def _covariance(self, whole: bool) -> tuple[Floats, Floats]:
        variance = self._data.unit_variance(self._given_sigma2)
        return self._filter_covariance(variance, self._basis.omega, whole)

    def _filter_covariance(
        self, variance: Floats, omega: Floats | None, whole: bool
    ) -> tuple[Floats, Floats]:
        data = self._data
        (count, n), h = self._params.shape, data.z.shape[2]
        se, cov = np.empty((count, n)), np.empty((count, n, n) if whole else (0, 0, 0))
        if h < n - 1 and np.isnan(variance).all():
            se[...], cov[...] = np.nan, np.nan  # spares wide data a copy of their size
            return se, cov
        in_blocks(
            filter_covariances, count, 100 + h * n * (2 + n * whole / 10), self._workers,
            self._fitted, self._basis.directions, data.columns, data.facts, variance,
            _EMPTY if omega is None else omega, se, cov,
        )  # fmt: skip
        return se, cov
