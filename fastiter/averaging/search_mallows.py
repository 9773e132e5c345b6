"""Finding the subsets that get Mallows weight, by column generation.

Solve for the weights over a pool, and let r be the residual of their average. A subset S outside
the pool lowers the objective if z′(I − P_S)r + (1 − a)σ²k_S is below the gradient that the weighted
ones share. Look for those near each weighted subset, add them, and solve again.
"""

import math

import numpy as np

from ..inference.weights import NOT_CONVERGED_MESSAGE
from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.averaging.pool_weights import reweigh
from ..kernels.averaging.sweep import Regression, Terms
from ..kernels.averaging.tabu import Goal, Pool, explore
from ..support.progress import Bar
from .search_problem import LEAST_SQUARES
from .subsets import MAX_SEARCHED_TERMS

_CODES = np.random.default_rng(0).integers(1, 2**63, MAX_SEARCHED_TERMS + 1)
_PATIENCE, _TENURE = 3, 3
# A subset must be so many σ² below the bar.
_MARGIN = 1e-4
# The search ends if a round moves no importance by this, nor the fit by so many σ.
_SETTLED = 1e-3
_QUOTA = 1.0


class _Search:
    """A pool of subsets that grows."""

    def __init__(self, terms: Terms, problem: Regression, variance: float) -> None:
        self.terms, self.problem, self.variance = terms, problem, max(variance, LEAST_SQUARES)
        n = terms.starts.size - 1
        self._codes, self._extremes = _CODES[: n + 1], np.array([[False] * n, [True] * n])
        self._room = Pool(
            np.empty((0, n), bool), np.empty((0, problem.z.size)), np.empty(0), _CODES[:0]
        )
        self.pool, self.size = self._room, 0
        # A single model's criterion is twice the value that this goal seeks.
        self.grow(np.arange(0), Goal(problem.z / 2, self.variance, math.inf, 20, 5), 4 * n + 80)

    def grow(self, starts: Ints, goal: Goal, most: int) -> bool:
        """Add at most so many subsets; return whether there was room to search from every start.

        The smallest and the full model are starts too.
        """
        end = self.size + most
        if end > len(self._room.keys):
            self._room = Pool._make(np.resize(a, (2 * end, *a.shape[1:])) for a in self.pool)
        models = np.concatenate([self._extremes, self.pool.models[starts]])
        room = Pool._make(a[:end] for a in self._room)
        self.size, used = explore(
            self.terms, self.problem, self._codes, models, goal, room, self.size
        )
        self.pool = Pool._make(a[: self.size] for a in room)
        return used == len(models)

    def best(self) -> int:
        """Return the subset of the lowest RSS + 2σ²k."""
        _, residuals, ranks, _ = self.pool
        return int(np.argmin(np.vecdot(residuals, residuals) + 2 * self.variance * ranks))


def smallest_exact(terms: Terms, problem: Regression) -> Bools:
    """Return a subset, as a matrix of one row, that fits exactly if one could be found."""
    search = _Search(terms, problem, 0.0)
    return search.pool.models[[search.best()]]


def weighted_subsets(
    terms: Terms, problem: Regression, variance: float, l2_ratio: float, counted: float, bar: Bar
) -> tuple[Bools, int]:
    """Return the subsets that have weight and the best single one, and how many were pooled.

    `variance` stands for σ² in the penalties, and `counted` is the smallest model's k in Σ k w².
    """
    search = _Search(terms, problem, variance)
    best, variance = search.best(), search.variance
    price, stiffness = (1 - l2_ratio) * variance, l2_ratio * variance
    weights: Floats = np.zeros(search.size)
    weights[best] = 1.0
    r, importance, thorough = np.zeros(problem.z.size), np.zeros(terms.starts.size - 1), False
    while True:
        models, residuals, ranks, _ = search.pool
        before = r.copy(), importance
        level = reweigh(residuals, ranks, price, ranks + counted, stiffness, weights, r)
        if math.isnan(level):
            raise RuntimeError(NOT_CONVERGED_MESSAGE)
        weighted = np.flatnonzero(weights)
        importance = weights[weighted] @ models[weighted]
        moved = np.linalg.norm(r - before[0]) / variance**0.5, np.abs(importance - before[1]).max()
        if thorough and max(moved) <= _SETTLED:
            break
        goal = Goal(r, price, level - _MARGIN * variance, _PATIENCE, _TENURE)
        thorough = search.grow(weighted[::-1], goal, 32 + int(_QUOTA * weighted.size))
        if search.size == weights.size:
            break
        bar.update(search.size - weights.size)
        weights = np.append(weights, np.zeros(search.size - weights.size))
    return search.pool.models[np.union1d(weighted, search.best())], search.size
