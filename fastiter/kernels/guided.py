"""The guided interval: an exact test whose two tails are split by the model average.

For a hypothesis x standard errors from the full model's estimate, on one side, the p-value is
P(t > x) + P(t > x + c). The lean c lies in [−1, 1], and is positive where the average under that
hypothesis falls short of it.
"""

import math

import numpy as np

from .arrays import Cube, CubeOut, Cubes, Matrix, Vector, VectorOut
from .compiler import driver, inline_routine, kernel, routine
from .lanes import from_lane, pick, spread, where
from .simplex import FEW, descend, minimise, recruit, start_at_vertex
from .simplex_problem import Problem, SimplexWorkspace, allocate_simplex
from .student import normal_quantile, t_quantile, t_tails
from .vectors import dot

_L2_RATIO = 0.1

# residuals, tilt, direction, k, rss, df, se: as in `guided_interval`
Test = tuple[Matrix, Matrix, Vector, Vector, float, float, float]


@inline_routine
def _two_tails(near: float, far: float, df: float) -> tuple[float, float]:
    """Return the sum of the tails above two points, and of the densities there."""
    tails, densities = t_tails(where(from_lane(1), far, near), spread(df))
    return pick(tails, 0) + pick(tails, 1), pick(densities, 0) + pick(densities, 1)


@routine
def _nearest_limit(level: float, df: float) -> float:
    """Return the x at which the p-value is 1 − level if c = 1. It is one more if c = −1."""
    tail = 0.5 * (1.0 - level)
    high = t_quantile(tail, df, normal_quantile(tail))
    low, x = high - 0.5, high - 0.25
    for _ in range(100):
        tails, density = _two_tails(x, x + 1.0, df)
        step = math.log(tails / (1.0 - level)) * tails / density
        if abs(step) < 1e-8 * (1.0 + abs(x)):
            return x + step
        low, high = (x, high) if step > 0.0 else (low, x)
        x = x + step if low < x + step < high else 0.5 * (low + high)
    return x


@inline_routine
def _restricted_variance(test: Test, shift: float) -> float:
    return (test[4] + shift * shift) / (test[5] + 1.0)


@inline_routine
def _restrict(test: Test, shift: float) -> Problem:
    """Return the MMAe problem of the data restricted to the estimate plus `shift`."""
    variance, k = _restricted_variance(test, shift), test[3]
    return test[0], test[1], shift, k, (1.0 - _L2_RATIO) * variance, k, _L2_RATIO * variance


@routine
def _solve_unrestricted(
    test: Test, reused: bool, weights: VectorOut, work: SimplexWorkspace
) -> int:
    """Find the weights for the data as they are, as a start, and return the number of members."""
    if weights.size <= FEW and not reused:  # then any start will do
        return start_at_vertex(_restrict(test, 0.0), weights, work)
    return max(minimise(_restrict(test, 0.0), weights, work), 1)


@routine
def _solve_side(
    test: Test,
    side: float,
    x: float,
    size: float,
    count: int,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> tuple[float, int]:
    """Find the x, within one above the given one, whose p-value is `size`; and the members.

    If `size` is NaN, return the p-value of the given x instead. The search runs on the members
    alone, and starts again whenever its answer turns out to need a recruit.
    """
    direction, df, se, start = test[2], test[5], test[6], x
    low, high, last_x, last_error = start, start + 1.0, math.nan, math.nan
    for _ in range(10_000):
        shift = side * x * se
        problem = _restrict(test, shift)
        if not descend(problem, count, weights, work):
            break
        shortfall = side * dot(direction, work.sums)
        lean = min(max(2.0 * shortfall / math.sqrt(_restricted_variance(test, shift)), -1.0), 1.0)
        sign = -1.0 if math.isnan(size) and 2.0 * x + lean < 0.0 else 1.0
        answer, density = _two_tails(sign * x, sign * (x + lean), df)
        done = True
        if not math.isnan(size):
            error = math.log(answer / size)
            low, high = (x, high) if error > 0.0 else (low, x)
            slope = (last_error - error) / (x - last_x)
            if not slope > 0.0:
                slope = density / answer
            answer = min(max(x + error / slope, start), start + 1.0)
            # The secant's next error is about the product of its last two.
            change, scale = abs(answer - x), 1.0 + abs(x)
            done = change < 1e-12 * scale or (change < 1e-6 and change * abs(x - last_x) < 1e-11)
            if not (done or low < answer < high or (answer == high == start + 1.0)):
                answer, done = 0.5 * (low + high), high - low < 1e-12 * scale
            last_x, last_error, x = x, error, answer
        if done:
            count, before = recruit(problem, count, weights, work), count
            if count == before:
                return answer, count
            low, high, last_x = start, start + 1.0, math.nan
    return math.nan, count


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
    test, nearest = (residuals, tilt, direction, k, rss, df, se), _nearest_limit(level, df)
    count = _solve_unrestricted(test, False, weights, work)
    lower, count = _solve_side(test, -1.0, nearest, 1.0 - level, count, weights, work)
    upper, _ = _solve_side(test, 1.0, nearest, 1.0 - level, count, weights, work)
    return -lower * se, upper * se


@driver
def guide_contrasts(
    vectors: Cubes,
    directions: Cube,
    k: Matrix,
    rss: Vector,
    df: Vector,
    se: Matrix,
    nulls: Matrix,
    level: float,
    out: CubeOut,
) -> int:
    """Fill out[:, r, i] with the lower and upper offsets, and the p-value of the offset nulls[r, i].

    vectors[r] holds the residuals, then each contrast's tilt. The limits are skipped if `level` is NaN, and the p-values if `nulls` is empty. Returns how many failed to converge.
    """
    candidates = vectors.shape[2]
    work = allocate_simplex(candidates, vectors.shape[3])
    weights, resting = np.empty(candidates), np.empty(candidates)
    nearest, known_df, failures = 0.0, math.nan, 0
    for r in range(len(vectors)):
        if df[r] != known_df and df[r] > 0.0 and level > 0.0:
            nearest, known_df = _nearest_limit(level, df[r]), df[r]
        core = 0
        for i in range(se.shape[1]):
            error = se[r, i]
            test = (
                vectors[r, 0],
                vectors[r, 1 + i],
                directions[r, i],
                k[r % len(k)],
                rss[r],
                df[r],
                error,
            )
            out[0, r, i] = out[1, r, i] = 0.0 * error
            out[2, r, i] = (
                (nulls[r, i] == 0.0) + 0.0 * (error + nulls[r, i]) if nulls.size else math.nan
            )
            if not error > 0.0 or (nulls.size and math.isnan(nulls[r, i])):
                continue
            # Every contrast starts from the solution for the data as they are.
            if core == 0:
                core = _solve_unrestricted(test, se.shape[1] > 1, weights, work)
                for slot in range(core):
                    resting[slot] = weights[work.order[slot]]
            count = core
            for task in range(0 if level > 0.0 else 2, 3 if nulls.size else 2):
                if task < 2:
                    side, x, size = 2.0 * task - 1.0, nearest, 1.0 - level
                else:
                    side, x, size = (
                        math.copysign(1.0, nulls[r, i]),
                        abs(nulls[r, i]) / error,
                        math.nan,
                    )
                answer, count = _solve_side(test, side, x, size, count, weights, work)
                out[task, r, i] = side * answer * error if task < 2 else answer
                failures += math.isnan(answer) and not math.isnan(x)
                for slot in range(count if candidates > FEW or se.shape[1] > 1 else 0):
                    weights[work.order[slot]] = resting[slot] if slot < core else 0.0
    return failures
