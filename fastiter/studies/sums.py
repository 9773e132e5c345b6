"""Running sums over replications, and the estimates and Monte Carlo errors that follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Floats


class Estimate(NamedTuple):
    """A Monte Carlo estimate and its standard error."""

    value: Floats
    se: Floats


@dataclass(frozen=True)
class PairSums:
    """Sums of a figure for every pair of methods, over the replications in which both have it.

    Entry [..., i, j] sums method i's figure. The diagonal describes each method alone.
    """

    count: Floats
    total: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, figures: Floats) -> PairSums:
        """Sum figures of shape (..., methods, R), in which NaN marks a failure."""
        failed = np.isnan(figures)
        values, present = np.where(failed, 0.0, figures), 1.0 - failed
        both = present.mT
        return cls(present @ both, values @ both, values**2 @ both, values @ values.mT)

    def __add__(self, other: PairSums) -> PairSums:
        return PairSums(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def successes(self) -> Floats:
        """Return the number of replications in which each method has the figure."""
        return _diagonal(self.count)

    def means(self) -> Estimate:
        """Return each method's mean, (..., methods)."""
        mean = self.total / self.count
        return Estimate(_diagonal(mean), _diagonal(self._error(self.squares - self.total * mean)))

    def differences(self) -> Estimate:
        """Return the mean of method i's figure less method j's."""
        total = self.total - self.total.mT
        squares = self.squares + self.squares.mT - 2 * self.products - total**2 / self.count
        return Estimate(total / self.count, self._error(squares))

    def ratios(self) -> Estimate:
        """Return method i's mean over method j's, with the delta method's error."""
        ratio = self.total / self.total.mT
        squares = self.squares + ratio**2 * self.squares.mT - 2 * ratio * self.products
        return Estimate(ratio, self._error(squares) * self.count / self.total.mT)

    def _error(self, centred_squares: Floats) -> Floats:
        # Where there is no spread, rounding may leave less than none.
        spread = np.where(self.count > 1, np.maximum(centred_squares, 0.0), np.nan)
        error: Floats = np.sqrt(spread / (self.count * (self.count - 1)))
        return error


def _diagonal(pairs: Floats) -> Floats:
    return np.diagonal(pairs, axis1=-2, axis2=-1)


def error_sums(errors: Floats) -> Floats:
    """Sum the outer products of (1, ‖e‖², e) for errors (estimators, R, k), without failures."""
    squares = np.einsum("erk,erk->er", errors, errors)[..., None]
    terms = np.concatenate([np.ones_like(squares), squares, errors], axis=2)
    terms[np.isnan(squares[..., 0])] = 0.0
    sums: Floats = terms.mT @ terms
    return sums


def bias_and_variance(sums: Floats) -> tuple[Estimate, Estimate]:
    """Return the squared bias and the total variance from `error_sums`, both without bias."""
    count = sums[:, 0, 0]
    mean = sums[:, 0, 1:] / count[:, None]
    cov = sums[:, 1:, 1:] - sums[:, 0, 1:, None] * mean[:, None]
    cov /= np.where(count > 1, count - 1, np.nan)[:, None, None]
    bias, spread = mean[:, 1:], cov[:, 1:, 1:]
    variance = np.einsum("ekk->e", spread)
    along = np.einsum("ej,ejk,ek->e", bias, spread, bias)
    # The second term is all that is left where there is no bias, which the delta method would miss.
    of_bias2 = 4 * along + 2 * (spread**2).sum(axis=(1, 2)) / count
    of_variance = cov[:, 0, 0] - 4 * np.einsum("ek,ek->e", cov[:, 0, 1:], bias) + 4 * along
    bias2_se, variance_se = np.sqrt(np.maximum([of_bias2, of_variance], 0.0) / count)
    bias2 = (bias**2).sum(axis=1) - variance / count
    return Estimate(bias2, bias2_se), Estimate(variance, variance_se)
