"""Iterative refinement of least squares, with the residual and X′r in twice the precision.

The solution is kept as a high and a low part: the value at the origin, then the coefficients.
"""

import math

from ..arrays import AnyMatrix, Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector, VectorOut
from ..compression.blocks import load_roots
from ..compression.layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT, Coordinates, RowBatch
from ..jit.compiler import driver, inline_routine, routine
from ..jit.lanes import WIDTH, Lanes, absolute, load, pick, spread, store, where
from ..jit.memory import empty
from ..linalg.compensated import (
    TOGETHER,
    add,
    add_number,
    add_products,
    add_up_lanes,
    combine_columns,
    multiply,
)
from ..linalg.vectors import clear, combine_rows, copy, dot, fill, transpose

# A block of rows is read once for a group of responses.
_BLOCK, _GROUP = 80, 64


@inline_routine
def _response_unit(columns: Matrix, j: int) -> float:
    """Return a power of two near a response's length, which keeps its gradient in range."""
    return math.ldexp(1.0, math.frexp(columns[NORM, j])[1])


@routine
def _load_rows(
    X: AnyMatrix, columns: Matrix, highs: MatrixOut, lows: MatrixOut, reach: VectorOut
) -> None:
    """Set highs + lows to X − origin exactly; raise `reach` to each row's peak in unit columns."""
    for j in range(X.shape[1] if len(X) < reach.size else 0):
        fill(highs[j, len(X) :], columns[ORIGIN, j])
    transpose(X, highs)
    for j in range(X.shape[1]):
        origin, scale = spread(-columns[ORIGIN, j]), columns[SCALE, j]
        for i in range(0, highs.shape[1], WIDTH):
            high, low = add(load(highs[j], i), spread(0.0), origin)
            store(highs[j], i, high)
            store(lows[j], i, low)
            size, largest = absolute(high) * scale, load(reach, i)
            store(reach, i, where(size > largest, size, largest))


@routine
def _weigh_residuals(
    y: Vector, origin: float, roots: Vector, unit: float, reach: Vector, fitted: MatrixOut
) -> Lanes:
    """Turn the fitted values into W r · unit, and return Σ reach · |W r · unit| for each lane."""
    bound, zero = spread(0.0), spread(0.0)
    for i in range(0, reach.size, WIDTH):
        high, low = add(load(y, i), zero, spread(-origin))
        high, low = add(high, low - load(fitted[1], i), -load(fitted[0], i))
        high, low = add(high, zero, low)
        root = load(roots, i)  # a row of no weight may hold anything
        high, low = where(root == 0.0, 0.0, high), where(root == 0.0, 0.0, low)
        high, low = multiply(high, low, root * root * unit)
        store(fitted[0], i, high)
        store(fitted[1], i, low)
        bound += where(high == 0.0, 0.0, absolute(high) * load(reach, i))
    return bound


