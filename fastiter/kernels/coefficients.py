"""From a tuned filter to the parameters, in the user's units.

For wide data the directions are kept as a product, rotation · directions; else `rotation` is empty.
"""

import math

from .arrays import Cube, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine, routine, strict_routine
from .filters import grid_length, grid_point, shares
from .layout import COUNT, FIXED, NORM, OFFSET, ORIGIN, RANK, RSS, SCALE
from .vectors import aligned_empty, combine_rows, dot, fill, set_product

# The columns of a fit's `outcome`: m, the unit RSS, and the effective degrees of freedom.
TUNING, FIT_RSS, EDF = 0, 1, 2


@strict_routine
def to_user_units(beta: Vector, columns: Matrix, response: int, params: VectorOut) -> None:
    """Convert unit coefficients; `params` has room for the intercept first if there is one."""
    p = beta.size
    coef = params[params.size - p :]
    at_origin, at_mean = columns[ORIGIN, p + response], columns[OFFSET, p + response]
    for j in range(p):
        coef[j] = beta[j] * columns[NORM, p + response] * columns[SCALE, j]
        at_origin -= coef[j] * columns[ORIGIN, j]
        at_mean -= coef[j] * columns[OFFSET, j]
    if params.size > p:
        params[0] = at_origin + at_mean


@inline_routine
def _assemble(
    fitted: Vector,
    rotation: Matrix,
    directions: Matrix,
    z: Vector,
    columns: Matrix,
    response: int,
    work: MatrixOut,
    params: VectorOut,
) -> None:
    amounts, beta = work[0, : z.size], work[1, : directions.shape[1]]
    set_product(fitted, z, amounts)
    if rotation.size:
        combine_rows(amounts, rotation, work[2, : z.size])
        amounts = work[2, : z.size]
    combine_rows(amounts, directions, beta)
    to_user_units(beta, columns, response, params)


@driver
def assemble_filters(
    first: int,
    last: int,
    fitted: Matrix,
    rotation: Cube,
    directions: Cube,
    z: Cube,
    columns: Cube,
    params: MatrixOut,
) -> None:
    """Compute the parameters of each replication's filter; one row of `fitted` may serve all."""
    work = aligned_empty(3, directions.shape[2])
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        _assemble(
            fitted[r % len(fitted)],
            rotation[d],
            directions[d],
            z[d, k],
            columns[d],
            k,
            work,
            params[r],
        )


@driver
def fit_least_squares(
    first: int,
    last: int,
    inverse: Cube,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    fitted: MatrixOut,
    outcome: MatrixOut,
    params: MatrixOut,
) -> float:
    """Fit with the filter of ones; return about the worst condition number, ∞ if singular."""
    p = inverse.shape[2]
    work, worst = aligned_empty(3, p), 1.0
    fill(fitted[0], 1.0)
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        _assemble(fitted[0], inverse[d, :0], inverse[d], z[d, k], columns[d], k, work, params[r])
        outcome[r, TUNING], outcome[r, FIT_RSS] = math.inf, columns[d, RSS, p + k]
        outcome[r, EDF] = facts[d, RANK] + (params.shape[1] - p)
        if r == first or k == 0:
            total, varying = 0.0, 0
            for i in range(inverse.shape[1]):
                total += dot(inverse[d, i], inverse[d, i])
            for j in range(p):
                varying += columns[d, NORM, j] > 0.0
            worst = max(worst, math.sqrt(total) if facts[d, RANK] == varying else math.inf)
    return worst


@routine
def searched_grid(ratios: Vector, step: float, facts: Vector, ridge: bool) -> tuple[int, bool]:
    """Return the length of a design's grid, and whether it ends on least squares itself."""
    rank = int(facts[RANK])
    length = grid_length(step * ratios[max(rank - 1, 0)], ridge)
    return length, ridge and facts[COUNT] > rank + facts[FIXED]


@driver
def apply_filters(
    first: int,
    last: int,
    scores: Matrix,
    ratios: Matrix,
    steps: Vector,
    ridge: bool,
    rotation: Cube,
    directions: Cube,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    outcome: MatrixOut,
    fitted: MatrixOut,
    params: MatrixOut,
) -> None:
    """Fit each replication at its lowest score, or, with no scores, at outcome[:, TUNING]."""
    p = directions.shape[2]
    work = aligned_empty(3, p)
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        step = steps[d % steps.size]
        if scores.size:
            length, to_limit = searched_grid(ratios[d], step, facts[d], ridge)
            outcome[r, TUNING], lowest = math.nan, math.inf
            for g in range(length):
                # A gain at rounding level is a tie, which goes to the smaller m.
                if scores[r, g] < lowest * (1.0 - 1e-13) or (g == 0 and scores[r, g] == lowest):
                    outcome[r, TUNING], lowest = grid_point(g, length, to_limit), scores[r, g]
        m, rss, edf = outcome[r, TUNING], columns[d, RSS, p + k], facts[d, FIXED]
        failed = math.isnan(m) or math.isnan(step)
        for i in range(z.shape[2]):
            f, q = (math.nan, math.nan) if failed else shares(step * ratios[d, i], m, ridge)
            fitted[r, i], rss, edf = f, rss + (q * z[d, k, i]) ** 2, edf + f
        outcome[r, FIT_RSS], outcome[r, EDF] = rss, edf
        _assemble(fitted[r], rotation[d], directions[d], z[d, k], columns[d], k, work, params[r])
