"""Iterative refinement of least squares, with the residual and X′r in twice the precision.

The solution is kept as a high and a low part: the value at the origin, then the coefficients.
"""

import math

from .arrays import AnyCube, AnyMatrix, Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_roots
from .compiler import driver, inline_routine
from .lanes import WIDTH, Lanes, fused, load, load_first, pick, spread, store
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .memory import empty
from .vectors import aligned_empty, clear, combine_rows, dot, fill, set_multiple, transpose

# A block of rows is read once for a group of responses.
_BLOCK, _GROUP = 64, 16


@inline_routine
def _add(high: Lanes, low: Lanes, value: Lanes) -> tuple[Lanes, Lanes]:
    """Add to high + low, keeping the rounding error. Lanes are never reassociated."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


@inline_routine
def _add_product(
    high: Lanes, low: Lanes, a: Lanes, a_low: Lanes, b: Lanes, b_low: Lanes
) -> tuple[Lanes, Lanes]:
    product = fused(a, b, 0.0)  # unlike a * b, this cannot merge with the sum that follows
    total, error = _add(high, fused(a, b_low, fused(a_low, b, fused(a, b, -product))), product)
    return total, low + error


@inline_routine
def _add_number(high: float, low: float, value: float) -> tuple[float, float]:
    total, error = _add(spread(high), spread(low), spread(value))
    return pick(total, 0), pick(error, 0)


@inline_routine
def _response_unit(columns: Matrix, j: int) -> float:
    """Return a power of two near a response's length, which keeps its gradient in range."""
    return math.ldexp(1.0, math.frexp(columns[NORM, j])[1])


@inline_routine
def _load_rows(X: AnyMatrix, origin: Vector, highs: MatrixOut, lows: MatrixOut) -> None:
    """Set highs + lows to the columns of [1, X − origin], exactly."""
    transpose(X, highs[1:])
    for j in range(X.shape[1]):
        for i in range(0, len(X), WIDTH):
            column = load_first(highs[1 + j], i, len(X) - i)
            high, low = _add(column, spread(0.0), spread(-origin[j]))
            store(highs[1 + j], i, high)
            store(lows[1 + j], i, low)


@inline_routine
def _add_gradient(
    highs: Matrix,
    lows: Matrix,
    roots: Vector,
    origin: float,
    unit: float,
    solution: Matrix,
    residuals: MatrixOut,
    sums: MatrixOut,
) -> None:
    """Add [1, X − origin]′ W r · unit, where residuals[0] holds y. Each lane sums its own rows."""
    zero = spread(0.0)
    for i in range(0, roots.size, WIDTH):
        high, low = _add(load_first(residuals[0], i, roots.size - i), zero, spread(-origin))
        for j in range(len(highs)):
            beta, beta_low = spread(-solution[0, j]), spread(-solution[1, j])
            high, low = _add_product(high, low, load(highs[j], i), load(lows[j], i), beta, beta_low)
        high, low = _add(high, zero, low)
        root = load_first(roots, i, roots.size - i)
        high, low = _add_product(zero, zero, high, low, root * root * unit, zero)
        store(residuals[0], i, high)
        store(residuals[1], i, low)
    for j in range(len(highs)):
        high, low = load(sums[j], 0), load(sums[j], WIDTH)
        for i in range(0, roots.size, WIDTH):
            r, r_low = load(residuals[0], i), load(residuals[1], i)
            high, low = _add_product(high, low, load(highs[j], i), load(lows[j], i), r, r_low)
        store(sums[j], 0, high)
        store(sums[j], WIDTH, low)


@inline_routine
def _add_lanes(sums: Matrix, gradient: MatrixOut) -> None:
    for j in range(len(sums)):
        total = error = 0.0
        for lane in range(WIDTH):
            total, error = _add_number(total, error + sums[j, WIDTH + lane], sums[j, lane])
        gradient[0, j], gradient[1, j] = total, error


