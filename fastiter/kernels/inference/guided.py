"""The guided interval: an exact test whose two tails are split by the model average.

For a hypothesis x standard errors from the full model's estimate, on one side, the p-value is
P(t > x) + P(t > x + c). The bias c lies in [−1, 1], and is positive where the average under that
hypothesis falls short of it. Up to its sign, it is the b of the manual's mathematics page.
"""

import math
from typing import NamedTuple

from ..arrays import Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver, inline_routine, kernel, routine
from ..jit.lanes import from_lane, pick, spread, where
from ..jit.memory import empty
from ..linalg.simplex import FEW, descend, minimise, recruit, start_at_vertex
from ..linalg.simplex_problem import Problem, SimplexWorkspace, allocate_simplex
from ..linalg.vectors import dot
from .mmae import Sizes, penalty_factors
from .student import normal_quantile, t_quantile, t_tails

_L2_RATIO = 0.1
# The solver's steps. The best start is worth finding only if several contrasts will share it.
_ANY_START, _BEST_START, _DESCEND, _RECRUIT = range(4)


class _Test(NamedTuple):
    """One contrast and its guide, as in `guided_interval`."""

    residuals: Matrix
    tilt: Matrix
    direction: Vector
    k: Sizes
    rss: float
    residual_df: float
    se: float
    df: float  # of that standard error


class Guide(NamedTuple):
    """The guide of each of some replications."""

    left: Cubes  # (R, 1 + n, M, h): what each model leaves of z, and then each contrast's tilt
    linear: Matrix  # the models' `Sizes`
    quadratic: Matrix
    rss: Vector  # the full model's
    residual_df: Vector


class Tests(NamedTuple):
    """n contrasts of unit length for each of those replications."""

    directions: Cube
    se: Matrix
    df: Matrix  # (R, 1 or n)
    nulls: Matrix | None  # the offsets to find p-values for


@inline_routine
def _two_tails(near: float, far: float, df: float) -> tuple[float, float, float]:
    """Return the sum of the tails above two points, and the density at each."""
    tails, densities = t_tails(where(from_lane(1), far, near), spread(df))
    return pick(tails, 0) + pick(tails, 1), pick(densities, 0), pick(densities, 1)


@routine
def _nearest_limit(level: float, df: float) -> float:
    """Return the x at which the p-value is 1 − level if c = 1. It is one more if c = −1."""
    tail = 0.5 * (1.0 - level)
    high = t_quantile(tail, df, normal_quantile(tail))
    low, x = high - 0.5, high - 0.25
    for _ in range(100):
        tails, near, far = _two_tails(x, x + 1.0, df)
        step = math.log(tails / (1.0 - level)) * tails / (near + far)
        if abs(step) < 1e-8 * (1.0 + abs(x)):
            return x + step
        low, high = (x, high) if step > 0.0 else (low, x)
        x = x + step if low < x + step < high else 0.5 * (low + high)
    return x


@inline_routine
def _restricted_variance(test: _Test, shift: float) -> float:
    return (test.rss + shift * shift) / (test.residual_df + 1.0)


@inline_routine
def _solve(
    step: int, test: _Test, shift: float, count: int, weights: VectorOut, work: SimplexWorkspace
) -> int:
    """Take a step of the solver on the data restricted to the estimate plus `shift`.

    Returns the number of members, or 0 if their weights do not converge.
    """
    a, b = penalty_factors(_restricted_variance(test, shift), _L2_RATIO)
    problem = Problem(test.residuals, test.tilt, shift, test.k.linear, a, test.k.quadratic, b)
    if step == _DESCEND:
        return count if descend(problem, count, weights, work) else 0
    if step == _RECRUIT:
        return recruit(problem, count, weights, work)
    if step == _ANY_START and weights.size <= FEW:
        return start_at_vertex(problem, weights, work)
    return max(minimise(problem, weights, work), 1)


@inline_routine
def _bias(
    test: _Test, side: float, x: float, count: int, weights: VectorOut, work: SimplexWorkspace
) -> float:
    """Return c for the average of the members alone, or NaN if its weights do not converge."""
    if not _solve(_DESCEND, test, side * x * test.se, count, weights, work):
        return math.nan
    deviation = math.sqrt(_restricted_variance(test, x * test.se))
    return min(max(2.0 * side * dot(test.direction, work.sums) / deviation, -1.0), 1.0)


