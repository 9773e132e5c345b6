"""The iteration matrices, for X exactly as given."""

import math
from typing import Any

import numpy as np
import scipy

from ..data.compressed import compress_rows
from ..data.factorisation import CollinearError
from ..data.numbers import as_finite, as_floats
from ..data.reading import read_design
from ..data.triangle import compress_triangle
from ..kernels import schulz
from ..kernels.arrays import Floats
from ..kernels.layout import NORM, RANK, SCALE
from ..support import options
from ..support.workers import blas_for
from .spectrum import check_alpha, iteration_shares, spectrum_of, steps_for

_PANEL = 32


class _Factored:
    """X = QR, or X′ = QR if X is wide: the iteration matrix of X′ is the transpose of that of X."""

    def __init__(self, X: Any, alpha: object, spectral: bool) -> None:
        self._alpha = check_alpha(alpha)
        rows = read_design(X, False)
        if rows.sparse:
            raise TypeError("X must be dense: its iteration matrix is dense and of the same size")
        self._rows = as_floats(rows.X[0], "X")
        self._wide = self._rows.shape[0] < self._rows.shape[1]
        if self._wide:
            self._rows = self._rows.T
            rows = read_design(self._rows, False)
        self._reflectors: Any = None
        self._cost = self._rows.size * (5 + self._rows.shape[1] / 40)
        try:
            self.data = compress_rows(rows, -1, False if spectral else None, cholesky_only=True)
        except ValueError:
            as_finite(rows.X[0].T if self._wide else rows.X[0], "X")  # to name the user's own row
            raise
        except CollinearError:  # X R⁻¹ would be too far from orthonormal to stand for Q
            with blas_for(self._cost):
                triangle = self._reflect(as_finite(self._rows, "X"))
                self.data = compress_triangle(triangle, len(self._rows))
        self.scale = self.data.columns[0, SCALE, :-1]

    def _reflect(self, rows: Floats) -> Any:
        """Return R, and keep Q: in place of the rows if they are short, and else as reflections."""
        lapack, p = scipy.linalg.lapack, rows.shape[1]
        if p > _PANEL:
            self._reflectors = lapack.dgeqrt(_PANEL, rows)[:2]
            return np.triu(self._reflectors[0][:p])
        packed, factors = lapack.dgeqrf(rows)[:2]
        self._rows = lapack.dorgqr(packed, factors)[0]
        return np.triu(packed[:p])

    def step(self, top: Floats) -> float:
        """Return αλ₁."""
        return float(steps_for(self._alpha, top, None, True).item())

    def apply(self, weights: Floats) -> Floats:
        """Return weights · X′, or weights · Q′ after `_reflect`; transposed for wide data."""
        if self._reflectors is None:
            return self._rows @ weights.T if self._wide else weights @ self._rows.T
        padded = np.zeros(self._rows.shape, order="F")
        padded[: len(weights)] = weights.T
        with blas_for(self._cost):
            tall: Floats = scipy.linalg.lapack.dgemqrt(*self._reflectors, padded, overwrite_c=1)[0]
        return tall if self._wide else tall.T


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
    spectrum = spectrum_of(factored.data, False, -1)
    fitted = iteration_shares(factored.step(spectrum.top) * spectrum.ratios, np.array([m]))[0, 0, 0]
    loadings = spectrum.directions[0] * factored.scale
    if spectrum.basis.size:
        return factored.apply((loadings.T * fitted) @ spectrum.basis[0])
    loadings *= np.sqrt(fitted)[:, None]  # a matrix times its own transpose costs half as much
    return factored.apply(loadings.T @ loadings)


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
    data, norms = factored.data, factored.data.columns[0, NORM, :-1]
    p, unit = norms.size, norms.max() or 1.0
    R = data.factor[0] * (norms / unit)
    small = np.empty((p, p))
    top = np.linalg.eigvalsh(R.T @ R)[-1:]
    step = factored.step(top * unit**2) / (top[0] or 1.0)
    with blas_for(p**3 / 4):
        rank = int(data.facts[0, RANK])
        schulz.doubling(R, step, n, rank, small, np.empty((2, p, p)), np.empty((p, p)))
    basis = data.basis[0] if data.basis.size else data.inverse[0] * factored.scale
    return factored.apply((small / unit) @ basis)
