"""The iteration estimator's exact properties for a known design.

Every function takes `iterate`'s `alpha`, `intercept` and `scale`, with the same defaults, so that
it describes the same estimator. `beta` holds the true coefficients, without the intercept.
"""

import functools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .data.numbers import as_finite, as_floats
from .data.reading import read_design
from .data.sources import compressed
from .kernels.arrays import Floats
from .kernels.shrinkage.filters import GRID, grid_length
from .shrinkage.path import read_iterations
from .shrinkage.spectrum import check_alpha, iteration_shares, spectrum_of, steps_for
from .support import options
from .support.tables import Table, Tabular

__all__ = [
    "Criteria",
    "Moments",
    "RaoClass",
    "critical_n",
    "moments",
    "optimal_n",
    "rao_class",
    "sufficient_criteria",
]


class _Design:
    """The positive eigenvalues of the working columns, and the maps to and from their basis."""

    def __init__(self, X: Any, intercept: bool, scale: bool) -> None:
        scale = options.flag("scale", scale)
        data = compressed(read_design(X, intercept), -1, scale, find_copies=False).data
        spectrum = spectrum_of(data, scale, -1)
        rank, self.p = int(data.facts.rank[0]), data.schema.p
        if not rank:
            raise ValueError("X has no column that varies, so there is nothing to shrink")
        self.top = float(spectrum.top[0])
        self.ratios = spectrum.ratios[0, :rank]
        self.eigenvalues = self.top * self.ratios
        # The estimate is loadings′ (f · z), and z has mean signal · β and covariance σ² I.
        self.loadings = spectrum.basis.formed.loadings[0, :rank] * data.columns.scale[0, :-1]
        # A working coefficient is `units` times the user's.
        widths = spectrum.widths[0] * math.sqrt(self.top)
        self.units = data.columns.norm[0, :-1] / np.where(widths > 0, widths, 1.0)
        self.right = self.loadings * self.units * np.sqrt(self.eigenvalues)[:, None]
        self.signal = self.right * self.units * np.sqrt(self.eigenvalues)[:, None]

    def step(self, alpha: object, monotone: str | None = None) -> float:
        """Return αλ₁."""
        return float(steps_for(check_alpha(alpha), np.array([self.top]), monotone, True).item())

    def shares(self, step: float, n: Any) -> Floats:
        """Return f and q, (2, n.size, rank)."""
        return iteration_shares(step * self.ratios[None], np.ravel(n) + 1.0)[:, 0]

    def coefficients(self, beta: Any) -> Floats:
        """Check the true coefficients."""
        values = as_finite(beta, "beta")
        if values.shape != (self.p,):
            raise ValueError(
                f"beta has shape {values.shape}, "
                f"but must hold the {self.p} coefficients, with no intercept"
            )
        return values

    def require_full_rank(self, need: str) -> None:
        """Refuse a statement that holds only at full column rank."""
        if len(self.ratios) < self.p:
            raise ValueError(
                f"{need} needs X of full column rank, "
                f"but its rank is {len(self.ratios)} of {self.p}"
            )

    def bias(self, beta: Floats, unfitted: Floats) -> Floats:
        """Return the mean less β; what lies in the null space of X is never recovered."""
        z = self.signal @ beta
        lost = beta - z @ self.loadings if len(z) < self.p else 0.0
        return -((unfitted * z) @ self.loadings) - lost

    def variance(self, fitted: Floats) -> Floats:
        """Return the total variance for σ² = 1."""
        total: Floats = fitted**2 @ (self.loadings**2).sum(axis=1)
        return total


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Tabular):
    """The moments of `coef`, in the user's units. The leading axes are those of n and α.

    Attributes
    ----------
    n, alpha : float or ndarray
        Where they were computed.
    mean : ndarray of shape (..., p)
        The expectation.
    variance, bias2, mse : float or ndarray
        The total variance, the squared bias, and their sum.
    """

    n: Any
    alpha: Any
    mean: Floats
    variance: Any
    bias2: Any
    mse: Any
    _deviations: Floats
    _loadings: Floats

    @cached_property
    def cov(self) -> Floats:
        """The covariance matrix, of shape (..., p, p)."""
        return (self._loadings.T * self._deviations[..., None, :] ** 2) @ self._loadings

    def _table(self) -> Table:
        names = ("n", "alpha", "variance", "bias2", "mse")
        columns = {name: np.ravel(getattr(self, name)) for name in names}
        return Table(columns, "Moments of the iteration estimator")


