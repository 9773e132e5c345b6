"""The iteration as matrices: the spectral form, and the doubling recursion."""

import numpy as np

from .basis import cholesky, spectrum
from .design import Design
from .filters import Landweber

DEFAULT_STEP = 0.1


def iteration_matrix(X, n, *, alpha=None):
    basis = spectrum(Design(X, np.zeros(len(X)), intercept=False, scale=False))
    step = DEFAULT_STEP if alpha is None else alpha * basis.eigenvalues[0]
    kept = Landweber(step).kept(basis.eigenvalues, [float(n + 1)])[0]
    if len(X) > X.shape[1] and basis.eigenvalues[-1] > 1e-6 * basis.eigenvalues[0]:
        return (basis.to_coef * kept) @ basis.to_coef.T @ X.T
    return (basis.to_coef * kept) @ basis.Q.T


def doubled(R, alpha, rank, steps):
    """Return [Y₀, Y₁, …, Y_steps] for R; a shorter list ends with the pseudo-inverse."""
    iterates, remaining = [alpha * R.T], None
    while len(iterates) - 1 != steps:
        Y = iterates[-1]
        M = Y @ R
        trace = M.trace()
        if remaining is None and max(abs(rank - trace), abs(trace - np.sum(M * M.T))) < 1e-3:
            remaining = 3
        if remaining == 0:
            return [*iterates[:-1], M @ Y]
        iterates.append(2 * Y - M @ Y)
        remaining = remaining and remaining - 1
    return iterates


def combined(R, alpha, rank, m):
    """Return the matrix of m Richardson steps on R, from the powers of two in m."""
    top = m.bit_length() - 1
    iterates = doubled(R, alpha, rank, top)
    total = iterates[-1]
    if len(iterates) > top:
        for bit, Y in enumerate(iterates[:-1]):
            if m >> bit & 1:
                total = total + Y - total @ R @ Y
    return total


def doubling(X, steps=None, *, alpha=None):
    X = np.asarray(X, dtype=float)
    if len(X) < X.shape[1]:
        return doubling(X.T, steps, alpha=alpha).T
    if factors := cholesky(X.T @ X):
        R, inverse = factors
        rank = len(R)
    else:
        Q, R = np.linalg.qr(X)
        lengths = np.linalg.norm(R, axis=0)
        scaled = R / np.where(lengths > 0, lengths, 1)
        rank = np.linalg.matrix_rank(scaled, rtol=len(X) * np.finfo(float).eps)
    if alpha is None:
        alpha = DEFAULT_STEP / np.linalg.norm(R, 2) ** 2
    Y = doubled(R, alpha, rank, steps)[-1]
    return Y @ inverse.T @ X.T if factors else Y @ Q.T
