"""Finding the subsets that get Mallows weight, by column generation.

Solve for the weights over a pool, and let r be the residual of their average. A subset S outside
the pool lowers the objective if z′(I − P_S)r + (1 − a)σ²k_S is below the gradient that the weighted
ones share. Look for those near each weighted subset, add them, and solve again.
"""

import math
from typing import NamedTuple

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
# A subset must be so many σ² below the bar.
_MARGIN = 1e-4
# Where columns are orthogonal, whole families of subsets tie, and each round thins the weights of
# ever more of them to no purpose. Past so many, a round that moves things this little is the last.
_THIN, _THIN_SETTLED = 2**11, 0.02
_MOST_POOLED = 2**16


class _Effort(NamedTuple):
    patience: int
    settled: float  # it is enough if a round moves no importance by this, nor the fit by so many σ


_QUICK, _DEEP = _Effort(3, 0.03), _Effort(12, 0.003)


class _Search:
    """A pool of subsets that grows, from those met on the way to the best single one."""

    def __init__(self, terms: Terms, problem: Regression, variance: float) -> None:
        self.terms, self.problem, self.variance = terms, problem, variance or LEAST_SQUARES
        n, h = terms.starts.size - 1, problem.z.size
        self.pool = Pool(np.empty((0, n), bool), np.empty((0, h)), np.empty(0), np.empty(0, int))
        self._room, self.size = self.pool, 0
        # A single model's criterion is twice the value that this goal seeks.
        self.grow(np.arange(0), Goal(problem.z / 2, self.variance, math.inf, 20), 4 * n + 80)

    def grow(self, starts: Ints, goal: Goal, most: int) -> None:
        """Add at most so many subsets, found from some of the pool's."""
        end, models = self.size + most, self.pool.models[starts]
        if end > len(self._room.keys):
            self._room = Pool._make(np.empty((4 * end, *a.shape[1:]), a.dtype) for a in self.pool)
            for old, new in zip(self.pool, self._room, strict=True):
                new[: self.size] = old
        room, codes = Pool._make(a[:end] for a in self._room), _CODES[: models.shape[1] + 1]
        self.size = explore(self.terms, self.problem, codes, models, goal, room, self.size)
        self.pool = Pool._make(a[: self.size] for a in room)

    def best(self) -> int:
        """Return the subset of the lowest RSS + 2σ²k."""
        _, residuals, ranks, _ = self.pool
        return int(np.argmin(np.vecdot(residuals, residuals) + 2 * self.variance * ranks))


def smallest_exact(terms: Terms, problem: Regression) -> tuple[Bools, int]:
    """Return the smallest subset found that seems to fit exactly, if any, and how many were met."""
    # With fewer residual degrees of freedom, AICc is undefined.
    most = max(min(problem.most_rank, int(problem.df) - 3), 0)
    search = _Search(terms, problem._replace(most_rank=most), 0.0)
    best = search.best()
    rest = search.pool.residuals[best]
    return search.pool.models[best : best + (rest @ rest < LEAST_SQUARES)], search.size


class _Average:
    """The Mallows average over a search's pool."""

    def __init__(self, search: _Search, l2_ratio: float, counted: float, bar: Bar) -> None:
        self._search, self._counted, self._bar = search, counted, bar
        self._price, self._stiffness = (1 - l2_ratio) * search.variance, l2_ratio * search.variance
        self._weights: Floats = 1.0 * (np.arange(search.size) == search.best())
        self._solve()

    def _solve(self) -> None:
        models, residuals, ranks, _ = self._search.pool
        self._r = np.empty(residuals.shape[1])
        penalties = ranks, self._price, ranks + self._counted, self._stiffness
        self._gradient = reweigh(residuals, *penalties, self._weights, self._r)
        if math.isnan(self._gradient):
            raise RuntimeError(NOT_CONVERGED_MESSAGE)
        self.weighted = np.flatnonzero(self._weights)
        self._importance = self._weights[self.weighted] @ models[self.weighted]

    def improve(self, effort: _Effort) -> bool:
        """Search from the weighted subsets, the newest first; return whether to do so again."""
        search, r, importance = self._search, self._r, self._importance
        goal = Goal(r, self._price, self._gradient - _MARGIN * search.variance, effort.patience)
        search.grow(self.weighted[::-1], goal, 32 + 2 * self.weighted.size)
        if not (found := search.size - self._weights.size):
            return False
        self._bar.update(found)
        self._weights = np.append(self._weights, np.zeros(found))
        self._solve()
        shift = np.linalg.norm(self._r - r) / search.variance**0.5
        settled = max(effort.settled, _THIN_SETTLED if self.weighted.size > _THIN else 0.0)
        if max(shift, np.abs(self._importance - importance).max()) <= settled:
            return False
        if search.size > _MOST_POOLED:
            raise RuntimeError(
                f"the weights had not settled after {search.size:,} subsets, because they spread "
                'so widely; use a smaller l2_ratio, or criterion="mma"'
            )
        return True


def weighted_subsets(
    terms: Terms, problem: Regression, variance: float, l2_ratio: float, counted: float, bar: Bar
) -> tuple[Bools, int]:
    """Return the subsets that have weight and the best single one, and how many were pooled.

    `variance` stands for σ² in the penalties, and `counted` is the smallest model's k in Σ k w².
    """
    search = _Search(terms, problem, variance)
    average = _Average(search, l2_ratio, counted, bar)
    while average.improve(_QUICK) or average.improve(_DEEP):
        pass
    return search.pool.models[np.union1d(average.weighted, search.best())], search.size
