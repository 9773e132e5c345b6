"""What least squares, ridge and the iteration estimator share once fitted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.rows import Rows
from ..inference.contrasts import Basis
from ..inference.sandwich import fail_without_hc3, with_hc3
from ..kernels.arrays import Floats
from ..kernels.coefficients import EDF, FIT_RSS
from ..kernels.contrasts import filter_covariances
from ..results.compressed import CompressedFit
from ..results.fit import warn_of_failures
from ..support.workers import in_blocks
from .tuning import Tuned

FAILURES = (
    "alpha too large for a design, a row of leverage 1 under hc3, "
    "or no residual degrees of freedom for the rule"
)
_EMPTY = np.empty((0, 0, 0))


class Filter(NamedTuple):
    """The share `fitted` that each replication keeps of each coordinate in a basis."""

    basis: Basis
    fitted: Floats
    outcome: Floats


@dataclass(eq=False, repr=False)
class FilterFit(CompressedFit):
    """A fit that filters the coordinates of z."""

    @property
    def _filter(self) -> Filter:
        raise NotImplementedError

    @property
    def _basis(self) -> Basis:
        return self._filter.basis

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._filter.outcome[:, FIT_RSS], self._filter.outcome[:, EDF]

    def _covariance(self, whole: bool) -> tuple[Floats, Floats]:
        variance = self._data.unit_variance(self._given_sigma2)
        return self._filter_covariance(variance, self._basis.omega, whole)

    def _filter_covariance(
        self, variance: Floats, omega: Floats | None, whole: bool
    ) -> tuple[Floats, Floats]:
        data = self._data
        (count, n), h = self._params.shape, data.z.shape[2]
        se = np.empty((count, n))
        cov = np.empty((count, n, n) if whole else (0, 0, 0))
        if h < n - 1 and np.isnan(variance).all():
            se[...], cov[...] = np.nan, np.nan  # spares wide data a copy of their size
            return se, cov
        sharing = data.together(256) if omega is None and len(self._filter.fitted) == 1 else 1
        cost = 30 + h * n * (2 + n / 10 if whole else 2) / sharing
        in_blocks(
            filter_covariances, count, cost, self._workers,
            self._filter.fitted, self._basis.directions, data.columns, data.facts, variance,
            _EMPTY if omega is None else omega, se, cov,
        )  # fmt: skip
        return se, cov


@dataclass(eq=False, repr=False)
class EagerFit(FilterFit):
    """A filter fit whose filter gave its parameters."""

    _known: Filter

    @property
    def _filter(self) -> Filter:
        return self._known


def filter_of(
    basis: Basis, tuned: Tuned, rows: Rows | None, known: Floats, robust: bool, workers: int
) -> Filter:
    """Put a fitted filter together, under HC3 if `robust`, and warn of a batch's failures."""
    if robust:
        basis = with_hc3(basis, rows, known, workers)
        fail_without_hc3(basis, tuned.params)
    if basis.data.schema.layout != "single":
        warn_of_failures(tuned.params, FAILURES)
    return Filter(basis, tuned.fitted, tuned.outcome)