@routine
def _limit(
    test: _Test,
    side: float,
    nearest: float,
    level: float,
    count: int,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> tuple[float, int]:
    """Return one limit's offset, by Newton's method in a bracket, and the number of members.

    The slope of c is a secant's. The search runs on the members alone, and starts again if its
    answer calls for a recruit.
    """
    df, se = test.df, test.se
    x, low, high, last_x, last_bias = nearest, nearest, nearest + 1.0, math.nan, math.nan
    for _ in range(10_000):
        bias = _bias(test, side, x, count, weights, work)
        if math.isnan(bias):
            break
        tails, near, far = _two_tails(x, x + bias, df)
        error = math.log(tails / (1.0 - level))
        low, high = (x, high) if error > 0.0 else (low, x)
        slope = near + far * (1.0 + (bias - last_bias) / (x - last_x))
        following = x + error * tails / (slope if slope > 0.0 else near + far)
        following = min(max(following, nearest), nearest + 1.0)
        # The secant's next error is about the product of its last two.
        change, tolerance = abs(following - x), 1e-12 * (1.0 + abs(x))
        done = change < tolerance or (change < 1e-6 and change * abs(x - last_x) < 1e-11)
        if not (done or low < following < high or following == high == nearest + 1.0):
            following, done = 0.5 * (low + high), high - low < tolerance
        last_x, last_bias = x, bias
        if done:
            count, before = _solve(_RECRUIT, test, side * x * se, count, weights, work), count
            if count == before:
                return side * following * se, count
            low, high, last_x = nearest, nearest + 1.0, math.nan
        x = following
    return math.nan, count


@routine
def _pvalue(
    test: _Test, offset: float, count: int, weights: VectorOut, work: SimplexWorkspace
) -> tuple[float, int]:
    """Return the p-value of the estimate plus `offset`, and the number of members."""
    df, se = test.df, test.se
    side, x, bias, before = math.copysign(1.0, offset), abs(offset) / se, 0.0, 0
    while count > before and not math.isnan(bias):
        bias = _bias(test, side, x, count, weights, work)
        count, before = _solve(_RECRUIT, test, side * x * se, count, weights, work), count
    sign = -1.0 if 2.0 * x + bias < 0.0 else 1.0
    return _two_tails(sign * x, sign * (x + bias), df)[0], count


@kernel
def guided_interval(
    residuals: Matrix,
    tilt: Matrix,
    direction: Vector,
    k: Vector,
    rss: float,
    df: float,
    se: float,
    level: float,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> tuple[float, float]:
    """Compute the guided limits for θ = u′E(z), with ‖u‖ = 1, as offsets from its estimate u′z.

    Parameters
    ----------
    residuals : ndarray of shape (M, p)
        (I − P_m) z for each candidate's smoother P_m.
    tilt : ndarray of shape (M, p)
        (I − P_m) u.
    direction : ndarray of shape (p,)
        u.
    k : ndarray of shape (M,)
        The trace of each P_m.
    rss, df : float
        The full model's residual sum of squares and degrees of freedom.
    se : float
        The standard error of u′z, which is √(rss / df) for errors of equal variance.
    level : float
        The confidence level, in (0, 1).
    weights : ndarray of shape (M,)
        Overwritten.
    work : SimplexWorkspace
        From `simplex_workspace`.

    Returns
    -------
    lower, upper : float
        NaN if the weights did not converge.
    """
    if se == 0.0:
        return 0.0, 0.0
    test = _Test(residuals, tilt, direction, Sizes(k, k), rss, df, se, df)
    nearest, count = _nearest_limit(level, df), _solve(_ANY_START, test, 0.0, 0, weights, work)
    lower, count = _limit(test, -1.0, nearest, level, count, weights, work)
    return lower, _limit(test, 1.0, nearest, level, count, weights, work)[0]


@routine
def _guide_replication(
    guide: Guide,
    r: int,
    tests: Tests,
    level: float | None,
    known: VectorOut,
    weights: MatrixOut,
    work: SimplexWorkspace,
    out: CubeOut,
) -> int:
    """Do the work of `guide_contrasts`. `known` remembers a df and its `_nearest_limit`."""
    left, moving, resting, contrasts = guide.left[r], weights[0], weights[1], tests.se.shape[1]
    k = Sizes(guide.linear[r % len(guide.linear)], guide.quadratic[r % len(guide.quadratic)])
    rss, residual_df, core, failures = guide.rss[r], guide.residual_df[r], 0, 0
    for i in range(contrasts):
        se, df = tests.se[r, i], tests.df[r, i % tests.df.shape[1]]
        null = 0.0 if tests.nulls is None else tests.nulls[r, i]
        out[0, r, i] = out[1, r, i] = out[2, r, i] = math.nan
        if math.isnan(se + null + df):
            continue
        if se == 0.0:  # an exact fit, or nothing to test
            out[0, r, i], out[1, r, i], out[2, r, i] = 0.0, 0.0, null == 0.0
            continue
        test = _Test(left[0], left[1 + i], tests.directions[r, i], k, rss, residual_df, se, df)
        if core == 0:
            core = _solve(_BEST_START if contrasts > 1 else _ANY_START, test, 0.0, 0, moving, work)
            for slot in range(core):
                resting[slot] = moving[work.order[slot]]
        count = core
        for task in range(3):
            if task < 2 and level is not None:
                if df != known[0]:
                    known[0], known[1] = df, _nearest_limit(level, df)
                answer, count = _limit(test, 2.0 * task - 1.0, known[1], level, count, moving, work)
            elif task == 2 and tests.nulls is not None:
                answer, count = _pvalue(test, null, count, moving, work)
            else:
                continue
            out[task, r, i], failures = answer, failures + math.isnan(answer)
            for slot in range(count if moving.size > FEW or contrasts > 1 else 0):
                moving[work.order[slot]] = resting[slot] if slot < core else 0.0
    return failures


@driver
def guide_contrasts(guide: Guide, tests: Tests, level: float | None, out: CubeOut) -> int:
    """Fill out[:, r, i] with the lower and upper offsets at any `level`, and the p-value.

    Returns how many failed to converge.
    """
    count, _, models, h = guide.left.shape
    work, weights, known, failures = allocate_simplex(models, h), empty(2, models), empty(2), 0
    known[0] = math.nan
    for r in range(count):
        failures += _guide_replication(guide, r, tests, level, known, weights, work, out)
    return failures
