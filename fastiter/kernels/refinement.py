"""Iterative refinement of least squares, with the residual and X′r in twice the precision.

The solution is kept as a high and a low part: the value at the origin, then the coefficients.
"""

import math

from .arrays import AnyCube, AnyMatrix, Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_roots
from .compiler import driver, inline_routine, routine
from .lanes import WIDTH, Lanes, fused, load, pick, spread, store
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .memory import empty
from .vectors import aligned_empty, clear, combine_rows, dot, set_multiple, transpose

_BLOCK = 64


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
    return _add(high, low + (fused(a, b, -product) + (a * b_low + a_low * b)), product)


@inline_routine
def _add_number(high: float, low: float, value: float) -> tuple[float, float]:
    total, error = _add(spread(high), spread(low), spread(value))
    return pick(total, 0), pick(error, 0)


@inline_routine
def _response_unit(columns: Matrix, j: int) -> float:
    """Return a power of two near a response's length, which keeps its gradient in range."""
    return math.ldexp(1.0, math.frexp(columns[NORM, j])[1])


@routine
def _gradient(
    X: AnyMatrix,
    y: AnyMatrix,
    j_y: int,
    root: Vector,
    columns: Matrix,
    solution: Matrix,
    gradient: MatrixOut,
    block: MatrixOut,
    sums: MatrixOut,
) -> None:
    """Set gradient to [1, X − origin]′ W r, in the response's unit. Each lane sums its own rows."""
    p, zero, unit = X.shape[1], spread(0.0), 1.0 / _response_unit(columns, j_y)
    clear(sums)
    for start in range(0, len(X), block.shape[1]):
        stop = min(start + block.shape[1], len(X))
        if stop - start < block.shape[1]:
            clear(block)
        transpose(X[start:stop], block)
        transpose(y[start:stop], block[p:])
        load_roots(root, start, len(X), block[p + 1])
        for i in range(0, stop - start, WIDTH):
            high, low = _add(
                load(block[p], i), spread(-solution[1, 0]), spread(-columns[ORIGIN, j_y])
            )
            high, low = _add(high, low, spread(-solution[0, 0]))
            for j in range(p):
                x, x_low = _add(load(block[j], i), zero, spread(-columns[ORIGIN, j]))
                high, low = _add_product(
                    high, low, x, x_low, spread(-solution[0, 1 + j]), spread(-solution[1, 1 + j])
                )
            high, low = _add(high, zero, low)
            high, low = _add_product(
                zero, zero, high, low, load(block[p + 1], i) * load(block[p + 1], i) * unit, zero
            )
            for j in range(p + 1):
                x, x_low = spread(1.0), zero
                if j:
                    x, x_low = _add(load(block[j - 1], i), zero, spread(-columns[ORIGIN, j - 1]))
                a, b = _add_product(load(sums[j], 0), load(sums[j], WIDTH), x, x_low, high, low)
                store(sums[j], 0, a)
                store(sums[j], WIDTH, b)
    for j in range(p + 1):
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
    """Compute these rows' share of each replication's gradient."""
    p = X.shape[2]
    block, sums = aligned_empty(p + 2, min(X.shape[1], _BLOCK)), aligned_empty(p + 1, 2 * WIDTH)
    for r in range(first, last):
        d, k = divmod(r, Y.shape[2])
        root = roots[d % len(roots)]
        _gradient(
            X[d], Y[d, :, k : k + 1], p + k, root, columns[d], solution[r], gradient[r], block, sums
        )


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
