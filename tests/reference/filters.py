"""The two families of filters on a spectrum, and the grids on which rules search them.

Each family has a tuning value that is free of units: m = n + 1, or the penalty over λ₁. `remainder`
gives q = 1 − f and `kept` gives f, as (..., G, r) for values (..., G).
"""

import math

import numpy as np

from .arrays import column

CONVERGED = 40


def following(m):
    return max(m + 1, math.floor(m * math.sqrt(2)))


def geometric(last, advance=following):
    """Return m from 1 until all have reached `last`, and where each replication has done so."""
    grid, end = [1], np.max(last)
    while grid[-1] < end:
        grid.append(advance(grid[-1]))
    grid = np.array(grid, dtype=float)
    return grid, grid >= column(last)


def relative(eigenvalues):
    return (eigenvalues / eigenvalues[..., :1])[..., None, :]


class Landweber:
    def __init__(self, step):
        self.step = column(column(step))  # αλ₁

    def remainder(self, eigenvalues, m):
        rate, m = self.step * relative(eigenvalues), column(m)
        if np.all(rate < 1):
            return np.exp(m * np.log1p(-rate))
        return 1 - self.kept(eigenvalues, m[..., 0])

    def kept(self, eigenvalues, m):
        rate, m = self.step * relative(eigenvalues), column(m)
        slow = rate < 1
        kept = -np.expm1(m * np.log1p(-np.where(slow, rate, 0)))
        return kept if slow.all() else np.where(slow, kept, 1 - (1 - rate) ** m)

    def penalty(self, m):
        """Return κ/λ₁, for the ridge penalty κ = 1/(αm) that shrinks about as much."""
        return 1 / (self.step[..., 0] * m)

    def _last(self, basis):
        return CONVERGED / (self.step * relative(basis.eigenvalues))[..., 0, -1]

    def grid(self, basis):
        """Return the grid, on which a replication that has converged repeats its last point."""
        grid, ended = geometric(self._last(basis))
        return np.minimum(grid, column(grid[ended.argmax(axis=-1)]))

    def doublings(self, basis):
        """Return m = 1, 2, 4, …, and which of them lie past each replication's own end."""
        grid, ended = geometric(self._last(basis), lambda m: 2 * m)
        return grid, ended.cumsum(axis=-1) > 1


class Ridge:
    def remainder(self, eigenvalues, penalty):
        return column(penalty) / (relative(eigenvalues) + column(penalty))

    def kept(self, eigenvalues, penalty):
        return relative(eigenvalues) / (relative(eigenvalues) + column(penalty))

    def penalty(self, penalty):
        return penalty

    def grid(self, basis):
        grid, ended = geometric(1e5 / relative(basis.eigenvalues)[..., 0, -1])
        last = 0.0 if basis.df_resid else column(100 / grid[ended.argmax(axis=-1)])
        return np.where(ended, last, 100 / grid)
