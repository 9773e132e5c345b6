"""The guided interval: an exact test whose two tails are split by the model average.

For a hypothesis x standard errors from the full model's estimate, on one side, the p-value is
P(t > x) + P(t > x + c). The lean c lies in [−1, 1], and is positive where the average under that
hypothesis falls short of it.
"""

import math

from .arrays import Cube, CubeOut, Cubes, Matrix, Vector, VectorOut
from .compiler import driver, inline_routine, kernel, routine
from .lanes import from_lane, pick, spread, where
from .memory import empty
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
    _, _, _, _, rss, df, _ = test
    return (rss + shift * shift) / (df + 1.0)


@inline_routine
def _restrict(test: Test, shift: float) -> Problem:
    """Return the MMAe problem of the data restricted to the estimate plus `shift`."""
    residuals, tilt, _, k, _, _, _ = test
    variance = _restricted_variance(test, shift)
    return residuals, tilt, shift, k, (1.0 - _L2_RATIO) * variance, k, _L2_RATIO * variance


@routine
def _start(test: Test, reused: bool, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Start from the weights of the data as they are, and return the number of members."""
    if weights.size <= FEW and not reused:  # then any start will do
        return start_at_vertex(_restrict(test, 0.0), weights, work)
    return max(minimise(_restrict(test, 0.0), weights, work), 1)


@routine
def _lean(
    test: Test, side: float, x: float, count: int, weights: VectorOut, work: SimplexWorkspace
) -> float:
    """Return c for the average of the members alone, or NaN if its weights do not converge."""
    _, _, direction, _, _, _, se = test
    if not descend(_restrict(test, side * x * se), count, weights, work):
        return math.nan
    shortfall = side * dot(direction, work.sums) / math.sqrt(_restricted_variance(test, x * se))
    return min(max(2.0 * shortfall, -1.0), 1.0)


@routine
def _limit(
    test: Test,
    side: float,
    nearest: float,
    level: float,
    count: int,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> tuple[float, int]:
    """Return one limit's offset, by a bracketed secant search, and the number of members.

    The search runs on the members alone, and starts again if its answer calls for a recruit.
    """
    _, _, _, _, _, df, se = test
    x, low, high, last_x, last_error = nearest, nearest, nearest + 1.0, math.nan, math.nan
    for _ in range(10_000):
        lean = _lean(test, side, x, count, weights, work)
        if math.isnan(lean):
            break
        tails, density = _two_tails(x, x + lean, df)
        error = math.log(tails / (1.0 - level))
        low, high = (x, high) if error > 0.0 else (low, x)
        slope = (last_error - error) / (x - last_x)
        following = x + error / (slope if slope > 0.0 else density / tails)
        following = min(max(following, nearest), nearest + 1.0)
        # The secant's next error is about the product of its last two.
        change, tolerance = abs(following - x), 1e-12 * (1.0 + abs(x))
        done = change < tolerance or (change < 1e-6 and change * abs(x - last_x) < 1e-11)
        if not (done or low < following < high or following == high == nearest + 1.0):
            following, done = 0.5 * (low + high), high - low < tolerance
        last_x, last_error = x, error
        if done:
            count, before = recruit(_restrict(test, side * x * se), count, weights, work), count
            if count == before:
                return side * following * se, count
            low, high, last_x = nearest, nearest + 1.0, math.nan
        x = following
    return math.nan, count


@routine
def _pvalue(
    test: Test, offset: float, count: int, weights: VectorOut, work: SimplexWorkspace
) -> tuple[float, int]:
    """Return the p-value of the estimate plus `offset`, and the number of members."""
    _, _, _, _, _, df, se = test
    side, x, lean, before = math.copysign(1.0, offset), abs(offset) / se, 0.0, 0
    while count > before and not math.isnan(lean):
        lean = _lean(test, side, x, count, weights, work)
        count, before = recruit(_restrict(test, side * x * se), count, weights, work), count
    sign = -1.0 if 2.0 * x + lean < 0.0 else 1.0
    return _two_tails(sign * x, sign * (x + lean), df)[0], count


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
    count = _start(test, False, weights, work)
    lower, count = _limit(test, -1.0, nearest, level, count, weights, work)
    return lower, _limit(test, 1.0, nearest, level, count, weights, work)[0]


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
    """Fill out[:, r, i] with the lower and upper offsets, and the p-value of nulls[r, i].

    vectors[r] holds the residuals, then each contrast's tilt. The limits are skipped if `level` is
    NaN, and the p-values if `nulls` is empty. Returns how many failed to converge.
    """
    candidates, contrasts = vectors.shape[2], se.shape[1]
    work = allocate_simplex(candidates, vectors.shape[3])
    weights, resting = empty(candidates), empty(candidates)
    nearest, known_df, failures = 0.0, math.nan, 0
    for r in range(len(vectors)):
        if df[r] != known_df and df[r] > 0.0 and level > 0.0:
            nearest, known_df = _nearest_limit(level, df[r]), df[r]
        residuals, traces, core = vectors[r, 0], k[r % len(k)], 0
        for i in range(contrasts):
            error, null = se[r, i], nulls[r, i] if nulls.size else 0.0
            if not error > 0.0 or math.isnan(null):  # an exact fit, or nothing to test
                unknown = math.isnan(error + null)
                out[0, r, i] = out[1, r, i] = math.nan if unknown else 0.0
                out[2, r, i] = math.nan if unknown else 1.0 * (null == 0.0)
                continue
            test = (residuals, vectors[r, 1 + i], directions[r, i], traces, rss[r], df[r], error)
            if core == 0:
                core = _start(test, contrasts > 1, weights, work)
                for slot in range(core):
                    resting[slot] = weights[work.order[slot]]
            count = core
            out[0, r, i] = out[1, r, i] = out[2, r, i] = math.nan
            for task in range(0 if level > 0.0 else 2, 3 if nulls.size else 2):
                if task < 2:
                    answer, count = _limit(
                        test, 2.0 * task - 1.0, nearest, level, count, weights, work
                    )
                else:
                    answer, count = _pvalue(test, null, count, weights, work)
                out[task, r, i] = answer
                failures += math.isnan(answer)
                for slot in range(count if candidates > FEW or contrasts > 1 else 0):
                    weights[work.order[slot]] = resting[slot] if slot < core else 0.0
    return failures