@driver
def measure_gradients(
    first: int,
    last: int,
    given: RowBatch,
    data: Coordinates,
    solution: Cube,
    gradient: CubeOut,
) -> None:
    """Compute these rows' share of each replication's gradient, in its response's unit."""
    (X, Y, _, _), columns, facts = given, data.columns, data.facts
    rows, p, responses = X.shape[1], X.shape[2], Y.shape[2]
    blocks, height = -(-rows // _BLOCK), (p + TOGETHER) & -TOGETHER
    n = (-(-rows // blocks) + TOGETHER * WIDTH - 1) & -(TOGETHER * WIDTH)
    block, group = empty(2 * height + 5, n), min(responses, _GROUP)
    highs, lows, residuals = block[:height], block[height : 2 * height], block[2 * height :]
    y, weights, reach = residuals[2:3], residuals[3], residuals[4]
    sums, norms = empty(group, height, 2 * WIDTH), empty(height)
    clear(block)
    fill(highs[0], 1.0)
    fill(norms, 0.0)
    while first < last:
        d, leader = divmod(first, responses)
        count, own = min(_GROUP, responses - leader, last - first), columns[d]
        norms[0] = math.sqrt(facts[d, WEIGHT])
        copy(own[NORM, :p], norms[1:])
        for k in range(count):
            clear(sums[k])
        for start in range(0, rows, n):
            load_roots(given, d, start, weights)
            fill(reach, 1.0 / norms[0])
            _load_rows(X[d, start : start + n], own, highs[1:], lows[1:], reach)
            for k in range(count):
                j = p + leader + k
                fill(y[0], own[ORIGIN, j])
                transpose(Y[d, start : start + n, leader + k : leader + k + 1], y)
                combine_columns(highs, lows, solution[first + k], residuals)
                unit = 1.0 / _response_unit(own, j)
                bound = _weigh_residuals(y[0], own[ORIGIN, j], weights, unit, reach, residuals)
                add_products(highs, lows, norms, bound, residuals, sums[k])
        for k in range(count):
            add_up_lanes(sums[k], gradient[first + k])
        first += count


@driver
def start_solutions(params: Matrix, columns: Cube, solution: CubeOut) -> None:
    """Put each replication's parameters in the form that is refined."""
    p = solution.shape[2] - 1
    for r in range(len(params)):
        d, k = divmod(r, columns.shape[2] - p)
        clear(solution[r])
        copy(params[r, params.shape[1] - p :], solution[r, 0, 1:])
        solution[r, 0, 0] = columns[d, OFFSET, p + k] - dot(solution[r, 0, 1:], columns[d, OFFSET])


@routine
def _round(solution: Matrix, columns: Matrix, j_y: int, params: VectorOut) -> None:
    p = solution.shape[1] - 1
    high, low = add(spread(solution[0, 0]), spread(solution[1, 0]), spread(columns[ORIGIN, j_y]))
    for j in range(p):
        beta, beta_low = solution[0, 1 + j], solution[1, 1 + j]
        params[params.size - p + j] = beta + beta_low
        product, error = multiply(spread(beta), spread(beta_low), spread(-columns[ORIGIN, j]))
        high, low = add(high, low + error, product)
    if params.size > p:
        params[0] = pick(high + low, 0)


@driver
def correct_solutions(
    first: int,
    last: int,
    gradients: Cubes,
    data: Coordinates,
    solution: CubeOut,
    params: MatrixOut,
) -> None:
    """Solve the normal equations for the chunks' gradients, take that step, and round."""
    inverse, columns, facts = data.loadings, data.columns, data.facts
    h, p = inverse.shape[1], inverse.shape[2]
    work = empty(3, p + 1)
    slope, amounts, step = work[0], work[1, :h], work[2, :p]
    for r in range(first, last):
        d, k = divmod(r, columns.shape[2] - p)
        own, stats, unit = solution[r], columns[d], _response_unit(columns[d], p + k)
        for j in range(p + 1):
            high = low = 0.0
            for chunk in range(len(gradients)):
                high, low = add_number(
                    high, low + gradients[chunk, r, 1, j], gradients[chunk, r, 0, j]
                )
            slope[j] = high + low
        for j in range(p):
            slope[1 + j] = (slope[1 + j] - stats[OFFSET, j] * slope[0]) * stats[SCALE, j]
        for i in range(h):
            amounts[i] = dot(inverse[d, i], slope[1:])
        combine_rows(amounts, inverse[d], step)
        level = slope[0] / facts[d, WEIGHT] * unit if params.shape[1] > p else 0.0
        if not abs(level) + dot(amounts, amounts) < math.inf:  # past float64's range: leave it
            continue
        for j in range(p):
            change = step[j] * (unit * stats[SCALE, j])
            level -= change * stats[OFFSET, j]
            own[0, 1 + j], own[1, 1 + j] = add_number(own[0, 1 + j], own[1, 1 + j], change)
        own[0, 0], own[1, 0] = add_number(own[0, 0], own[1, 0], level)
        _round(own, stats, p + k, params[r])
