"""One replication of the iteration estimator on sparse rows: the solvers, and choosing n."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from ..data.rows import Rows
from ..kernels.arrays import Floats, Ints
from ..kernels.shrinkage.filters import GRID
from .lanczos import Lanczos, Ritz, largest_eigenvalue
from .operator import WorkingColumns
from .request import Request
from .solvers import check_richardson_steps
from .spectrum import DEFAULT_STEP
from .tuning import FOLDS, check_enough_for_folds

_FINAL, _SEARCH = 1e-10, 1e-6


@dataclass(frozen=True, eq=False)
class Run:
    """One replication's result. `reach` is the largest m that its basis resolves."""

    params: Floats
    nobs: int
    alpha: float
    m: float = math.nan
    rss: float = math.nan
    reach: float = math.nan
    scores: Floats = field(default_factory=lambda: np.empty(0))
    ritz: Ritz | None = None
    unit: float = 1.0
    length: float = 1.0
    scale: Any = 1.0
    mean: Any = 0.0

    def trace(self, m: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients, their squared working length and the RSS at each m."""
        if self.ritz is None:
            nothing = np.full(m.size, np.nan)
            return np.outer(nothing, self.scale), nothing, nothing
        amounts, fall = self.ritz.amounts(self.alpha * self.unit**2, m)
        coef = self.ritz.coefficients(amounts) * (self.length * self.scale)
        length2 = (amounts**2).sum(axis=1) * (self.length / self.unit) ** 2
        return coef, length2, np.maximum(1 - fall, 0) * self.length**2


class _Problem:
    """Some rows, their working columns and a basis that grows as larger m are asked for."""

    def __init__(self, X: Any, y: Floats, roots: Floats, intercept: bool, scale: bool) -> None:
        self.columns = WorkingColumns(X, roots, intercept, scale)
        response, self.length, self.mean = self.columns.centre(y)
        self.moment = self.columns.moment(response)
        self.top = largest_eigenvalue(self.columns)
        self.lanczos = Lanczos(self.columns, self.moment)

    def solve(self, step: float, m: float, tolerance: float) -> tuple[Floats, float]:
        """Return the working coefficients and the RSS, for the unit response."""
        alpha = step / (self.top or 1.0)
        ritz = self.lanczos.resolve(alpha, m, tolerance)
        amounts, fall = ritz.amounts(alpha, np.array([m]))
        return ritz.coefficients(amounts[0]), max(1 - fall[0], 0.0)

    def recur(self, step: float, m: float) -> tuple[Floats, float]:
        """Return the same by Richardson's recursion."""
        check_richardson_steps(m)
        alpha = step / (self.top or 1.0)
        beta = np.zeros_like(self.moment)
        change = np.empty_like(self.moment)
        for _ in range(int(m)):
            self.columns.gram(beta, change)
            change -= self.moment
            change *= alpha
            beta -= change
        rss = 1 + float(beta @ (self.columns.gram(beta, change) - 2 * self.moment))
        return beta, max(rss, 0.0)

    def converged(self, step: float, m: float) -> bool:
        """Return whether the iteration has reached least squares."""
        ritz = self.lanczos.ritz
        return ritz.exhausted and step * m * float(ritz.values.min(initial=np.inf)) >= 40 * self.top

    def in_user_units(self, beta: Floats) -> tuple[float, Floats]:
        """Return the intercept and the coefficients."""
        coef = beta * self.length * self.columns.scale
        return self.mean - float(self.columns.mean @ coef), coef


def _live_rows(rows: Rows, replication: int) -> tuple[Any, Floats, Floats, Ints]:
    """Return a replication's X, y, roots and folds, for the rows that have weight."""
    design, response = divmod(replication, rows.Y.shape[2])
    X = rows.X if rows.sparse else scipy.sparse.csr_array(rows.X[design].astype(np.float64))
    y, roots, folds = rows.Y[design, :, response], rows.all_roots, rows.folds(FOLDS)
    roots, folds = roots[design % len(roots)], folds[design % len(folds)]
    live = roots > 0
    return (X, y, roots, folds) if live.all() else (X[live], y[live], roots[live], folds[live])


def _cross_validate(rows: Rows, replication: int, scale: Floats, step: float) -> Floats:
    """Score the grid until the score has clearly turned, or the iteration has converged.

    Every fold keeps the whole data's `scale`: its own would blow up a rare column.
    """
    X, y, roots, folds = _live_rows(rows, replication)
    check_enough_for_folds(len(y))
    X = scipy.sparse.csr_array((X.data * scale[X.indices], X.indices, X.indptr), X.shape)
    parts = []
    for fold in np.unique(folds):
        held = folds == fold
        problem = _Problem(X[~held], y[~held], roots[~held], rows.schema.intercept, False)
        parts.append((problem, X[held], y[held], roots[held]))
    scores: list[float] = []
    for m in GRID:
        total = 0.0
        for problem, others, values, own_roots in parts:
            level, coef = problem.in_user_units(problem.solve(step, m, _SEARCH)[0])
            total += float((((values - level - others @ coef) * own_roots) ** 2).sum())
        scores.append(total / len(y))
        since_best = len(scores) - 1 - int(np.argmin(scores))
        turned = since_best >= 16 or (since_best >= 6 and scores[-1] > 1.01 * min(scores))
        if turned or all(part[0].converged(step, m) for part in parts):
            break
    return np.array(scores)


def _discrepancy(problem: _Problem, step: float, target: float) -> tuple[float, Floats]:
    """Return the smallest m whose RSS is at most the target, and the excess along the grid."""

    def excess(m: float) -> float:
        return problem.solve(step, m, _SEARCH)[1] * problem.length**2 - target

    scores: list[float] = []
    low = high = 0.0
    for m in GRID:
        scores.append(excess(m))
        low, high = high, m
        if scores[-1] <= 0 or problem.converged(step, m):
            break
    while scores[-1] <= 0 and high - low > max(1.0, 1e-15 * high):
        middle = (low + high) // 2
        low, high = (low, middle) if excess(middle) <= 0 else (middle, high)
    return high, np.array(scores)


def fit_replication(rows: Rows, distinct: Rows, replication: int, request: Request) -> Run:
    """Choose m if need be, with folds of the `distinct` rows, and solve."""
    schema, (X, y, roots, _) = rows.schema, _live_rows(rows, replication)
    problem = _Problem(X, y, roots, schema.intercept, request.scale)
    unit, scale = problem.columns.unit, problem.columns.scale
    top = problem.top * unit**2
    step = request.steps(np.array([top]), schema).item()
    alpha = request.alpha or DEFAULT_STEP / (top or 1.0)
    if math.isnan(step):
        return Run(np.full(schema.p + schema.intercept, np.nan), len(y), alpha, scale=scale)

    m, scores = request.m, np.empty(0)
    if request.rule == "cv":
        scores = _cross_validate(distinct, replication, scale, step)
        m = GRID[np.argmin(scores)]
    elif request.rule:
        m, scores = _discrepancy(problem, step, len(y) * (request.sigma2 or 0.0))
    reach = max(m, GRID[max(scores.size - 1, 0)])
    ritz = None
    if request.solver == "richardson":
        beta, rss = problem.recur(step, m)
    else:
        problem.solve(step, reach, _FINAL)
        beta, rss = problem.solve(step, m, _FINAL)
        ritz = problem.lanczos.ritz
    level, coef = problem.in_user_units(beta)
    params = np.r_[level, coef] if schema.intercept else coef
    rss *= problem.length**2
    mean = problem.columns.mean
    return Run(
        params, len(y), alpha, m, rss, reach, scores, ritz, unit, problem.length, scale, mean
    )