def moments(
    X: Any,
    beta: Any,
    sigma2: float,
    *,
    n: Any,
    alpha: Any = None,
    intercept: bool = True,
    scale: bool = True,
) -> Moments:
    """Compute the mean, covariance, variance, squared bias and MSE of `coef`.

    Parameters
    ----------
    X : array_like of shape (T, p)
        The design.
    beta : array_like of shape (p,)
        The true coefficients.
    sigma2 : float
        The error variance.
    n : int or array_like
        The numbers of iterations. Infinity gives the limits, those of least squares.
    alpha : float or array_like, optional
        The steps, which broadcast against n. The default is 0.1/λ₁.
    intercept, scale : bool, default True
        As for `iterate`.

    Returns
    -------
    Moments
    """
    design = _Design(X, intercept, scale)
    sigma2 = options.positive("sigma2", sigma2, or_zero=True)
    beta = design.coefficients(beta)
    if alpha is None:
        alpha = design.step(None) / design.top
    alphas = as_floats(alpha, "alpha")
    n = read_iterations(n, limit_allowed=True)
    if n.shape != alphas.shape:
        try:
            n, alphas = (values.copy() for values in np.broadcast_arrays(n, alphas))
        except ValueError:
            raise ValueError(
                f"n {n.shape} and alpha {alphas.shape} must have shapes that broadcast"
            ) from None
    fitted, unfitted = np.empty((2, *n.shape, len(design.ratios)))
    for value in set(alphas.ravel().tolist()):
        alike = alphas == value
        step = design.step(value)
        fitted[alike], unfitted[alike] = design.shares(step, n[alike])
    bias = design.bias(beta, unfitted)
    variance = sigma2 * design.variance(fitted)
    bias2 = (bias**2).sum(axis=-1)
    mean = (fitted * (design.signal @ beta)) @ design.loadings
    mse = variance + bias2
    deviations = math.sqrt(sigma2) * fitted
    return Moments(n[()], alphas[()], mean, variance, bias2, mse, deviations, design.loadings)


@functools.cache
def _fine_grid() -> Floats:
    """Return whole numbers from 1 to the end of GRID, 2% apart."""
    return np.unique(np.round(np.exp(np.arange(0, math.log(GRID[-1]), 0.02))))


