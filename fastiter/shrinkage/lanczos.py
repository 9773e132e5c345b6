"""Lanczos' method on W′W: its largest eigenvalue, and the iteration's filter on a vector."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..kernels.arrays import Floats
from .operator import WorkingColumns
from .spectrum import iteration_shares

MAX_STEPS, _MAX_BYTES = 5000, 2**32


@dataclass(frozen=True, eq=False)
class Ritz:
    """The Ritz pairs of a Krylov basis, in which the iteration is a filter for any m."""

    basis: Floats  # (k, p)
    vectors: Floats  # (k, k), one a column
    values: Floats
    moment: Floats  # of the start vector, on each Ritz vector
    leak: Floats  # the residual of each Ritz pair, along the next basis vector
    exhausted: bool  # whether the basis solves least squares itself

    def amounts(self, alpha: float, m: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients on the Ritz vectors, (len(m), k), and the fall in the RSS."""
        f, q = iteration_shares(alpha * self.values[None], m)[:, 0]
        amounts = f * (self.moment / self.values)
        return amounts, (amounts * (1 + q)) @ self.moment

    def coefficients(self, amounts: Floats) -> Floats:
        """Return the coefficients of the working columns."""
        return amounts @ self.vectors.T @ self.basis

    def resolves(self, alpha: float, m: float, tolerance: float) -> bool:
        """Return whether the error at m is below `tolerance`, by its bound at eigenvalue 0."""
        if self.exhausted:
            return True
        amounts = self.amounts(alpha, np.array([m]))[0][0]
        bound = abs(self.leak @ ((alpha * m * self.moment - amounts) / self.values))
        return bool(bound <= tolerance * np.linalg.norm(amounts))


class Lanczos:
    """An orthonormal Krylov basis that grows on demand."""

    def __init__(self, columns: WorkingColumns, start: Floats, solving: bool = True) -> None:
        self._solving = solving
        self._columns = columns
        self._length = float(np.linalg.norm(start))
        self._limit = min(MAX_STEPS, _MAX_BYTES // (8 * start.size))
        # Only the rows that are filled take up memory.
        self._basis = np.empty((min(start.size, 256) + 1, start.size))
        self._basis[0] = start / (self._length or 1.0)
        self._diagonal: list[float] = []
        self._beside: list[float] = []
        # The relative residual of conjugate gradients, and the last pivot of their factorisation.
        self._residual = float(self._length > 0)
        self._pivot = np.inf
        self.ritz = self._extend()

    @property
    def _exhausted(self) -> bool:
        return self._residual < 1e-14 or len(self._diagonal) >= min(self._columns.shape)

    def _step(self) -> None:
        k = len(self._diagonal)
        if k + 1 == len(self._basis):
            old = self._basis
            self._basis = np.empty((2 * k + 1, old.shape[1]))
            self._basis[: k + 1] = old
        known = self._basis[: k + 1]
        new = self._columns.gram(self._basis[k], self._basis[k + 1])
        diagonal = float(known[k] @ new)
        before = self._beside[-1] if k else 0.0
        new -= diagonal * known[k] + before * known[k - 1]
        # Without this, converged eigenvalues come back again and again, and the steps multiply.
        new -= (known @ new) @ known
        beside = float(np.linalg.norm(new))
        new /= beside or 1.0
        self._diagonal.append(diagonal)
        self._beside.append(beside)
        if self._solving:
            self._pivot = diagonal - before**2 / self._pivot
            self._residual *= beside / self._pivot if self._pivot > 0 else 0.0
        elif beside <= 1e-14 * max(self._diagonal):
            self._residual = 0.0

    def _extend(self) -> Ritz:
        if len(self._diagonal) >= self._limit:
            raise ValueError(
                f'solver="krylov" has not converged in {self._limit:,} steps, its limit; '
                "use a smaller n, or scale=True"
            )
        for _ in range(max(6, len(self._diagonal) // 10)):
            if not self._exhausted:
                self._step()
        k = len(self._diagonal)
        values, vectors = scipy.linalg.eigh_tridiagonal(self._diagonal or [0.0], self._beside[:-1])
        # Values at rounding level belong to the null space, which the iteration never enters.
        real = values > 1e-14 * values[-1]
        values, vectors = values[real], vectors[:, real]
        leak = vectors[-1] * (self._beside[-1] if k else 0.0)
        moment = self._length * vectors[0]
        return Ritz(self._basis[: max(k, 1)], vectors, values, moment, leak, self._exhausted)

    def resolve(self, alpha: float, m: float, tolerance: float) -> Ritz:
        """Grow the basis until it gives the iterate at m."""
        while not self.ritz.resolves(alpha, m, tolerance):
            self.ritz = self._extend()
        return self.ritz

    def largest_eigenvalue(self) -> float:
        """Grow the basis until its largest Ritz value has converged."""
        while self.ritz.values.size > 1 and not self.ritz.exhausted:
            values, leak = self.ritz.values, self.ritz.leak[-1]
            if leak**2 <= 1e-13 * values[-1] * (values[-1] - values[-2]):
                break
            self.ritz = self._extend()
        return float(self.ritz.values.max(initial=0.0))


def largest_eigenvalue(columns: WorkingColumns) -> float:
    """Return λ₁ of W′W, from a fixed start that no structure in the data is orthogonal to."""
    start = columns.moment(np.random.default_rng(0).standard_normal(columns.shape[0]))
    return Lanczos(columns, start, solving=False).largest_eigenvalue()
