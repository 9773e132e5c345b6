"""The iteration matrices, for X exactly as given."""

import math
from typing import Any

import numpy as np

from ..data.compressed import Compressed, compress_rows
from ..data.numbers import as_finite, as_floats
from ..data.reading import read_design
from ..kernels import schulz
from ..kernels.arrays import Floats
from ..kernels.layout import RANK, SCALE
from ..support import options
from .spectrum import Spectrum, check_alpha, iteration_shares, spectrum_of, steps_for


def _decompose(X: Any, alpha: object) -> tuple[Floats, bool, Compressed, Spectrum, float]:
    """Return X, transposed if it is wide; whether it is; its compression, spectrum and αλ₁."""
    checked, rows = check_alpha(alpha), read_design(X, False)
    if rows.sparse:
        raise TypeError("X must be dense: its iteration matrix is dense and of the same size")
    matrix = as_floats(rows.X[0], "X")
    wide = matrix.shape[0] < matrix.shape[1]
    if wide:  # the matrix of X′ is the transpose of that of X
        as_finite(matrix, "X")
        matrix, rows = matrix.T, read_design(matrix.T, False)
    data = compress_rows(rows, -1)
    spectrum = spectrum_of(data, False, -1)
    return matrix, wide, data, spectrum, steps_for(checked, spectrum.top, None, True).item()


def _expand(
    small: Floats, directions: Floats, matrix: Floats, wide: bool, data: Compressed
) -> Floats:
    """Return small · U′, where U is the basis that `directions` makes from the rows."""
    weights = small @ (directions * data.columns[0, SCALE, :-1])
    return matrix @ weights.T if wide else weights @ matrix.T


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
    matrix, wide, data, spectrum, step = _decompose(X, alpha)
    fitted = iteration_shares(step * spectrum.ratios, np.array([m]))[0, 0, 0]
    small = (spectrum.directions[0] * data.columns[0, SCALE, :-1]).T * fitted
    return _expand(small, spectrum.directions[0], matrix, wide, data)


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
    matrix, wide, data, spectrum, step = _decompose(X, alpha)
    p = matrix.shape[1]
    small, rank = np.empty((p, p)), int(data.facts[0, RANK])
    schulz.doubling(
        data.factor[0] * spectrum.widths,
        step,
        n,
        rank,
        small,
        np.empty((2, p, p)),
        np.empty((p, p)),
    )
    return _expand(small / (math.sqrt(spectrum.top[0]) or 1.0), data.inverse[0], matrix, wide, data)