def optimal_n(
    X: Any,
    beta: Any,
    sigma2: float,
    *,
    alpha: float | None = None,
    intercept: bool = True,
    scale: bool = True,
) -> int:
    """Find the n at which `coef` has the smallest MSE, for known β and σ².

    Parameters
    ----------
    X, beta, sigma2, intercept, scale
        As for `moments`.
    alpha : float, optional
        The step, at most 1/λ₁. The default is 0.1/λ₁.

    Returns
    -------
    int
    """
    design = _Design(X, intercept, scale)
    sigma2 = options.positive("sigma2", sigma2, or_zero=True)
    beta = design.coefficients(beta)
    step = design.step(alpha, "the optimal n")
    end = GRID[grid_length(step * design.ratios[-1], False) - 1]
    # The MSE can have a dip for each eigenvalue, so the first grid is fine; then zoom in.
    n = np.append(_fine_grid()[: _fine_grid().searchsorted(end)], end) - 1
    while True:
        fitted, unfitted = design.shares(step, n)
        mse = sigma2 * design.variance(fitted) + (design.bias(beta, unfitted) ** 2).sum(axis=1)
        best = int(np.argmin(mse))
        low = n[max(best - 1, 0)]
        high = n[min(best + 1, n.size - 1)]
        if high - low <= max(2.0, 1e-12 * high):
            return int(n[best])
        n = np.append(np.arange(low, high, (high - low) // 32 + 1), high)


def critical_n(
    X: Any, c: float, *, alpha: float | None = None, intercept: bool = True, scale: bool = True
) -> int:
    """Compute n_c, the smallest n with (1 − αλ_r)^(n + 1) < 2 / (cλ₁ + 1).

    If β′β ≤ cσ² in the working columns, the MSE there is below least squares' for every n ≥ n_c.

    Parameters
    ----------
    X, intercept, scale
        As for `moments`.
    c : float
        The bound on β′β / σ².
    alpha : float, optional
        The step, at most 1/λ₁. The default is 0.1/λ₁.

    Returns
    -------
    int
    """
    design = _Design(X, intercept, scale)
    c = options.positive("c", c, or_zero=True)
    rate = design.step(alpha, "n_c") * design.ratios[-1]
    decay = math.log1p(-rate) if rate < 1 else -math.inf
    # log(2 / (cλ₁ + 1)), in a form that cannot overflow
    log_bound = math.log(2) - np.logaddexp(0, math.log(c or 1e-300) + math.log(design.top))
    return max(math.floor(log_bound / decay), 0)


class Criteria(NamedTuple):
    """Whether each sufficient criterion holds, with q = (1 − αλ)^(n + 1) and working β and X.

    Attributes
    ----------
    i : bool
        β′V diag(λq) V′β < σ².
    ii : bool
        q_r β′X′Xβ < σ².
    iii : bool
        β′X′Xβ < σ².
    iv : bool
        λ₁ q_r β′β < σ².
    v : bool
        λ₁ β′β < σ².
    """

    i: bool
    ii: bool
    iii: bool
    iv: bool
    v: bool


def sufficient_criteria(
    X: Any,
    beta: Any,
    sigma2: float,
    *,
    n: float,
    alpha: float | None = None,
    intercept: bool = True,
    scale: bool = True,
) -> Criteria:
    """Test five criteria, each of which makes the MSE at n smaller than least squares'.

    Parameters
    ----------
    X, beta, sigma2, intercept, scale
        As for `moments`.
    n : int
        The number of iterations.
    alpha : float, optional
        The step, at most 1/λ₁. The default is 0.1/λ₁.

    Returns
    -------
    Criteria
    """
    design = _Design(X, intercept, scale)
    sigma2 = options.positive("sigma2", sigma2)
    beta = design.coefficients(beta)
    q = design.shares(design.step(alpha, "these criteria"), float(options.whole("n", n)))[1, 0]
    signal = (design.signal @ beta) ** 2
    length = design.top * ((beta * design.units) ** 2).sum()
    sides = (signal @ q, q[-1] * signal.sum(), signal.sum(), q[-1] * length, length)
    return Criteria(*(bool(side < sigma2) for side in sides))


class RaoClass(NamedTuple):
    """The matrices, in the user's units, that place the estimator in Rao's class.

    X stands for the centred design if there is an intercept.

    Attributes
    ----------
    ridge : ndarray of shape (p, p)
        K, for which `coef` is the generalized ridge estimate (X′X + K)⁻¹X′y. It is also minimax
        over β′Kβ ≤ σ² for every loss of rank one.
    prior : ndarray of shape (p, p)
        K⁻¹: `coef` is the Bayes estimate for the prior N(0, σ²K⁻¹).
    minimax : ndarray of shape (p, p)
        N: `coef` is minimax over β′Nβ ≤ σ² for the total MSE in the working columns.
    """

    ridge: Floats
    prior: Floats
    minimax: Floats


def rao_class(
    X: Any, *, n: float, alpha: float | None = None, intercept: bool = True, scale: bool = True
) -> RaoClass:
    """Compute the ridge matrix, Bayes prior and minimax ellipsoid that give the same estimator.

    Parameters
    ----------
    X, intercept, scale
        As for `moments`. X must have full column rank.
    n : int
        The number of iterations. The prior's variance overflows as the filter converges, which
        is an error.
    alpha : float, optional
        The step, at most 1/λ₁. The default is 0.1/λ₁.

    Returns
    -------
    RaoClass
    """
    design = _Design(X, intercept, scale)
    design.require_full_rank("Rao's class")
    f, q = design.shares(design.step(alpha, "Rao's class"), float(options.whole("n", n)))[:, 0]
    signal, loadings, eigenvalues = design.signal, design.loadings, design.eigenvalues
    if not q[0] > 1e-150:
        raise ValueError(
            f"at n = {n} the leading direction is no longer shrunk, so its prior variance is "
            "infinite and Rao's class has no finite matrices; use a smaller n or alpha"
        )
    ellipsoid = q**2 / eigenvalues / (q * f / eigenvalues).sum()
    return RaoClass(
        (signal.T * (q / f)) @ signal,
        (loadings.T * (f / q)) @ loadings,
        (signal.T * ellipsoid) @ signal,
    )
