"""The iteration matrices, for X exactly as given."""

import math
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..data.reading import read_design
from ..data.sources import compress_rows
from ..kernels.arrays import Floats
from ..kernels.constants import GRAM_LIMIT
from ..kernels.shrinkage import doubling as schulz
from ..support import options
from ..support.workers import blas_for
from .spectrum import check_alpha, iteration_shares, spectrum_of, steps_for


class _Factored:
    """X = QR, or X′ = QR if X is wide: the iteration matrix of X′ is the transpose of that of X.

    Q is never formed: Q′ = `basis` · `rows`′.
    """

    def __init__(self, X: Any, alpha: object, spectral: bool) -> None:
        self._alpha = check_alpha(alpha)
        given = read_design(X, False)
        if given.sparse:
            raise TypeError("X must be dense: its iteration matrix is dense and of the same size")
        X = as_floats(given.X[0], "X")
        self._wide = X.shape[0] < X.shape[1]
        self.rows = X.T if self._wide else X
        try:
            self.data = data = compress_rows(read_design(self.rows, False), -1)
        except ValueError:
            as_finite(X, "X")  # to name the user's own row
            raise
        self.rank, scale = int(data.facts.rank[0]), data.columns.scale[0, :-1]
        self.inverse = self.basis = data.inverse[0] * scale
        self.factor = data.arrays.factor[0] * data.columns.norm[0, :-1]
        is_sound = np.vecdot(data.inverse, data.inverse).sum() < GRAM_LIMIT * math.sqrt(len(scale))
        if is_sound and not spectral:
            return
        self.spectrum = spectrum_of(data, False, -1)
        self.inverse = self.basis = self.spectrum.basis.formed.loadings[0] * scale
        lengths = self.spectrum.top[0] ** 0.5 * np.sqrt(self.spectrum.ratios[0])[:, None]
        self.factor = lengths * self.inverse * lengths
        if not is_sound and self.rank:
            # X R⁻¹ has lost its orthogonality in the weak directions. Taking it over the ladder
            # again mends those, and leaves the strong ones, which come first, as they are.
            with blas_for(self.rows.size * (1 + len(scale) / 20)):
                self.rows = self.rows @ self.inverse[: self.rank].T
            padded = np.vstack([self.rows, np.zeros(self.rank)])  # tall, to get a triangle
            again = compress_rows(read_design(padded, False), -1)
            self.basis = np.zeros((len(scale), self.rank))
            self.basis[: self.rank] = again.inverse[0] * again.columns.scale[0, :-1]

    def step(self, top: Floats) -> float:
        """Return αλ₁."""
        return float(steps_for(self._alpha, top, None, True).item())

    def apply(self, small: Floats) -> Floats:
        """Turn an iteration matrix of R into that of X."""
        weights = small @ self.basis
        matrix: Floats = self.rows @ weights.T if self._wide else weights @ self.rows.T
        return matrix


def iteration_matrix(X: Any, n: float, *, alpha: float | None = None) -> Floats:
    """Compute X_{n,α} = α Σᵢ₌₀ⁿ (I − αX′X)ⁱ X′, which tends to the Moore–Penrose inverse.

    Parameters
    ----------
    X : array_like of shape (T, p)
        The matrix. It is neither centred nor scaled.
    n : int
        The number of iterations.
    alpha : float, optional
        The step, in (0, 2/λ₁). The default is 0.1/λ₁.

    Returns
    -------
    ndarray of shape (p, T)
    """
    m = float(options.whole("n", n) + 1)
    factored = _Factored(X, alpha, spectral=True)
    top, ratios = factored.spectrum.top, factored.spectrum.ratios
    fitted = iteration_shares(factored.step(top) * ratios, np.array([m]))[0, 0, 0]
    return factored.apply(factored.inverse.T * fitted)


def doubling(X: Any, steps: int | None = None, *, alpha: float | None = None) -> Floats:
    """Run Y₀ = αX′ and Y_{k+1} = (2I − Y_k X) Y_k, so that Y_k = X_{n,α} with n = 2ᵏ − 1.

    It stops by itself at the Moore–Penrose inverse, from which the plain recursion drifts away
    when X lacks full rank.

    Parameters
    ----------
    X : array_like of shape (T, p)
        The matrix. It is neither centred nor scaled.
    steps : int, optional
        The number of doublings. By default, as many as convergence takes.
    alpha : float, optional
        The step, in (0, 2/λ₁). The default is 0.1/λ₁.

    Returns
    -------
    ndarray of shape (p, T)
    """
    n = math.inf if steps is None else 2.0 ** min(options.whole("steps", steps), 1000) - 1
    factored = _Factored(X, alpha, spectral=False)
    p, unit = len(factored.factor), factored.data.columns.norm[0, :-1].max() or 1.0
    R, small = factored.factor / unit, np.empty((p, p))
    top = np.linalg.eigvalsh(R.T @ R)[-1:]
    step = factored.step(top * unit**2) / (top[0] or 1.0)
    with blas_for(p**3 / 4):
        schulz.doubling(R, step, n, factored.rank, small, np.empty((2, p, p)), np.empty((p, p)))
    return factored.apply(small / unit)