@driver
def measure_gradients(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    columns: Cube,
    solution: Cube,
    gradient: CubeOut,
) -> None:
    """Compute these rows' share of each replication's gradient, in its response's unit."""
    rows, p, responses = X.shape[1], X.shape[2], Y.shape[2]
    block = aligned_empty(2 * p + 5, min(rows, _BLOCK))
    highs, lows, residuals = block[: p + 1], block[p + 1 : 2 * p + 2], block[2 * p + 2 : 2 * p + 4]
    sums, n = empty(min(responses, _GROUP), p + 1, 2 * WIDTH), block.shape[1]
    fill(highs[0], 1.0)
    fill(lows[0], 0.0)
    while first < last:
        d, leader = divmod(first, responses)
        count, own = min(_GROUP, responses - leader, last - first), columns[d]
        for k in range(count):
            clear(sums[k])
        for start in range(0, rows, n):
            weights = block[2 * p + 4, : min(n, rows - start)]
            load_roots(roots[d % len(roots)], start, rows, weights)
            _load_rows(X[d, start : start + n], own[ORIGIN], highs, lows)
            for k in range(count):
                y, j = Y[d, start : start + n, leader + k : leader + k + 1], p + leader + k
                transpose(y, residuals)
                unit = 1.0 / _response_unit(own, j)
                _add_gradient(
                    highs, lows, weights, own[ORIGIN, j], unit,
                    solution[first + k], residuals, sums[k],
                )  # fmt: skip
        for k in range(count):
            _add_lanes(sums[k], gradient[first + k])
        first += count


@driver
def start_solutions(params: Matrix, columns: Cube, solution: CubeOut) -> None:
    """Put each replication's parameters in the form that is refined."""
    p = solution.shape[2] - 1
    for r in range(len(params)):
        d, k = divmod(r, columns.shape[2] - p)
        clear(solution[r])
        set_multiple(1.0, params[r, params.shape[1] - p :], solution[r, 0, 1:])
        solution[r, 0, 0] = columns[d, OFFSET, p + k] - dot(solution[r, 0, 1:], columns[d, OFFSET])


@inline_routine
def _round(solution: Matrix, columns: Matrix, j_y: int, params: VectorOut) -> None:
    p = solution.shape[1] - 1
    high, low = _add(spread(solution[0, 0]), spread(solution[1, 0]), spread(columns[ORIGIN, j_y]))
    for j in range(p):
        beta, beta_low = solution[0, 1 + j], solution[1, 1 + j]
        params[params.size - p + j] = beta + beta_low
        high, low = _add_product(
            high, low, spread(-columns[ORIGIN, j]), spread(0.0), spread(beta), spread(beta_low)
        )
    if params.size > p:
        params[0] = pick(high + low, 0)


@driver
def correct_solutions(
    first: int,
    last: int,
    gradients: Cubes,
    inverse: Cube,
    columns: Cube,
    facts: Matrix,
    solution: CubeOut,
    params: MatrixOut,
) -> None:
    """Solve the normal equations for the slabs' gradients, take that step, and round the result."""
    h, p = inverse.shape[1], inverse.shape[2]
    work = empty(3, p + 1)
    slope, amounts, step = work[0], work[1, :h], work[2, :p]
    for r in range(first, last):
        d, k = divmod(r, columns.shape[2] - p)
        own, stats, unit = solution[r], columns[d], _response_unit(columns[d], p + k)
        for j in range(p + 1):
            high = low = 0.0
            for slab in range(len(gradients)):
                high, low = _add_number(
                    high, low + gradients[slab, r, 1, j], gradients[slab, r, 0, j]
                )
            slope[j] = high + low
        for j in range(p):
            slope[1 + j] = (slope[1 + j] - stats[OFFSET, j] * slope[0]) * stats[SCALE, j]
        for i in range(h):
            amounts[i] = dot(inverse[d, i], slope[1:])
        combine_rows(amounts, inverse[d], step)
        level = slope[0] / facts[d, WEIGHT] * unit if params.shape[1] > p else 0.0
        for j in range(p):
            change = step[j] * (unit * stats[SCALE, j])
            level -= change * stats[OFFSET, j]
            own[0, 1 + j], own[1, 1 + j] = _add_number(own[0, 1 + j], own[1, 1 + j], change)
        own[0, 0], own[1, 0] = _add_number(own[0, 0], own[1, 0], level)
        _round(own, stats, p + k, params[r])
