"""From a tuned filter to the parameters, in the user's units.

For wide data the directions are kept as a product, rotation · directions; else `rotation` is empty.
"""

import math

from .arrays import Cube, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine, routine
from .filters import grid_length, grid_point, set_shares
from .lanes import WIDTH, load_first, pick, spread, store_first, total
from .layout import COUNT, FIXED, NORM, OFFSET, ORIGIN, RANK, RSS, SCALE
from .memory import empty
from .products import multiply
from .replications import designs_in, replications_of
from .vectors import aligned_empty, combine_rows, dot, fill, set_multiple

# The columns of a fit's `outcome`: m, the unit RSS, and the effective degrees of freedom.
TUNING, FIT_RSS, EDF = 0, 1, 2
# So many responses on one design share a pass over its directions.
GROUP = 64


@inline_routine
def to_user_units(beta: Vector, columns: Matrix, response: int, params: VectorOut) -> None:
    """Convert unit coefficients; `params` has room for the intercept first if there is one."""
    p, at_origin, at_mean = beta.size, spread(0.0), spread(0.0)
    for j in range(0, p, WIDTH):
        coef = load_first(beta, j, p - j) * columns[NORM, p + response]
        coef *= load_first(columns[SCALE], j, p - j)
        store_first(params, params.size - p + j, p - j, coef)
        at_origin += coef * load_first(columns[ORIGIN], j, p - j)
        at_mean += coef * load_first(columns[OFFSET], j, p - j)
    if params.size > p:  # in lanes, whose sums keep their order
        origin = spread(columns[ORIGIN, p + response]) - total(at_origin)
        params[0] = pick(origin + (spread(columns[OFFSET, p + response]) - total(at_mean)), 0)


@inline_routine
def _combine(amounts: Matrix, rows: Matrix, out: MatrixOut) -> None:
    if len(amounts) == 1:
        combine_rows(amounts[0], rows, out[0])
    else:
        multiply(amounts, rows, out)


@routine
def _assemble(
    first: int,
    last: int,
    fitted: Matrix,
    rotation: Cube,
    directions: Cube,
    z: Cube,
    columns: Cube,
    params: MatrixOut,
) -> None:
    """Do the work of `assemble_filters`, which as a driver would slow its callers' compiling."""
    responses, h, p = z.shape[1], z.shape[2], directions.shape[2]
    group, step = min(responses, last - first, GROUP), len(fitted) > 1
    amounts, rotated, beta = empty(group, h), empty(group, h), aligned_empty(group, p)
    repeated = empty(group, h)
    for i in range(0 if step else group):
        set_multiple(1.0, fitted[0], repeated[i])
    while first < last:
        d, k = divmod(first, responses)
        count = min(group, responses - k, last - first)
        shares, own = fitted[first:] if step else repeated, z[d, k : k + count]
        for i in range(0, own.size, WIDTH):
            left = own.size - i
            store_first(amounts, i, left, load_first(shares, i, left) * load_first(own, i, left))
        if rotation.size:
            _combine(amounts[:count], rotation[d], rotated)
        _combine((rotated if rotation.size else amounts)[:count], directions[d], beta)
        for i in range(count):
            to_user_units(beta[i, :p], columns[d], k + i, params[first + i])
        first += count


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
    _assemble(first, last, fitted, rotation, directions, z, columns, params)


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
    responses, p, worst = z.shape[1], inverse.shape[2], 1.0
    fill(fitted[0], 1.0)
    _assemble(first, last, fitted, inverse[:0], inverse, z, columns, params)
    for d in designs_in(first, last, responses):
        for r in replications_of(d, first, last, responses):
            outcome[r, TUNING], outcome[r, EDF] = math.inf, facts[d, RANK] + (params.shape[1] - p)
            outcome[r, FIT_RSS] = columns[d, RSS, p + r - d * responses]
        trace, varying = 0.0, 0
        for i in range(inverse.shape[1]):
            trace += dot(inverse[d, i], inverse[d, i])
        for j in range(p):
            varying += columns[d, NORM, j] > 0.0
        worst = max(worst, math.sqrt(trace) if facts[d, RANK] == varying else math.inf)
    return worst


@routine
def searched_grid(ratios: Vector, step: float, facts: Vector, ridge: bool) -> tuple[int, bool]:
    """Return the length of a design's grid, and whether it ends on least squares itself."""
    rank = int(facts[RANK])
    length = grid_length(step * ratios[max(rank - 1, 0)], ridge)
    return length, ridge and facts[COUNT] > rank + facts[FIXED]


@inline_routine
def _lowest(scores: Vector) -> int:
    """Return where the lowest score is. A gain at rounding level is a tie, which the first wins."""
    best, bar = 0, math.inf
    for g in range(scores.size):
        if scores[g] < bar:
            best, bar = g, scores[g] * (1.0 - 1e-13)
    return best


@routine
def _tabulate(
    ratios: Vector, step: float, m: float, ridge: bool, kept: VectorOut, unfitted: VectorOut
) -> float:
    """Set a filter's shares, or NaN if there is no filter, and return the sum of those kept."""
    if math.isnan(m + step):
        for i in range(kept.size):
            kept[i] = unfitted[i] = math.nan
        return math.nan
    set_shares(ratios, step, m, ridge, kept, unfitted)
    sums = spread(0.0)
    for i in range(0, kept.size, WIDTH):
        sums += load_first(kept, i, kept.size - i)
    return float(total(sums))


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
    """Fit each replication at its lowest score, or, with no scores, at outcome[:, TUNING].

    If they all have one filter, `fitted` needs only one row.
    """
    responses, h, p = z.shape[1], z.shape[2], directions.shape[2]
    slots = max(scores.shape[1], 1)
    shares, tabulated = empty(2, slots, h), empty(2, slots)  # responses often choose alike
    for d in designs_in(first, last, responses):
        step, length, to_limit = steps[d % steps.size], 0, False
        if scores.size:
            length, to_limit = searched_grid(ratios[d], step, facts[d], ridge)
        fill(tabulated[0], math.nan)
        for r in replications_of(d, first, last, responses):
            k, slot, m = r - d * responses, 0, outcome[r, TUNING]
            if scores.size:
                slot = _lowest(scores[r, :length])
                m = math.nan if math.isnan(scores[r, slot]) else grid_point(slot, length, to_limit)
            kept, unfitted = shares[0, slot], shares[1, slot]
            if m != tabulated[0, slot]:
                edf = _tabulate(ratios[d], step, m, ridge, kept, unfitted)
                tabulated[0, slot], tabulated[1, slot] = m, facts[d, FIXED] + edf
            squares = spread(0.0)
            for i in range(0, h, WIDTH):
                missed = load_first(unfitted, i, h - i) * load_first(z[d, k], i, h - i)
                squares += missed * missed
            outcome[r, TUNING], outcome[r, EDF] = m, tabulated[1, slot]
            outcome[r, FIT_RSS] = columns[d, RSS, p + k] + total(squares)
            if len(fitted) > 1 or r == first:
                set_multiple(1.0, kept, fitted[r if len(fitted) > 1 else 0])
    _assemble(first, last, fitted, rotation, directions, z, columns, params)
